"""The rule of `dominant_weights.pxd`, for the design of an additive model."""

from lissom._kernels.core.buffers cimport get_doubles
from lissom._kernels.glm.dominant_weights cimport DominantWeights, find_dominant_weights


def measure_dominant_weights(y, w):
    cdef DominantWeights dominant
    find_dominant_weights(
        get_doubles(y, len(y)), get_doubles(w, len(y)), len(y), w.max(), &dominant
    )
    return dominant.row_count, dominant.threshold, dominant.median, dominant.cap
