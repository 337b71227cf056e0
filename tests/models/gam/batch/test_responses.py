"""`gam(y=matrix)` against the fit of each response alone."""

import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import false_discovery_control

import lissom
from lissom import FitWarning, InputError, Status, anova, gam
from lissom._glm.families import FAMILIES
from tests.models.gam.batch.conftest import assert_entry_equals_fit, draw_responses, make_cells

FORMULA = "~ batch + s(t, k=8)"


@pytest.mark.parametrize("row_count", [60, 900])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_response_gets_its_own_fit_in_every_family(family, row_count):
    cells, rng = make_cells(row_count), np.random.default_rng(2)
    y = draw_responses(family, np.outer(np.sin(5 * cells["t"]), [0, 1]), rng)
    options = {"family": family, "offset": "log_size"}
    batch = gam(FORMULA, cells, y=y, **options)
    for index in range(2):
        alone = gam("y" + FORMULA, cells.assign(y=y[:, index]), **options)
        assert_entry_equals_fit(batch, index, alone)
        assert_allclose(batch.fitted[:, index], alone.fitted, rtol=1e-8, atol=1e-10)
        assert_allclose(batch[index].fitted, alone.fitted, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("1", {}),
        ("t + s(t)", {}),
        ("0 + batch + poly(t, 3)", {}),
        ("lineage + s(t, by=lineage)", {"method": "gcv"}),
        ("s(t, df=4) + s(z, lam=0.01)", {"method": "ml"}),
        ("s(t) + s(z)", {"select": True}),
        ("s(t, k=5) + s(z, k=5) + ti(t, z)", {}),
        ("te(t, z)", {}),
        ("s(t) + s(t, by=lineage)", {}),
        ("s(t, z, k=15)", {}),
        ("s(t) + re(donor)", {}),
        ("fs(t, donor, k=10)", {}),
        ("s(t, shape='concave')", {}),
    ],
)
def test_each_response_gets_its_own_fit_with_every_term(cells, y, terms, options):
    batch, new = gam(f"~ {terms}", cells, y=y[:, 1:3], **options), cells[:7]
    alone = gam(f"y ~ {terms}", cells.assign(y=y[:, 2]), **options)
    assert_entry_equals_fit(batch, 1, alone)
    assert_allclose(batch.predict(new)[:, 1], alone.predict(new), atol=1e-8)
    assert_allclose(batch.se(new)[:, 1], alone.se(new), rtol=1e-6)
    assert_allclose(np.array(batch.interval(new))[..., 1], alone.interval(new), atol=1e-7)
    for label, lam in alone.lam.items():
        assert_allclose(batch.lam[label][1], lam, rtol=1e-4)


@pytest.mark.parametrize("family", ["gaussian", "negative_binomial", "gamma"])
def test_gaps_weights_and_offsets_of_each_response(family):
    """With given knots, a response alone has the same design, apart from its centring."""
    cells, rng = make_cells(700), np.random.default_rng(3)
    cells.loc[[0, 1], "t"], cells.loc[5, "t"] = [0, 1], np.nan
    offset, weights = rng.normal(0, 0.3, (700, 3)), rng.integers(1, 4, (700, 3)).astype(float)
    y = draw_responses(family, np.sin(5 * cells[["t"]].fillna(0).to_numpy()) + offset, rng) * 1.0
    y[10:90, 0], weights[50:99, 1], offset[200:220, 2] = np.nan, 0, np.nan
    formula = "~ z + s(t, knots=[0.2, 0.4, 0.6, 0.8])"
    batch = gam(formula, cells, y=y, weights=weights, offset=offset, family=family)
    assert batch.n.tolist() == [619, 650, 679]
    for k in range(3):
        data, arguments = (
            cells.assign(y=y[:, k]),
            {"weights": weights[:, k], "offset": offset[:, k]},
        )
        alone = gam("y" + formula, data, family=family, **arguments)
        assert_entry_equals_fit(batch, k, batch[k])
        assert_allclose(batch[k].fitted, alone.fitted, atol=1e-3)
        assert_allclose(batch.df[k], alone.df, atol=0.01)
        assert_allclose(np.log(batch.p_value["z"][k]), np.log(alone.p_value["z"]), atol=0.01)
    assert np.isfinite(batch.fitted[10:90, 0]).all()
    assert_array_equal(np.isnan(batch.residuals[:, 0]), np.isnan(y[:, 0] + cells["t"]))


