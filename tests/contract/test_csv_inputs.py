"""Tables read from malformed CSV files give the same fit, or an error that names the column."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lissom
from tests.synthetic_data import Y0

DAYS = pd.date_range("2024-01-03", periods=30, freq="3D")
CELLS = {
    "day": list(DAYS.strftime("%Y-%m-%d")),
    "age": [str(20 + k) for k in range(30)],
    "pay": [f"{5000 + 1000 * y:.1f}" for y in Y0[:30]],
    "town": ["Benifié", "Oslo"] * 15,
}
FITS = {
    "curves": lambda data: lissom.smoothing_spline("age", "pay", by="town", data=data),
    "gam": lambda data: lissom.gam("pay ~ s(age) + town", data),
    "ols": lambda data: lissom.ols(data[["age"]], data["pay"]),
}


@pytest.fixture(params=[pd, pl], ids=["pandas", "polars"])
def read_csv(request):
    def round_trip_csv(separator=",", **overrides):
        rows = zip(*([name, *cells] for name, cells in (CELLS | overrides).items()), strict=True)
        lines = (separator.join(f'"{c}"' if "," in c else c for c in row) for row in rows)
        return request.param.read_csv(io.BytesIO("\n".join(lines).encode()))

    return round_trip_csv


def replace_first_cell(column, cell):
    return {column: [cell, *CELLS[column][1:]]}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_empty_rows_and_evenly_padded_labels_change_nothing(read_csv, fit):
    padded = CELLS | {"town": [f" {town} " for town in CELLS["town"]]}
    data = read_csv(**{name: [*cells, ""] for name, cells in padded.items()})
    assert_allclose(fit(data).fitted[:30], fit(read_csv()).fitted)


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
@pytest.mark.parametrize("cell", ["5000,5", "5 000.5", "$5000", "#DIV/0!", "-"])
def test_other_number_formats_are_named(read_csv, fit, cell):
    with pytest.raises(ValueError, match="'pay'") as caught:
        fit(read_csv(**replace_first_cell("pay", cell)))
    assert repr(cell) in str(caught.value)


@pytest.mark.parametrize("fit", [FITS["curves"], FITS["gam"]])
@pytest.mark.parametrize("label", ["Benifié ", " Oslo", "Oslo\u00a0", "Benifie\u0301"])
def test_nearly_equal_labels_do_not_split_a_group(read_csv, fit, label):
    with pytest.raises(ValueError, match=r"column 'town' has the labels .* differ only in"):
        fit(read_csv(**replace_first_cell("town", label)))


@pytest.mark.parametrize("fit", [FITS["curves"], FITS["gam"]])
def test_a_wrong_separator_is_named(read_csv, fit):
    with pytest.raises(ValueError, match=r"'day;age;pay;town'.* wrong separator"):
        fit(read_csv(";"))


@pytest.mark.parametrize(
    "template",
    ["%Y/%m/%d", "%d/%m/%Y", "%d.%m.%y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%d/%m/%Y %H:%M"],
)
def test_dates_left_as_text_are_not_a_factor(read_csv, template):
    data = read_csv(day=list(DAYS.strftime(template)))
    with pytest.raises(ValueError, match=r"'day'.*Convert the column to numbers or dates"):
        lissom.gam("pay ~ day", data)
    with pytest.raises(ValueError, match=r"'day'.* date written as text"):
        lissom.smoothing_spline("day", "pay", data=data)
    with pytest.raises(ValueError, match=r"'day'.* date written as text"):
        lissom.ols(data[["day"]], data["pay"])
    with pytest.raises(ValueError, match="date written as text"):
        lissom.smoothing_spline(DAYS, Y0[:30])([data["day"][0]])
    assert len(lissom.gam("pay ~ C(day)", data).coef) == 30


@pytest.mark.parametrize("template", ["{},5", "1\u202f{}0", "{} €", "({})", "-${}", "1’{}0"])
def test_numbers_left_as_text_are_not_a_factor(read_csv, template):
    with pytest.raises(ValueError, match="'age' must hold numbers"):
        lissom.gam("pay ~ age", read_csv(age=[template.format(age) for age in np.arange(20, 50)]))
