"""Every public function and class is documented, and its examples run."""

import doctest
import inspect
from importlib import import_module

import pytest

MODULES = ["lissom", "lissom.datasets", "lissom.seaborn", "lissom.sklearn", "lissom.xarray"]
PUBLIC = {
    f"{module.__name__}.{name}": member
    for module in map(import_module, MODULES)
    for name in module.__all__
    if callable(member := getattr(module, name))
}
DOCSTRINGS = [
    docstring
    for name, member in PUBLIC.items()
    for docstring in doctest.DocTestFinder().find(member, name, module=False, globs={})
    if docstring.examples
]


@pytest.mark.parametrize("name", [name for name in PUBLIC if inspect.isfunction(PUBLIC[name])])
def test_a_public_function_documents_its_result_and_has_an_example(name):
    docstring = inspect.getdoc(PUBLIC[name])
    assert "Examples\n--------" in docstring
    assert "Returns\n-------" in docstring or PUBLIC[name].__annotations__["return"] is None


@pytest.mark.slow
@pytest.mark.parametrize("docstring", DOCSTRINGS, ids=lambda docstring: docstring.name)
def test_examples_print_what_they_show(docstring, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(docstring).failed == 0
