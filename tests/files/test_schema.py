"""The schema covers every saved class, and keeps the format independent of the code's names."""

import io
import pickle
import re
import warnings
from dataclasses import MISSING, dataclass
from functools import reduce
from inspect import isabstract, signature

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import InconsistentVersionWarning

from lissom import InputError
from lissom._files.codecs import INT, Codec, Field, OneOf, Record, Table, float_array
from lissom._files.saved import FORMAT, Serializable, restore
from lissom._files.schema import ROOT, curves
from lissom._result.fitted_curves import FittedCurves
from tests.files.fixtures import DIRECTORY, SAVED

PICKLED_NAMES = {
    "_basis.kinds": {
        "BSplineBasis",
        "FunctionBasis",
        "NaturalBasis",
        "PiecewiseBasis",
        "PolynomialBasis",
        "StepBasis",
        "TruncatedPowerBasis",
    },
    "_files.saved": {"restore"},
    "_input.clock": {"Clock"},
    "_input.groups": {"Groups"},
    "_input.layout": {"Layout", "Names"},
    "_models.anova": {"Anova"},
    "_models.basis.selection": {"Selection"},
    "_models.gam.effects": {"Partial"},
    "_models.linear.result": {"Path"},
    "_result.interval": {"Interval"},
    "_run.status": {"FitWarning", "Status"},
    "sklearn._additive": {"GAMClassifier", "GAMRegressor"},
    "sklearn._curves": {"BasisRegressor", "LocalRegressor", "SmoothingSplineRegressor"},
    "sklearn._transformer": {"BasisTransformer"},
}
if (DIRECTORY / "format-2").exists():
    PICKLED_NAMES["_input.time_encoding"] = {"TimeEncoding"}


def find_records(codec):
    if isinstance(codec, OneOf):
        children = codec.records.values()
    elif isinstance(codec, Record):
        yield codec
        children = [field.codec for field in codec.fields.values()]
    else:
        children = [child for child in vars(codec).values() if isinstance(child, Codec)]
    for child in children:
        yield from find_records(child)


def find_subclasses(cls):
    for subclass in cls.__subclasses__():
        yield from (subclass, *find_subclasses(subclass))


RECORDS = list(dict.fromkeys(find_records(ROOT)))


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.tag)
def test_the_schema_has_every_field(record):
    assert set(record.parameter_names) == set(signature(record.cls).parameters)
    assert record.path == f"{record.cls.__module__}:{record.cls.__qualname__}"


def test_a_field_that_the_schema_omits_is_not_dropped():
    @dataclass
    class Extended:
        count: int
        added: int = 0

    record = Record("extended", "unused", count=INT)
    record.cls = Extended
    with pytest.raises(TypeError, match=r"omits .*added"):
        record.encode(Extended(1, 2))


def find_stored_fields(state):
    """Yield the tag, name and state of each field of each record."""
    if isinstance(state, dict) and "record" in state:
        yield from ((state["record"], *item) for item in state["fields"].items())
    if isinstance(state, dict | list):
        for child in state.values() if isinstance(state, dict) else state:
            yield from find_stored_fields(child)


@pytest.mark.filterwarnings("ignore::lissom.FitWarning")
@pytest.mark.slow
def test_the_fixtures_override_every_default():
    """Otherwise the files of a release would not test that the field loads."""
    defaults = {
        (record.tag, name): repr(field.codec.encode(field.default))
        for record in RECORDS
        for name, field in record.fields.items()
        if field.default is not MISSING
    }
    stored = find_stored_fields([ROOT.encode(create()) for create in SAVED.values()])
    overridden = {
        (tag, name)
        for tag, name, state in stored
        if (tag, name) in defaults and repr(state) != defaults[tag, name]
    }
    missing = defaults.keys() - overridden
    assert not missing, f"Add a fit to SAVED in tests/files/fixtures.py that sets {missing}."


@pytest.mark.parametrize(
    ("path", "mutate", "reason"),
    [
        ("batch.x", lambda x: x[::-1].copy(), "'batch': field 'x' must be sorted"),
        ("batch.y", lambda y: y + 1, "'batch': field 'statistics.y_min' must match the data"),
        ("batch.y", lambda y: y[1:], "'batch': field 'y' must have the shape (36,)"),
        ("batch.w", lambda w: w[1:], "'batch': field 'w' must have a length in"),
        ("batch.starts", lambda s: s + 1, "'batch': field 'starts' must increase from 0"),
        ("batch.layout.order", lambda o: o + 1, "'layout': field 'order' must be below length"),
        ("batch.layout.order", lambda o: o - 1, "'layout': field 'order' has value [-1]"),
        ("batch.layout.axis", lambda _: 1, "'layout': field 'axis' must be at most len(shape)"),
        ("batch.layout.time_encoding.dtype", lambda _: "i4", "'dtype' must be f8 or a time"),
        ("runner.n_jobs", lambda _: 0, "'runner': field 'n_jobs' has value [0]"),
    ],
)
def test_a_value_check_names_the_field(path, mutate, reason):
    state = ROOT.encode(SAVED["spline"]())
    *parents, name = ["curves", *path.split(".")]
    fields = reduce(lambda fields, key: fields[key]["fields"], parents, state["fields"])
    fields[name] = mutate(fields[name])
    with pytest.raises(InputError, match=re.escape(reason)):
        restore(FORMAT, state)


