import pytest

import lissom


@pytest.fixture(params=[lissom.smoothing_spline, lissom.local_regression], ids=["spline", "local"])
def fit_curves(request):
    return request.param
