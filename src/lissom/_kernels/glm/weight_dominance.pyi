from lissom._kernels.records import Floats

def measure_dominant_weights(y: Floats, w: Floats) -> tuple[int, float, float, float]:
    """The number of dominant rows, the threshold that their weights exceed, the median weight,
    and the cap. See `glm/dominant_weights.pxd`.
    """
