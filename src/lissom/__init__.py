"""Fast, exact curve fitting, for one curve or a million."""

from lissom import _kernels, datasets  # noqa: F401 (_kernels validates LISSOM_INSTRUCTION_SET)
lazy from lissom._basis.frozen import FrozenBasis
lazy from lissom._basis.kinds import (
    Basis,
    BSplineBasis,
    FunctionBasis,
    NaturalBasis,
    PiecewiseBasis,
    PolynomialBasis,
    StepBasis,
    TruncatedPowerBasis,
)
lazy from lissom._config import __version__, show_config
lazy from lissom._files.saved import load
lazy from lissom._models.anova import Anova, anova
lazy from lissom._models.basis.fitting import basis_regression
lazy from lissom._models.basis.selection import Selection, select_basis
lazy from lissom._models.gam.analysis.fit_check import FitCheck
lazy from lissom._models.gam.batch.result import GAMBatchFit
lazy from lissom._models.gam.effects import Partial
lazy from lissom._models.gam.fitting import gam
lazy from lissom._models.gam.result import GAMFit
lazy from lissom._models.linear.fitting import lasso, ols, ridge
lazy from lissom._models.linear.result import LinearFit, Path
lazy from lissom._models.local.fitting import local_regression
lazy from lissom._models.spline.baseline import fit_baseline
lazy from lissom._models.spline.fitting import smoothing_spline
lazy from lissom._result.curve_fit import CurveFit
lazy from lissom._result.features.result import Features
lazy from lissom._result.interval import Interval
lazy from lissom._result.quantile_fit import QuantileFit
lazy from lissom._run.status import FitWarning, Status
lazy from lissom._run.validation import InputError

__all__ = [
    "Anova",
    "BSplineBasis",
    "Basis",
    "CurveFit",
    "Features",
    "FitCheck",
    "FitWarning",
    "FrozenBasis",
    "FunctionBasis",
    "GAMBatchFit",
    "GAMFit",
    "InputError",
    "Interval",
    "LinearFit",
    "NaturalBasis",
    "Partial",
    "Path",
    "PiecewiseBasis",
    "PolynomialBasis",
    "QuantileFit",
    "Selection",
    "Status",
    "StepBasis",
    "TruncatedPowerBasis",
    "__version__",
    "anova",
    "basis_regression",
    "datasets",
    "fit_baseline",
    "gam",
    "lasso",
    "load",
    "local_regression",
    "ols",
    "ridge",
    "select_basis",
    "show_config",
    "smoothing_spline",
]
