"""Reference values from R. Each JSON file is the output of the R script with the same name."""

import json
from pathlib import Path


def load_reference(name):
    return json.loads(Path(__file__).with_name(f"{name}.json").read_text())
