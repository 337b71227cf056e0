"""The public annotations, as a user's type checker sees them."""

import inspect
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

import lissom


@pytest.mark.slow
def test_user_code_passes_strict_mypy(tmp_path):
    sample = Path(__file__).with_name("typing_sample.py")
    (tmp_path / "user.py").write_bytes(sample.read_bytes())
    command = [sys.executable, "-m", "mypy", "--strict", "user.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def find_public_functions():
    for name in lissom.__all__:
        value = getattr(lissom, name)
        if inspect.isfunction(value):
            yield value
        elif inspect.isclass(value):
            for member_name, member in inspect.getmembers(value):
                function = member.fget if isinstance(member, property) else member
                is_public = not member_name.startswith("_") or member_name == "__call__"
                if is_public and inspect.isfunction(function) and "lissom" in function.__module__:
                    yield function


def test_only_load_is_annotated_with_any():
    untyped = [
        f"{function.__qualname__}: {name}"
        for function in find_public_functions()
        for name, annotation in function.__annotations__.items()
        if annotation is Any
    ]
    assert set(untyped) <= {"load: return"}  # its type depends on the file
