"""Finding and running the manual's samples, for its tests and for its pictures."""

import re
import runpy
from collections.abc import Iterator
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLES = sorted(ROOT.glob("examples/*.py"))

SAMPLE = re.compile(
    r"^ *```python\n(?P<code>.*?)^ *```$(\s*!\[[^]]*]\(images/(?P<picture>[\w-]+)\.png\))?",
    re.DOTALL | re.MULTILINE,
)


def run_samples(page: Path) -> Iterator[tuple[str, str | None]]:
    """Run a page's samples in one namespace.

    After each, yield its code and the name of the image that directly follows it, if any.
    The picture of an example does not count.
    """
    text, namespace = page.read_text("utf-8"), {"__name__": "sample"}
    for sample in SAMPLE.finditer(text):
        padding = "\n" * text.count("\n", 0, sample.start("code"))  # tracebacks show the page
        exec(compile(padding + dedent(sample["code"]), page, "exec"), namespace)
        is_example_image = any(sample["picture"] == example.stem for example in EXAMPLES)
        yield sample["code"], None if is_example_image else sample["picture"]


def run_example(example: Path) -> dict:
    """Run an example, and return its variables."""
    return runpy.run_path(str(example), run_name="__main__")
