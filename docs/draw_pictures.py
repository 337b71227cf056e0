"""Draw docs/images from the manual's own samples and from the examples.

    python -m docs.draw_pictures [name of a page or an example ...]

An image that directly follows a Python sample is the figure that the sample leaves open.
"""

import sys
from contextlib import chdir, redirect_stdout
from io import BytesIO, StringIO
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
from PIL import Image

from tests.docs.runner import EXAMPLES, PAGES, ROOT, SAMPLE, run_example, run_samples


def save_image(source, name):
    """Store a picture with a palette, which makes it a third of the size."""
    quantized = Image.open(source).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    quantized.save(ROOT / "docs" / "images" / f"{name}.png", optimize=True)


def draw_page(page):
    if not any(sample["picture"] for sample in SAMPLE.finditer(page.read_text("utf-8"))):
        return
    for _, picture in run_samples(page):
        if picture:
            buffer = BytesIO()
            plt.gcf().savefig(buffer, dpi=90)
            save_image(buffer, picture)
        plt.close("all")


def draw_example(example):
    run_example(example)
    save_image(f"{example.stem}.png", example.stem)
    plt.close("all")


if __name__ == "__main__":
    plt.switch_backend("agg")
    for path in PAGES + EXAMPLES:
        if path.stem in sys.argv[1:] or not sys.argv[1:]:
            print(path.relative_to(ROOT))
            with TemporaryDirectory() as directory, chdir(directory), redirect_stdout(StringIO()):
                (draw_page if path in PAGES else draw_example)(path)
