"""Conversions of a state from each format to the next. They never follow changes in the code."""

from typing import Any

import numpy as np

# Format 1 used the names of version 0.1.0's classes and attributes.
_TAGS = {
    "AdditiveModel": "gam_model", "BasisCurves": "basis_regression", "Block": "gam_block",
    "CallableBasis": "function_basis", "ChosenCurves": "basis_selection", "Clock": "time_encoding",
    "Coding": "factor", "CurveFit": "curve_fit", "GAMFit": "gam_fit", "LinearFit": "linear_fit",
    "LinearModel": "linear_model", "LocalCurves": "local_regression", "MappedBasis": "mapped_basis",
    "PowerBasis": "power_basis", "Recipe": "local_options", "Solution": "linear_solution",
    "Span": "solver_basis", "SplineCurves": "spline", "Strand": "design_block", "Term": "gam_term",
}  # fmt: skip
_FIELD_NAMES = {
    "AdditiveModel.level": "eta_shift", "Solution.level": "intercept",
    "Space.terms": "coefficients",
    "alpha": "coefficients", "as_written": "extrapolates", "bridge": "null_space_penalty",
    "centre": "center", "centres": "centers", "clock": "time_encoding", "clocks": "time_encodings",
    "codings": "factors", "facts": "statistics", "mass": "weight_sum", "null": "null_space",
    "outcomes": "estimates", "penalised": "penalized", "price": "penalty_factor",
    "recipe": "options", "setting": "window_size", "span": "solver_basis", "squares": "eigenvalues",
    "strands": "design_blocks", "total": "input_row_count", "totals": "statistics",
    "unit": "eta_scale", "units": "scales",
}  # fmt: skip
_COLUMNS = {
    "totals": ("df", "residual_df", "rms_residual", "rms_loo_residual"),
    "outcomes": ("intercept", "root_deviance", "lam", "theta", "status"),
}
_KERNELS = ("tricube", "epanechnikov", "biweight", "triangular", "uniform", "gaussian")


def _migrate_format_1(state: Any) -> Any:
    if type(state) is list:
        return list(map(_migrate_format_1, state))
    if type(state) is not dict:
        return state
    if "record" not in state:
        return {key: _migrate_format_1(item) for key, item in state.items()}
    class_name, fields = state["record"], {}
    if class_name == "Family":
        return state["fields"]["name"]
    for attribute, value in state["fields"].items():
        if attribute in _COLUMNS:
            dtype = [(column, value.dtype) for column in _COLUMNS[attribute]]
            value = np.ascontiguousarray(value).view(dtype).squeeze(axis=1)
        elif attribute == "kernel":
            value = dict(enumerate(_KERNELS)).get(value, value)
        name = attribute.removeprefix("_")
        name = _FIELD_NAMES.get(f"{class_name}.{name}", _FIELD_NAMES.get(name, name))
        fields[name] = _migrate_format_1(value)
    tag = _TAGS.get(class_name, class_name.lower())
    if class_name == "Sample":
        tag = "gam_sample" if "design_blocks" in fields else "linear_sample"
    if class_name == "AdditiveModel":  # no factor was eliminated
        cross, blocks = np.empty((0, 0, len(fields["gram"]))), np.empty((0, 0, 0))
        parts = {"dense": fields["gram"], "cross": cross, "blocks": blocks}
        fields["gram"] = {"record": "arrow_matrix", "fields": parts}
    if class_name == "Strand":
        fields["unseen_scale"] = None
    if class_name == "Term" and fields["kind"] != "smooth":
        del fields["can_grow"]
    elif class_name == "Term" and len(fields["lam"]) > 1:
        fields["kind"] = "tensor"
    return {"record": tag, "fields": fields}


MIGRATIONS = {1: _migrate_format_1}  # keyed by the format that each one reads
