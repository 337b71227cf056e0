"""Models from mgcv's documentation and common practice, which `gam_models.R` lists."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from lissom import InputError, Status, gam
from tests import references

MODELS = references.load_reference("gam_models")
DATA_DIRECTORY = Path(references.__file__).with_name("gam_data")


def parametrize_models(is_supported):
    models = [model for model in MODELS if model["is_supported"] == is_supported]
    return pytest.mark.parametrize("model", models, ids=lambda m: f"{m['data']}: {m['name']}")


def fit_model(model):
    data = pd.read_csv(DATA_DIRECTORY / f"{model['data']}.csv")
    return gam(model["formula"], data, **model["options"])


def test_35_of_37_models_are_supported():
    assert (sum(model["is_supported"] for model in MODELS), len(MODELS)) == (35, 37)


@parametrize_models(is_supported=True)
def test_fit_matches_mgcv(model):
    fit = fit_model(model)
    assert fit.status is Status.OK
    fitted = fit.fitted[~np.isnan(fit.fitted)][model["rows"]]
    assert_allclose(fitted, model["fitted"], atol=1e-3 * model["response_sd"], rtol=0)
    if model["df"] is not None:
        assert_allclose(fit.df, model["df"], atol=0.05)


@parametrize_models(is_supported=False)
def test_unsupported_model_names_an_alternative(model):
    with pytest.raises(InputError, match=r"The bases are 'cr'|write te\(x, z, u\)"):
        fit_model(model)
