"""Notices when the date is stepped, as by NTP or after the machine has slept."""

import time

# NTP slews smaller errors away, and two clocks are never read at quite the same moment.
_SMALLEST_STEP_S = 60


class DateSteps:
    def __init__(self) -> None:
        self._offset_s = date_offset_s()
        self._stepped_at: float | None = None

    def seconds_since_last(self) -> float:
        """On the steady clock, from when it was noticed. Infinite if there has been none."""
        offset_s = date_offset_s()
        if abs(offset_s - self._offset_s) >= _SMALLEST_STEP_S:
            self._stepped_at = time.monotonic()
        self._offset_s = offset_s
        return float("inf") if self._stepped_at is None else time.monotonic() - self._stepped_at


def date_offset_s() -> float:
    """It changes only when the date is stepped."""
    return time.time() - time.monotonic()
