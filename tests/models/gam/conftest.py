from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def simulated():
    return pd.read_csv(Path(__file__).parents[2] / "references" / "gams.csv")
