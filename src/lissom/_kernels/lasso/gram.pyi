from lissom._kernels.records import Floats, Indices

def compute_products(
    x: Floats, rows: Indices, columns: Indices, sqrt_w: Floats, y: Floats, out: Floats
) -> None:
    """Write `A.T @ [A, y]` for `A = sqrt_w[:, None] * x[rows][:, columns]`. `columns` ascend."""
