"""Each panel draws the numbers that `partial` returns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from lissom import gam


def test_smooth_by_factor_has_band_and_partial_residuals_of_its_level(simulated):
    fit, label = gam("gaussian ~ s(x, by=g, k=5)", simulated), "s(x):g[b]"
    (ax,) = fit.plot(label, residuals=True)
    band, points = ax.collections
    x, effect, se = fit.partial(label)
    assert_allclose(ax.lines[0].get_xydata(), np.column_stack([x, effect]))
    assert_allclose(band.get_paths()[0].vertices[:, 1].max(), max(effect + 1.965 * se), rtol=1e-3)
    mask = simulated.g == "b"
    expected = fit.partial(label, simulated.x[mask]).effect + fit.residuals[mask]
    assert_allclose(points.get_offsets(), np.column_stack([simulated.x[mask], expected]))


def test_smooth_by_number_has_no_partial_residuals(simulated):
    (ax,) = gam("gaussian ~ s(x, by=z, k=5)", simulated).plot(residuals=True)
    assert not len(ax.collections[1].get_offsets())


def test_interaction_has_a_curve_for_each_level(simulated):
    fit = gam("gaussian ~ x:g", simulated)
    (ax,) = fit.plot()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b", "c"]
    x, y = ax.lines[1].get_data()
    assert_allclose(y, fit.partial("x:g", (x, ["b"] * len(x))).effect)


def test_surface_contours_lie_at_their_levels(simulated):
    fit = gam("gaussian ~ te(x, z, k=3)", simulated)
    contours = fit.plot()[0].collections[0]
    index = len(contours.levels) // 2
    effect = fit.partial("te(x,z)", contours.get_paths()[index].vertices).effect
    low, high = contours.levels[index : index + 2]
    assert_allclose(effect, (low + high) / 2, atol=0.6 * (high - low))


def test_surface_is_masked_far_from_the_data():
    rng = np.random.default_rng(0)
    x = rng.random(300)
    z = x + rng.normal(0, 0.03, 300)
    fit = gam("y ~ te(x, z, k=3)", {"x": x, "z": z, "y": rng.normal(x - z, 0.01)})
    masked, whole = (fit.plot(max_distance=d)[0].collections[0] for d in (0.1, np.inf))
    vertices = np.vstack([path.vertices for path in masked.get_paths()])
    assert abs(vertices[:, 0] - vertices[:, 1]).max() < 0.3
    assert masked.levels[-1] == -masked.levels[0] < 0.4 * whole.levels[-1]


def test_three_way_tensor_has_slices_on_one_colour_scale(simulated):
    fit = gam("gaussian ~ te(x, z, few, k=3)", simulated)
    panels = fit.plot()
    assert [ax.get_title().split("\n")[1] for ax in panels] == ["few = 1", "few = 4", "few = 7"]
    assert len({tuple(ax.collections[0].levels) for ax in panels}) == 1
    contours = panels[2].collections[0]
    index = len(contours.levels) // 2
    x, z = contours.get_paths()[index].vertices.T
    low, high = contours.levels[index : index + 2]
    effect = fit.partial("te(x,z,few)", (x, z, np.full(len(x), 7))).effect
    assert_allclose(effect, (low + high) / 2, atol=0.6 * (high - low))


def test_effects_in_the_same_units_share_their_vertical_limits(simulated):
    fit = gam("gaussian ~ g + s(x, k=5) + s(u, k=4, by=z)", simulated)
    factor, curve, multiplied = (ax.get_ylim() for ax in fit.plot())
    assert factor == curve != multiplied
    assert len({ax.get_ylim() for ax in fit.plot(sharey=False)}) == 3


def test_many_random_levels_are_a_qq_plot(simulated):
    fit = gam("gaussian ~ re(g, lam=1)", simulated.assign(g=np.arange(500) % 40))
    (ax,) = fit.plot()
    expected = [norm.ppf((np.arange(40) + 0.5) / 40), np.sort(fit.partial("g").effect)]
    assert_allclose(ax.collections[0].get_offsets().T, expected)


def test_factor_smooth_has_a_curve_over_the_rows_of_each_level(simulated):
    fit = gam("gaussian ~ fs(x, g, k=4)", simulated)
    x, y = fit.plot()[0].lines[1].get_data()
    assert_allclose(x[[0, -1]], simulated.x[simulated.g == "b"].agg(["min", "max"]))
    assert_allclose(y, fit.partial("fs(x,g)", (x, ["b"] * len(x))).effect)


def test_simultaneous_band_is_drawn(simulated):
    fit = gam("gaussian ~ s(x, k=5)", simulated)
    band = fit.plot(simultaneous=True)[0].collections[0].get_paths()[0].vertices
    assert_allclose(band[:, 1].max(), fit.partial("x", simultaneous=True).upper.max())


@pytest.mark.slow
def test_check_plot_shows_its_tables(simulated):
    data = simulated.rename(columns={"x": "$x_$"})
    check = gam("poisson ~ s(`$x_$`) + s(z)", data, family="poisson").check_fit()
    panels = check.plot()
    panels[0].figure.canvas.draw()
    assert_allclose([bar.get_width() for bar in panels[4].patches[2:]], check.basis_dimension.edf)
    assert_allclose([bar.get_width() for bar in panels[5].patches[:2]], check.concurvity.worst)
    assert len(gam("gaussian ~ g", simulated.sort_values("gaussian")).check_fit().plot()) == 4
