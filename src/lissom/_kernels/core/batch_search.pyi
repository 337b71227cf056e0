from lissom._kernels.records import Floats

class BatchSearch:
    """A search for each of `count` curves, over positive settings that may be `is_integer`.

    If `is_nonsmooth`, the score is not interpolated, and the caller limits the number of trials.
    """

    def __init__(self, count: int, is_integer: bool, is_nonsmooth: bool) -> None: ...
    def record_trials(self, settings: Floats, scores: Floats) -> None:
        """Record positive scores, which may be NaN. A NaN setting skips its curve."""

    def propose_trials(self, settings: Floats) -> int:
        """Write the next settings to score, NaN where finished, and count the others."""

    def write_best(self, settings: Floats) -> None:
        """Write the setting with the best score; the largest of those that tie."""
