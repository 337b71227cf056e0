from lissom._kernels.records import Floats

def compute_components(beta: Floats, cov: Floats, gram: Floats, components: Floats) -> None:
    """Write the standardised principal components of a term's values at the data, for each fit.

    `beta` and `components` are (fits, k), and `cov` and `gram` are (fits, k, k). The components
    are in decreasing order of variance, and NaN where that variance is 0 to rounding.
    """
