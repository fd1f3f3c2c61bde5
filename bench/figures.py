"""Prints each figure beside its target, and remembers the misses."""

import contextlib
import statistics
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field

import psutil

missed: list[str] = []


def figure(
    name: str, value: float, unit: str, *, at_most: float | None = None, at_least: float = 0
) -> None:
    target = f"at most {at_most:g}" if at_most else f"at least {at_least:g}" if at_least else ""
    holds = at_least <= value <= (at_most or float("inf"))
    missed.extend([] if holds else [name])
    print(f"{name:58}{value:9.4g} {unit:9}{target}{'' if holds else '  MISSED'}", flush=True)


@dataclass
class Memory:
    samples_mb: list[float] = field(default_factory=list)

    @property
    def peak_mb(self) -> float:
        return max(self.samples_mb)

    @property
    def growth(self) -> float:
        """The last quarter of the time over the second."""
        quarter = len(self.samples_mb) // 4
        late, early = self.samples_mb[-quarter:], self.samples_mb[quarter : 2 * quarter]
        return statistics.median(late) / statistics.median(early)


@contextlib.contextmanager
def memory_of_children() -> Iterator[Memory]:
    """Samples everything below this process. Shared pages count once."""
    memory, done = Memory(), threading.Event()

    def sample() -> None:
        while not done.wait(1):
            total = 0
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    total += process.memory_full_info().pss
            memory.samples_mb.append(total / 1e6)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield memory
    finally:
        done.set()
        sampler.join()
