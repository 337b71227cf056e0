"""A term type needs only its class and its entry in the registry."""

import io
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lissom
from lissom._files.codecs import FLOAT
from lissom._files.saved import FORMAT, restore
from lissom._files.schema import ROOT
from lissom._models.gam.formula.arguments import Signature
from lissom._models.gam.terms.block import BlockSpec
from lissom._models.gam.terms.registry import TERM_TYPES
from lissom._models.gam.terms.term import Term

LAM, WEIGHT = 3.0, 5.0


@dataclass(frozen=True, eq=False)
class RidgeTerm(Term):
    """A slope with the penalty `lam * weight * slope**2`."""

    signatures = frozendict(ridge=Signature(1, ("lam", "weight")))
    stored_fields = frozendict(weight=FLOAT)

    weight: float = 1.0

    @classmethod
    def build(cls, spec, context):
        block, weight = BlockSpec(multipliers=spec.variables), spec.options.get("weight", 1.0)
        term = cls(
            spec.label,
            (spec.label,),
            np.ones((1, 1)),
            penalties=np.full((1, 1), weight),
            lam=(spec.options.get("lam"),),
            weight=weight,
        )
        return block, block.build_design_block(context.frame), [term]

    def get_summary_notes(self, effect):
        return [f"{self.label} has the weight {self.weight}."]


@pytest.fixture
def fit(monkeypatch, simulated):
    monkeypatch.setitem(TERM_TYPES, "ridge", RidgeTerm)
    return lissom.gam(f"gaussian ~ ridge(x, lam={LAM}, weight={WEIGHT}) + z", simulated)


def test_custom_term_matches_dense_solution(fit, simulated):
    matrix = np.column_stack([np.ones(len(simulated)), simulated.z, simulated.x])
    gram = matrix.T @ matrix + np.diag([0, 0, LAM * WEIGHT])
    expected = np.linalg.solve(gram, matrix.T @ simulated.gaussian)
    assert_allclose(fit.coef, expected)
    assert_allclose(fit.predict({"x": 2, "z": 3}), expected @ [1, 3, 2])
    assert_allclose(fit.partial("ridge(x)", [2]).effect, 2 * expected[2])


def test_custom_term_has_estimated_lam(fit, simulated):
    assert 0 < lissom.gam("gaussian ~ ridge(z) + s(x)", simulated).edf["ridge(z)"] < 1


def test_custom_term_is_summarised_and_plotted(fit):
    assert "ridge(x) has the weight 5.0." in fit.summary()
    assert fit.table().term.tolist() == ["z", "ridge(x)"]
    (ax,) = fit.plot("ridge(x)")
    x, y = ax.lines[0].get_data()
    assert_allclose(y, fit.coef[2] * x)


def test_custom_term_is_saved_with_its_field(fit, simulated):
    fit.save(file := io.BytesIO())
    for restored in (lissom.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(fit))):
        assert restored.summary() == fit.summary()
        assert_array_equal(restored.se(simulated), fit.se(simulated))


def test_unregistered_kind_is_rejected_on_load(fit, monkeypatch):
    state = ROOT.encode(fit)
    monkeypatch.delitem(TERM_TYPES, "ridge")
    with pytest.raises(ValueError, match="has value 'ridge', expected one of"):
        restore(FORMAT, state)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("ridge(x, wieght=2)", "Did you mean 'weight'"),
        ("ridge(x):g", "cannot be part of an interaction"),
        ("log(ridge(x))", r"ridge\(\) creates a term"),
    ],
)
def test_custom_term_has_formula_errors(fit, simulated, terms, message):
    with pytest.raises(lissom.InputError, match=message):
        lissom.gam(f"gaussian ~ {terms}", simulated)
