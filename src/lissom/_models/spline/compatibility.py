"""Which options of `smoothing_spline` can be combined."""

from itertools import combinations

from lissom._run.validation import InputError

# For each option, the earlier options that it works with. Every other pair raises InputError.
# A criterion counts as the option "lam='reml'" and so on; the default counts as "lam='auto'".
_CRITERIA = "lam='auto'", "lam='reml'", "lam='loocv'", "lam='gcv'"
_SMOOTHNESS = *_CRITERIA, "lam", "df", "cutoff"
_WITH_LOSS = *_SMOOTHNESS, "extrapolate", "shape", "bounds", "period", "pooled"
_WITH_AR1 = "lam='auto'", "lam='reml'", "lam", "df", "extrapolate", "pooled"
COMPATIBLE_OPTIONS: frozendict[str, tuple[str, ...]] = frozendict(
    dict.fromkeys(_SMOOTHNESS, ()),
    extrapolate=_SMOOTHNESS,
    pooled=(*_CRITERIA, "extrapolate"),
    robust_iterations=(*_SMOOTHNESS, "extrapolate", "pooled"),
    shape=(*_SMOOTHNESS, "extrapolate", "pooled", "robust_iterations"),
    bounds=(*_SMOOTHNESS, "extrapolate", "pooled", "robust_iterations", "shape"),
    period=(*_SMOOTHNESS, "pooled", "robust_iterations"),
    expectile=_WITH_LOSS,
    quantile=_WITH_LOSS,
    correlation=_WITH_AR1,
    rho=(*_WITH_AR1, "correlation"),
)


def check_compatibility(criterion: str | None, **options: object) -> None:
    """Raise InputError for the first two options that are not None and cannot be combined."""
    names = [name for name, value in options.items() if value is not None]
    if criterion and names:
        names.insert(0, f"lam={criterion!r}")
    for first, second in combinations(names, 2):
        if first in COMPATIBLE_OPTIONS[second] or second in COMPATIBLE_OPTIONS[first]:
            continue
        if first in _SMOOTHNESS and second in _SMOOTHNESS:
            raise InputError(
                f"Specify {first.partition('=')[0]} or {second}, not both: each of them sets the "
                "smoothness."
            )
        raise InputError(f"{first} cannot be combined with {second}.")
