"""The errors of a basis regression, from the roots of its coefficients' covariance."""

import numpy as np

from lissom._inference.correlation import LinearCorrelation, tile_points
from lissom._kernels.enums import Extrapolation
from lissom._kernels.records import Floats, QueryPoints
lazy from lissom._models.basis.model import BasisCurves


def correlate_basis_errors(
    curves: BasisCurves, points: QueryPoints, nu: int, extrapolation: Extrapolation
) -> LinearCorrelation:
    stats = curves.batch.stats
    roots, ranks = curves.get_roots(curves.batch.all_curves)
    columns = np.arange(roots.shape[2])
    range_roots = np.where(columns < ranks[:, None, None], roots, 0)

    def evaluate(table: Floats, table_ranks: Floats | None = None) -> Floats:
        count = len(table) // len(stats)
        copies, out = tile_points(points, count), np.empty(count * points.starts[-1])
        arguments = np.tile(stats, count), table, table_ranks, copies, nu, extrapolation
        curves.evaluate_table(*arguments, out)
        return out

    def map_deviates(deviates: Floats) -> Floats:
        coefficients = np.matvec(range_roots, deviates.reshape(len(deviates), len(stats), -1))
        return evaluate(coefficients.reshape(-1, roots.shape[1])).reshape(len(deviates), -1)

    probes = np.tile(columns, len(stats))
    return LinearCorrelation(
        points,
        len(probes),
        map_deviates,
        lambda: evaluate(roots, ranks),
        lambda _: (probes, np.ones(len(probes))),
    )
