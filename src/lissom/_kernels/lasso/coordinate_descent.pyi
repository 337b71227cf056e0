from lissom._kernels.records import Floats, LassoProblem

def solve_path(problem: LassoProblem, lam: Floats, coef: Floats) -> tuple[bool, bool]:
    """Solve at each descending `lam`, and write the last `len(coef)` solutions to `coef`.

    Return whether all solutions converged, and whether the last is unique.
    """
