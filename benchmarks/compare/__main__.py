"""Run the jobs whose peers are installed, and print a Markdown table."""

import sys
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from subprocess import CalledProcessError

import numpy as np

from .harness import JOBS, format_duration


def main(keywords):
    for module in iter_modules([Path(__file__).parent]):
        if not module.name.startswith("_"):
            import_module(f".{module.name}", __package__)
    print("| Job | Peer | Its time | lissom | Ratio | Goal | Difference |")
    print("|---|---|--:|--:|--:|--:|--:|")
    disagreements = []
    for job in JOBS:
        if not all(word.lower() in job.name.lower() for word in keywords):
            continue
        try:
            peer_timing, lissom_timing = job.run()
        except (ModuleNotFoundError, FileNotFoundError, CalledProcessError) as error:
            print(f"| {job.name} | {job.peer} | not run ({type(error).__name__}) | | | | |")
            continue
        errors = peer_timing.values.ravel() - lissom_timing.values.ravel()
        difference = np.sqrt(np.mean(errors**2)) / np.std(lissom_timing.values)
        ratio = peer_timing.seconds / lissom_timing.seconds
        if not difference <= job.tolerance:
            disagreements.append(job.name)
        print(
            f"| {job.name} | {job.peer} | {format_duration(peer_timing.seconds)} "
            f"| {format_duration(lissom_timing.seconds)} "
            f"| {ratio:.1f}× | {job.goal}× | {difference:.0e} |",
            flush=True,
        )
    if disagreements:
        sys.exit(f"The difference exceeds the tolerance in: {'; '.join(disagreements)}")


if __name__ == "__main__":
    main(sys.argv[1:])
