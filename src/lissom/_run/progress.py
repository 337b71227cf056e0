"""The progress bar of a job."""

import sys
import time
from typing import Any

lazy from tqdm.auto import tqdm

DISPLAY_DELAY_SECONDS = 2.0  # with progress=None


class ProgressBar:
    """A tqdm bar. If `enabled` is None, it appears after a delay, in a terminal or a notebook."""

    def __init__(self, total: int | None, unit: str, enabled: bool | None) -> None:
        self._total, self._unit, self._enabled = total, unit, enabled
        self._start_time = time.monotonic()
        self._bar: Any = None

    def update_count(self, count: int) -> None:
        if self._enabled is None and time.monotonic() - self._start_time >= DISPLAY_DELAY_SECONDS:
            self._enabled = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        if not self._enabled:
            return
        if self._bar is None:
            self._bar = tqdm(total=self._total, initial=count, unit=self._unit, desc="lissom")
        self._bar.update(count - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
