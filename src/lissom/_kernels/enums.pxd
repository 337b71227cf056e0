"""Enumerations shared by Python and the kernels. Saved files store these values: only append."""

cpdef enum Status:
    """How the fit of a curve ended. From NOT_CONVERGED on, the estimates are finite."""
    OK
    TOO_FEW_POINTS
    NON_FINITE
    NOT_CONVERGED
    SEPARATED
    CONSTANT_RESPONSE


cpdef enum Extrapolation:
    LINEAR
    CONSTANT
    NAN
    BASIS


cpdef enum Criterion:
    FIXED
    REML
    GCV
    LOOCV
    AUTO


cpdef enum Kernel:
    TRICUBE
    EPANECHNIKOV
    BIWEIGHT
    TRIANGULAR
    UNIFORM
    GAUSSIAN


cpdef enum Weighting:
    OBSERVED
    EXPECTED
    STARTING
    UNWEIGHTED
    POSITIVE
