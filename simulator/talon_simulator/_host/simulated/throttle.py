"""The reasons for which Sovereign drops a signal that it has already admitted."""

import time
from collections import defaultdict

from kestrel_sdk.signals import Signal, SourceRegistration, Status

_DEFAULT_WINDOW_S = 5


class Throttle:
    def __init__(self) -> None:
        self._passed_at: dict[str, list[float]] = defaultdict(list)
        self._key_seen_at: dict[tuple[str, str], float] = {}

    def verdict(self, signal: Signal, source: SourceRegistration) -> Status:
        """`OK` counts the signal against its source's limits."""
        now = time.monotonic()
        if signal.dedupe_key is not None:
            window = source.coalescing_window
            seen_at = self._key_seen_at.get(key := (source.name, signal.dedupe_key))
            window_s = window.total_seconds() if window else _DEFAULT_WINDOW_S
            if seen_at is not None and now - seen_at < window_s:
                return Status.COALESCED
            self._key_seen_at[key] = now
        limit, passed_at = source.rate_limit, self._passed_at[source.name]
        for most, span_s in ((limit.per_hour, 3600), (limit.per_minute, 60), (limit.burst, 1)):
            if most is not None and sum(now - at <= span_s for at in passed_at) >= most:
                return Status.DROPPED_RATE_LIMIT
        passed_at.append(now)
        return Status.OK
