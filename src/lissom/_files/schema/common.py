"""The types that several kinds of fit share."""

import numpy as np

from lissom._files.codecs import BOOL, INT, Array, Bounded, Choice, Record

FAMILY = Choice("lissom._glm.families:FAMILIES")
STATUSES = Bounded(Array(np.dtype(np.int8), ("curves",)), 0, 4)  # values of the enum `Status`
RUNNER = Record(
    "runner", "_run.threads:Runner", n_jobs=Bounded(INT, 1) | None, progress=BOOL | None
)
