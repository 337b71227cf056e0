import numpy as np
import pytest
import seaborn.objects as so
from numpy.testing import assert_allclose

import lissom
from lissom.seaborn import Smooth

# seaborn's own calls of pandas and matplotlib.
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning:seaborn", "ignore:The copy keyword"
)


def draw_stat(plot, stat, **layer):
    ax = plot.add(so.Line(), stat, **layer).add(so.Band(), stat, **layer).plot()._figure.axes[0]
    return [line.get_xydata().T for line in ax.lines], [band.get_xy() for band in ax.patches]


@pytest.mark.parametrize(
    ("stat", "function", "options"),
    [
        (Smooth(), lissom.smoothing_spline, {}),
        (Smooth("local", span=0.5, degree=2), lissom.local_regression, {"span": 0.5, "degree": 2}),
    ],
)
def test_each_group_gets_its_curve_and_band(stat, function, options, wage):
    plot = so.Plot(wage, x="age", y="wage", color="jobclass")
    lines, bands = draw_stat(plot, stat, weight="year")
    fits = function("age", "wage", by="jobclass", weights="year", data=wage, **options)
    for (x, y), band, key in zip(lines, bands, wage["jobclass"].unique(), strict=True):
        assert_allclose([x[0], x[-1]], [fits[key].x_min, fits[key].x_max])
        assert_allclose(y, fits[key](x))
        assert_allclose([band[:200, 1], band[200:400, 1][::-1]], fits[key].interval(x))


def test_orientation_and_log_scales(wage):
    plot = so.Plot(wage, y="age", x="wage").scale(x="log")
    ((x, y),), _ = draw_stat(plot, Smooth(df=4), orient="y")
    assert_allclose(np.log(x), lissom.smoothing_spline(wage["age"], np.log(wage["wage"]), df=4)(y))


def test_a_group_that_cannot_be_fitted_is_omitted(wage):
    data = wage.assign(group=np.where(wage.index == 0, "alone", "rest"))
    with pytest.warns(lissom.FitWarning, match="1 of 2"):
        lines, _ = draw_stat(so.Plot(data, x="age", y="wage", color="group"), Smooth())
    assert len(lines) == 1


def test_an_option_of_the_other_method_is_rejected():
    with pytest.raises(ValueError, match="span needs method='local'"):
        Smooth(span=0.3)


def test_a_curve_without_a_band_is_still_drawn():
    plot = so.Plot(x=[0, 1], y=[1, 3]).add(so.Line(), Smooth(gridsize=3)).plot()
    assert_allclose(plot._figure.axes[0].lines[0].get_ydata(), [1, 2, 3])


def test_a_simultaneous_band(wage):
    ((x, _),), (band,) = draw_stat(so.Plot(wage, x="age", y="wage"), Smooth(simultaneous=True))
    expected = lissom.smoothing_spline("age", "wage", data=wage).interval(x, simultaneous=True)
    assert_allclose([band[:200, 1], band[200:400, 1][::-1]], expected)
