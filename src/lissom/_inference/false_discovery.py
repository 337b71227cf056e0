"""Control of the false-discovery rate over a batch of tests."""

import numpy as np

from lissom._kernels.records import Floats


def compute_q_values(p_values: Floats) -> Floats:
    """Adjust along the last axis, as Benjamini and Hochberg (1995) do. NaN is no test.

    SciPy's `false_discovery_control` rejects NaN, and importing it takes longer than most fits.
    """
    order = np.argsort(p_values, axis=-1)[..., ::-1]  # NaN first
    test_count = np.count_nonzero(~np.isnan(p_values), axis=-1, keepdims=True)
    ratios = (
        np.take_along_axis(p_values, order, -1) * test_count / np.arange(order.shape[-1], 0, -1)
    )
    q_values = np.empty(p_values.shape)
    np.put_along_axis(q_values, order, np.fmin.accumulate(ratios, axis=-1), -1)
    return q_values