def test_the_schema_has_every_class_under_a_unique_tag():
    classes = {record.cls for record in RECORDS}
    subclasses = {*find_subclasses(Serializable), *find_subclasses(FittedCurves)}
    assert {cls for cls in subclasses - classes if not isabstract(cls)} == set()
    assert len({record.tag for record in RECORDS}) == len(RECORDS)


def test_released_pickles_name_only_the_listed_paths():
    names = {}

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("lissom"):
                names.setdefault(module.removeprefix("lissom."), set()).add(name)
            return super().find_class(module, name)

    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        for path in DIRECTORY.glob("format-*/*.pickle"):
            RecordingUnpickler(io.BytesIO(path.read_bytes())).load()
    assert names == PICKLED_NAMES


@pytest.mark.parametrize("name", ["biweight", "gaussian"])
def test_a_kernel_is_stored_as_its_name(name):
    fields = ROOT.encode(SAVED[f"local-{name}"]())["fields"]["curves"]["fields"]
    assert fields["options"]["fields"]["kernel"] == name


def test_a_family_and_a_table_are_stored_with_names():
    fit = SAVED["basis-gamma"]()
    fields = ROOT.encode(fit)["fields"]["curves"]["fields"]
    assert fields["family"] == "gamma"
    assert fields["estimates"]["lam"].tolist() == [fit.lam]


def test_a_renamed_class_reads_the_same_state():
    @dataclass
    class Renamed:
        penalty: np.ndarray
        summary: np.ndarray
        added: int

    fit = SAVED["spline"]()
    stored = ROOT.encode(fit)["fields"]["curves"]["fields"]
    state = {"record": "spline", "fields": {name: stored[name] for name in ("lam", "statistics")}}
    memory_dtype = np.dtype([(f"new_{name}", "f8") for name in curves.SPLINE_STATISTICS])
    record = Record(
        "spline",
        "unused",
        lam=Field(float_array("curves"), "penalty"),
        statistics=Field(Table("curves", curves.SPLINE_STATISTICS, memory_dtype), "summary"),
        added=Field(INT, default=7),
    )
    record.cls = Renamed
    renamed = record.decode(state, {})
    assert (renamed.penalty[0], renamed.summary["new_df"][0], renamed.added) == (fit.lam, fit.df, 7)
    assert_array_equal(record.encode(renamed)["fields"]["statistics"], stored["statistics"])


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("lam", np.ones(3), "field 'lam' has shape (3,), expected (1,)"),
        ("lam", np.ones((1, 1)), "field 'lam' has ndim 2, expected 1"),
        ("lam", np.ones(1, "f4"), "field 'lam' has dtype float32, expected float64"),
        ("lam", None, "field 'lam' has type NoneType, expected ndarray"),
        ("lam", ..., "field 'lam' is missing"),
        ("extra", 1, "field 'extra' is unknown"),
        ("runner", {"record": "space"}, "field 'runner' has tag 'space', expected 'runner'"),
        ("status", np.int8([99]), "field 'status' has value [99], expected 0 to 4"),
    ],
)
def test_an_error_names_the_record_and_the_field(name, value, reason):
    state = ROOT.encode(SAVED["spline"]())
    fields = state["fields"]["curves"]["fields"]
    fields[name] = value
    if value is ...:
        del fields[name]
    with pytest.raises(ValueError, match=re.escape(f"Invalid record 'spline': {reason}.")):
        restore(FORMAT, state)


def test_an_unknown_family_is_rejected():
    state = ROOT.encode(SAVED["gam-counts"]())
    state["fields"]["model"]["fields"]["family"] = "cauchy"
    with pytest.raises(ValueError, match=r"'family' has value 'cauchy', expected one of \['gauss"):
        restore(FORMAT, state)


def test_the_other_byte_order_is_converted():
    fit = SAVED["spline"]()
    state = ROOT.encode(fit)
    fields = state["fields"]["curves"]["fields"]
    for name in ("knot_values", "statistics"):
        fields[name] = fields[name].astype(fields[name].dtype.newbyteorder())
    restored = restore(FORMAT, state)
    assert (restored.df, restored(0.5)) == (fit.df, fit(0.5))
