"""The manual's samples and the examples run, and give the results that they claim."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.docs.runner import EXAMPLES, PAGES, ROOT, run_example, run_samples


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_samples(page, capsys):
    for code, picture in run_samples(page):
        printed = iter(capsys.readouterr().out.splitlines())
        for claim in re.findall(r"# prints: (.*)", code):
            assert claim in printed, f"This does not print {claim!r}:\n{code}"
        if picture:
            assert plt.get_fignums(), f"This leaves no figure for {picture}.png:\n{code}"
        plt.close("all")


def test_every_picture_is_shown():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    referenced = set(re.findall(r"images/([\w-]+\.png)", text))
    assert referenced == {path.name for path in ROOT.glob("docs/images/*.png")}


def check_first(wage, days, **_):
    assert_allclose(wage.df, 7.26, atol=0.02)
    assert days.status.tolist() == [0] * 365


def check_wage(fits, rich, model, **_):
    at_50 = [fit(50) for fit in fits.values()]
    assert_allclose(at_50, [119.570, 118.044, 119.413, 119.634, 117.814, 117.825], atol=0.002)
    assert_allclose(rich(50, scale="link"), -3.460194, atol=1e-5)
    assert_allclose([model.edf["s(year)"], model.edf["s(age)"]], [4, 5], atol=1e-3)


def check_satellite(errors, date_error, **_):
    assert errors[1] < 0.5 * errors[0]
    assert date_error < 2


def check_phenology(maps, true_start, **_):
    error = (maps["start"] - true_start) / maps["start_se"]
    assert 0.9 < (abs(error) < 1.96).sum() / error.count() < 0.99


def check_spectra(errors, **_):
    assert errors[1] < 0.03 < 0.1 * errors[0]


def check_genes(dynamic, changes, responsive, responds, **_):
    for discovered, truth in ((dynamic, changes), (responsive, responds)):
        assert np.sum(discovered & truth) >= 54
        assert np.sum(discovered & ~truth) <= 8


def check_bikeshare(busiest, model, **_):
    assert 17 <= busiest["work"] <= 18
    assert 12 <= busiest["rest"] <= 15
    night, morning, noon = model.partial("s(hr):kind[work]", [3, 8, 12]).effect
    assert night < noon < morning


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
@pytest.mark.slow
def test_examples(example, tmp_path):
    globals()[f"check_{example.stem}"](**run_example(example))
    assert (tmp_path / f"{example.stem}.png").stat().st_size > 10_000
