import signal

import matplotlib
import pytest
from hypothesis import settings

import lissom

matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def wage():
    return lissom.datasets.wage()


@pytest.fixture(scope="session")
def bikeshare():
    return lissom.datasets.bikeshare()


@pytest.fixture
def sigint_handler():
    """Python's own handler, which a background job does not inherit."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
