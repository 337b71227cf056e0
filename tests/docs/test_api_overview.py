"""The API overview names every public name, and only members that exist."""

import re

import pytest

import lissom
import lissom.sklearn
import lissom.xarray
from tests.docs.runner import ROOT

TEXT = (ROOT / "docs/api.md").read_text("utf-8")


@pytest.mark.parametrize("module", [lissom, lissom.sklearn, lissom.xarray])
def test_every_public_name_is_listed(module):
    assert set(module.__all__) <= set(re.findall(r"`(\w+)[`(]", TEXT))


@pytest.mark.parametrize("name", ["CurveFit", "QuantileFit", "GAMFit", "GAMBatchFit", "LinearFit"])
def test_every_listed_member_exists(name):
    members = re.findall(r"`(\w+)`", re.search(rf"^\| `{name}` \|(.*)", TEXT, re.MULTILINE)[1])
    common = re.findall(r"`(\w+)", re.search(r"^Each fit has(.*)", TEXT, re.MULTILINE)[1])
    assert {*members, *common} <= set(dir(getattr(lissom, name)))
