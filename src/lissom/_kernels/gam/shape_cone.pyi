"""The convex cone of the coefficients that give a smooth its shape."""

from lissom._kernels.records import Floats, FunctionSpace, ShapeConstraints

def build_normals(
    record: FunctionSpace, constraints: ShapeConstraints, x_min: float, x_max: float, alpha: Floats
) -> tuple[list[float], bool]:
    """Return A, by rows, such that `A @ coefficients >= 0` implies the shape on [x_min, x_max].

    Also return whether the coefficients `alpha` have the shape. `constraints` must have no bounds.
    """

def project_onto_cone(normals: Floats, point: Floats, active_basis: Floats) -> bool:
    """Overwrite `point` by the nearest point for which `normals @ point >= 0`; False on failure.

    The square matrix `active_basis` gets orthonormal rows that span the active normals, then zeros.
    """
