"""The README that a release uploads to PyPI has no relative link."""

import re
import runpy

from tests.docs.runner import ROOT


def test_every_link_and_picture_points_at_the_commit():
    make_links_absolute = runpy.run_path(ROOT / ".ci/absolute_links.py")["make_links_absolute"]
    text = make_links_absolute((ROOT / "README.md").read_text("utf-8"), "owner/name", "abc")
    assert "](https://raw.githubusercontent.com/owner/name/abc/docs/images/first.png)" in text
    for url in re.findall(r"]\(([^)]+)\)", text):
        assert re.fullmatch(r"https://[\w.]+/owner/name/(blob/)?abc/[^:]+", url)