@pytest.mark.parametrize("family", ["gaussian", "poisson", "negative_binomial"])
def test_degenerate_responses_get_a_status_and_leave_the_others_alone(cells, family):
    rng = np.random.default_rng(4)
    good = draw_responses(family, np.outer(np.sin(5 * cells["t"]), [0, 1]), rng)
    bad = np.zeros((len(cells), 5))
    bad[:, 1], bad[:, 2], bad[1:, 3], bad[:, 4] = 3, np.nan, np.nan, good[:, 0]
    bad[7, 4] = np.inf
    with pytest.warns(FitWarning, match="5 of 7 responses are not OK"):
        batch = gam(FORMULA, cells, y=np.hstack([bad, good]), family=family)
    too_few, constant = Status.TOO_FEW_POINTS, Status.CONSTANT_RESPONSE
    assert batch.status.tolist() == [constant, constant, too_few, too_few, Status.NON_FINITE, 0, 0]
    expected = gam(FORMULA, cells, y=good, family=family)
    for name in ("p_value", "q_value"):
        values = getattr(batch, name)["s(t)"]
        assert np.isnan(values[:5]).all()
        assert_allclose(values[5:], [*getattr(expected, name).values()][1], rtol=1e-8)
    assert_allclose(batch.fitted[:, :2], bad[:, :2], atol=1e-4)
    assert np.isnan(batch.se()[:, 2:5]).all()
    assert [fit is None for fit in batch] == [False, False, True, True, True, False, False]
    with pytest.raises(InputError, match="2 has no fit: it is TOO_FEW_POINTS"):
        batch[2]


def test_a_response_outside_the_domain_is_non_finite(cells):
    counts = np.random.default_rng(5).poisson(3, (len(cells), 2))
    counts[3, 0] = -1
    with pytest.warns(FitWarning, match="1 NON_FINITE"):
        assert gam(FORMULA, cells, y=counts, family="poisson").status.tolist() == [2, 0]
    with pytest.raises(InputError, match=r"poisson family needs .* but y has -1"):
        gam(FORMULA, cells, y=counts[:, :1], family="poisson")


@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_array,
        sparse.csc_matrix,
        lambda y: sparse.coo_array(y.astype(np.float32)),
        np.asfortranarray,
        lambda y: y.tolist(),
        pd.DataFrame,
        pl.DataFrame,
    ],
)
def test_every_form_of_y_gives_the_same_fit(cells, convert):
    counts = np.random.default_rng(6).poisson(0.8, (len(cells), 3))
    cells.loc[4, "batch"] = None
    actual, expected = (
        gam(FORMULA, cells, y=y, family="poisson") for y in (convert(counts), counts)
    )
    assert_array_equal(actual.coef, expected.coef)
    assert_array_equal(actual.residuals, expected.residuals)


def test_the_fit_does_not_share_the_memory_of_y(cells, y):
    for matrix in (np.asfortranarray(y), sparse.csc_array(y)):
        batch = gam(FORMULA, cells, y=matrix)
        (matrix if isinstance(matrix, np.ndarray) else matrix.data)[:] = 0
        assert_allclose(batch[1].df, batch.df[1])


@pytest.mark.slow
def test_a_sparse_y_is_never_dense_as_a_whole():
    cells, shape = make_cells(20_000), (20_000, 2000)
    y = sparse.random_array(shape, density=0.005, format="csr", rng=7)
    tracemalloc.start()
    batch = gam(FORMULA, cells, y=y, n_jobs=2)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not batch.status.any()
    assert peak_bytes < 0.3 * 8 * np.prod(shape)


