"""Size limits, beyond which a call raises an error instead of exhausting memory."""

from lissom._run.validation import InputError

MAX_ARRAY_SIZE = 2**31 - 1  # in one result: 16 GiB of float64
MAX_BASIS_COLUMNS = 2000  # of a basis
MAX_GAM_COEFFICIENTS = 5000  # of an additive model
MAX_FORMULA_PRODUCTS = 100_000  # of terms, as a formula is expanded
MAX_PREDICTORS = 20_000  # of a linear model, unless it has fewer rows than that
MAX_BASIS_FUNCTIONS = 63  # of a FunctionBasis
MAX_SPLINE_DEGREE = 15
MAX_POLYNOMIAL_DEGREE = 30
MAX_MEAN_DERIVATIVE = 30  # under a link, where no derivative vanishes


def check_array_size(size: int, name: str, hint: str) -> None:
    if size > MAX_ARRAY_SIZE:
        raise InputError(
            f"{name} would hold {size:,} values, and the limit is {MAX_ARRAY_SIZE:,}. {hint}"
        )
