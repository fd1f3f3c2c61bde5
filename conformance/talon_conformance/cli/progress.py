"""Shows how far a run is: a bar on a terminal, and a line now and then in a log."""

import contextlib
import time
from collections.abc import Iterator

from rich.progress import MofNCompleteColumn, Progress

from talon_conformance._report.model import CaseResult
from talon_conformance._report.text import say
from talon_conformance._run import runner
from talon_conformance._selection import parts_of_violation
from talon_conformance.cli import common

_SECONDS_PER_LINE = 60


@contextlib.contextmanager
def progress(total: int, *, is_shown: bool = True) -> Iterator[runner.OnResult]:
    console = common.console(stderr=True)
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not (console.is_terminal and is_shown),
        redirect_stdout=False,
    )
    task = bar.add_task("Judging", total=total)
    statuses: list[str] = []
    said_at = time.monotonic()

    def on_result(result: CaseResult) -> None:
        nonlocal said_at
        if parts_of_violation(result.id):
            return
        statuses.append(result.status)
        tally = f"{statuses.count('failed')} failed"
        bar.update(task, advance=1, description=f"Judging ({tally})")
        if bar.disable and is_shown and time.monotonic() > said_at + _SECONDS_PER_LINE:
            said_at = time.monotonic()
            say(console, f"{len(statuses)}/{total} cases, {tally}")

    with contextlib.nullcontext() if bar.disable else bar:
        yield on_result