@pytest.mark.slow
def test_threads_do_not_change_the_result():
    cells = make_cells(300)
    y = np.random.default_rng(8).standard_normal((300, 4000))
    first, second = (gam(FORMULA, cells, y=y, n_jobs=n_jobs).table() for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_table_names_the_responses_and_has_q_values(cells, y):
    names = ["w", "x", "y", "z2"]
    batch = gam("~ batch + s(t)", cells.assign(**dict(zip(names, y.T, strict=True))), y=names)
    table = batch.table()
    assert table["response"].tolist() == np.repeat(names, 2).tolist()
    for term, rows in table.groupby("term"):
        assert_allclose(rows["q_value"], false_discovery_control(rows["p_value"]))
        assert_array_equal(rows["p_value"], batch.p_value[term])
    assert_allclose(batch["x"].df, batch.df[1])
    assert batch.summary().splitlines()[-1].split() == ["s(t)", "3"]


@pytest.mark.parametrize("family", ["gaussian", "negative_binomial"])
@pytest.mark.parametrize("added", ["s(z)", "lineage + s(z, by=lineage)", "z + re(donor)"])
def test_anova_compares_response_by_response(cells, family, added):
    eta = np.outer(np.sin(5 * cells["z"]), [0, 0.3])
    y = draw_responses(family, eta, np.random.default_rng(9))
    formulas = FORMULA, f"{FORMULA} + {added}"
    result = anova([gam(each, cells, y=y, family=family) for each in formulas])
    for k in range(2):
        alone = anova(
            [gam("y" + each, cells.assign(y=y[:, k]), family=family) for each in formulas]
        )
        assert_allclose(result.p_value[:, k], alone.p_value, rtol=1e-5)
    assert_allclose(result.q_value[1], false_discovery_control(result.p_value[1]))


def test_anova_refuses_different_responses(cells, y):
    with pytest.raises(InputError, match="different rows, responses or weights"):
        anova(gam("~ 1", cells, y=y), gam(FORMULA, cells, y=y[::-1]))


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_saving_and_pickling(cells, y, convert):
    cells["t"] += 1e6  # makes the design transform its columns
    batch = gam("~ t + I(t**2) + s(z)", cells, y=convert(y), weights=1 + y**2)
    batch.save(file := io.BytesIO())
    for copy in (lissom.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(batch))):
        pd.testing.assert_frame_equal(copy.table(), batch.table(), check_exact=True)
        assert_array_equal(copy.predict(cells[:3]), batch.predict(cells[:3]))
        assert_array_equal(copy[2].fitted, batch[2].fitted)


@pytest.mark.parametrize(
    ("formula", "get_options", "message"),
    [
        ("z ~ t", lambda y: {"y": y}, "names the response 'z', but y= is passed too"),
        ("~ t", lambda y: {"y": y.T}, r"a row for each of the 400 rows .* Did you mean y\.T"),
        ("~ t", lambda y: {"y": y[:, 0]}, r"shape \(rows, responses\)"),
        ("~ t", lambda y: {"y": y, "by": "batch"}, "y= cannot be combined with by="),
        ("~ t", lambda y: {"y": y, "rho": 0.5}, "y= cannot be combined with correlation"),
        ("~ t", lambda y: {"y": y, "weights": y[:, :2] ** 2}, r"weights must have the shape"),
        ("~ t", lambda y: {"y": y, "weights": y}, "weights must not be negative"),
        ("~ t", lambda y: {"y": pd.DataFrame(y).sort_index(ascending=False)}, "index"),
    ],
)
def test_invalid_arguments_raise(cells, y, formula, get_options, message):
    with pytest.raises(InputError, match=message):
        gam(formula, cells, **get_options(y))


@pytest.mark.parametrize("exclude", ["re(donor)", ["z", "s(t)"]])
def test_excluded_terms(cells, y, exclude):
    batch = gam("~ z + s(t) + re(donor)", cells, y=y)
    new = cells[:5].drop(columns="donor") if exclude == "re(donor)" else cells[:5]
    for method in ("predict", "se"):
        expected = getattr(batch[2], method)(new, exclude=exclude)
        assert_allclose(getattr(batch, method)(new, exclude=exclude)[:, 2], expected)


def test_anova_refuses_different_links(cells, y):
    fits = [gam(FORMULA, cells, y=np.exp(y), family="gamma", link=k) for k in ("log", "inverse")]
    with pytest.raises(InputError, match="one link, but got log and inverse"):
        anova(fits)
