"""Build lissom into a virtual environment, then run the first example, the tests or a check."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = Path(os.environ.get("LISSOM_VENV", ROOT / ".venv")).resolve()
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")

LINTERS = ["ruff check", "ruff format --check", "cython-lint src", "mypy", "lint-imports"]

# For each task: the extra and the dependency groups that it needs, and its commands.
TASKS = {
    "example": ("plot", [], ["python examples/first.py"]),
    "test": ("test", [], ["pytest"]),
    "install": ("test", [], ["pip show lissom"]),
    "lint": ("test", ["lint"], LINTERS),
    "docs": ("plot", ["docs"], ["zensical build --strict"]),
    "asv": ("test", ["bench"], ["asv machine --yes", "asv run --python=same --dry-run -e"]),
    "peers": ("test", ["peers"], ["python -m benchmarks.compare"]),
}


def run_command(program: str, *arguments: str) -> None:
    path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    command = [SCRIPTS / program, *arguments]
    if code := subprocess.call(command, cwd=ROOT, env=os.environ | {"PATH": path}):
        sys.exit(code)


def install_packages(*arguments: str) -> None:
    run_command("python", "-m", "pip", "install", "--quiet", *arguments)


def main() -> None:
    if sys.version_info < (3, 15):  # noqa: UP036
        sys.exit(f"lissom requires Python 3.15 or later; this is {sys.version.split()[0]}.")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "-D", dest="meson", action="append", default=[], metavar="OPTION=VALUE", help="for Meson"
    )
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("options", nargs=argparse.REMAINDER, help="for the task's last command")
    arguments = parser.parse_args()
    extra, groups, commands = TASKS[arguments.task]

    print(f"Installing lissom in {VENV}. The first build takes a few minutes.", flush=True)
    if not any(SCRIPTS.glob("pip*")):  # also after an interrupted first run
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    install_packages(*(f"--group={group}" for group in ["build", *groups]))
    # The build directory is kept, so that only the kernels that changed are compiled again.
    install_packages(
        "--no-build-isolation",
        f"-Cbuild-dir={VENV / 'build'}",
        *(f"-Csetup-args=-D{option}" for option in arguments.meson),
        f".[{extra}]",
    )
    for command in commands[:-1]:
        run_command(*command.split())
    run_command(*commands[-1].split(), *arguments.options)


if __name__ == "__main__":
    main()
