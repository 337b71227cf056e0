"""With a factor eliminated, each result equals that of the dense posterior, in linear memory."""

import io
import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lissom import FitWarning, GAMFit, gam, load
from lissom._models.gam import design
from lissom._models.gam.arrow_matrix import ArrowMatrix, get_partition
from lissom._models.gam.level_matrix import LevelMatrix

TERMS = [
    "x + s(x, k=6) + re(site)",
    "re(site) + re(few) + s(hour, k=6, period=24) + z + I(2 * z)",
    "re(site, by=z) + s(x, k=6) + re(site) + re(g) + poly(u, 2)",
    "fs(x, site, k=4) + g * z + re(site, by=z)",
]


def eliminate_site(fit):
    """Return the same fit, with the terms of the factor `site` eliminated."""
    model = fit._model
    terms = tuple(replace(term, is_eliminated="site" in term.label) for term in model.terms)
    (dense, levels), gram = get_partition(terms), model.gram.dense
    arrow = (
        gram[np.ix_(dense, dense)],
        gram[levels[..., None], dense],
        gram[levels[..., None], levels[:, None]],
    )
    eliminated = replace(
        model,
        terms=terms,
        gram=ArrowMatrix(*arrow),
        fixed_penalty=model.fixed_penalty[np.ix_(dense, dense)],
        null_space=model.null_space[:, dense],
    )
    return GAMFit(eliminated)


@pytest.fixture(
    scope="module", params=[(f, t) for f in ("gaussian", "binomial") for t in TERMS], ids=" ~ ".join
)
def fits(request, simulated):
    """The binomial fits have few enough rows that their tests refit the model."""
    family, terms = request.param
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setattr(design, "MIN_ELIMINATED_SIZE", np.inf)
        fit = gam(f"{family} ~ {terms}", simulated[:240], family=family)
    return eliminate_site(fit), fit


def test_elimination_changes_no_statistic(fits):
    actual, expected = fits
    assert len(actual._model.partition.levels) == 12
    assert_allclose(actual.coef, expected.coef)
    assert_allclose(actual.cov, expected.cov, atol=1e-9)
    assert_allclose(actual._model.traces, expected._model.traces, atol=1e-8)
    assert_allclose(actual._model.selection_df, expected._model.selection_df, rtol=1e-5)
    for label, p_value in expected.p_value.items():
        # The spectrum of an eliminated term is approximated.
        tolerance = 0.03 if "site" in label else 1e-5
        assert_allclose(np.log(actual.p_value[label]), np.log(p_value), tolerance, tolerance)


def test_elimination_changes_no_prediction(fits, simulated):
    new = simulated[:4].assign(site=["b", "new", "new", "c"])
    labels = [label for label in fits[0].edf if "site" in label]

    def compute_results(fit):
        with pytest.warns(FitWarning, match="not in the fit"):
            intervals = [fit.interval(new), fit.interval(new, exclude=next(iter(fit.edf)))]
        partial = fit.partial(labels[0])
        return [
            *intervals,
            fit.interval(simulated, exclude=labels[0]),
            fit.se(simulated.drop(columns="site"), exclude=labels),
            fit.leverage,
            fit.build_design_matrix(simulated),
            fit.build_design_matrix(simulated, sparse=True).toarray(),
            (partial.effect, partial.upper),
        ]

    for actual, expected in zip(*map(compute_results, fits), strict=True):
        assert_allclose(actual, expected, 1e-6, 1e-9)


def test_elimination_changes_no_joint_distribution(fits, simulated):
    actual, expected = fits
    new = simulated[:6].assign(site=list("aabbcd"))
    matrix, se = expected.build_design_matrix(new), expected.se(new, "link")
    errors = np.cov(actual.sample(new, 2000, 0, scale="link").T) - matrix @ expected.cov @ matrix.T
    assert_allclose(errors / np.outer(se, se), 0, atol=0.12)
    first, second = (fit.interval(new, scale="link", simultaneous=True).upper for fit in fits)
    assert_allclose((first - second) / se, 0, atol=0.05)
    if "fs(x,site)" in actual.edf:
        assert_allclose(*(fit.compare_levels("fs(x,site)", "a", "k") for fit in fits))


@pytest.mark.slow
def test_memory_and_file_are_linear_in_the_levels():
    level_count, rng = 20_000, np.random.default_rng(0)
    group = np.arange(3 * level_count) % level_count
    x = rng.random(len(group))
    y = rng.normal(np.sin(6 * x) + rng.normal(0, 0.5, level_count)[group])
    gam("y ~ s(x, k=6) + re(g)", {"x": x, "g": group, "y": y}).save(file := io.BytesIO())
    gam("y ~ re(g)", {"g": group[:50] % 40, "y": y[:50]}).plot()  # imports are not measured
    tracemalloc.start()
    try:
        fit, row = load(io.BytesIO(file.getvalue())), {"x": 0.5, "g": 7}
        results = fit.summary(), fit.aic, fit.interval(row), fit.sample(row, 5), fit.plot()
        peak_size = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "re(g)" in results[0]
    assert fit.variance_components["re(g)"] == pytest.approx(0.5, abs=0.03)
    assert len(file.getvalue()) < 400 * level_count
    assert peak_size < 4000 * level_count  # one square matrix takes 160,000 bytes for each level


def test_random_effect_that_fixed_effects_span_is_not_significant(simulated):
    fit = gam("gaussian ~ C(g) + re(g)", simulated.assign(g=np.arange(500) % 80))
    assert not fit.p_value["re(g)"] < 0.5


def test_two_point_spectrum_has_the_first_four_power_sums():
    rng = np.random.default_rng(0)
    roots, left = rng.normal(size=(7, 2, 2)), rng.normal(size=(14, 3))
    matrix = LevelMatrix(roots @ roots.mT, left, left)
    eigenvalues = np.linalg.eigvalsh(matrix.multiply(np.eye(14)))
    values, counts = matrix.approximate_spectrum()
    for power in range(1, 5):
        assert_allclose(counts @ values**power, np.sum(eigenvalues**power))
