"""Shows how far a run is: a bar on a terminal, and a line now and then in a log."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich.progress import MofNCompleteColumn, Progress

from talon_conformance._report.model import CaseResult
from talon_conformance._report.text import deciding_text, say
from talon_conformance._run import runner
from talon_conformance._selection import parts_of_violation
from talon_conformance.cli import common

_SECONDS_PER_LINE = 60


@contextlib.contextmanager
def progress(
    total: int, *, is_shown: bool = True, decides: Callable[[CaseResult], bool] | None = None
) -> Iterator[runner.OnResult]:
    """`decides` says whether a failure breaks the gate, in a command that has one."""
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
    done = failed = deciding = 0
    said_at = time.monotonic()

    def on_result(result: CaseResult) -> None:
        nonlocal said_at, done, failed, deciding
        # A broken invariant is a failure of its own, but none of the `total` cases to run.
        done += not parts_of_violation(result.id)
        if result.status == "failed":
            failed += 1
            deciding += bool(decides and decides(result))
        tally = f"{failed} failed"
        if decides and failed:
            tally += f", of which {deciding_text(deciding)}"
        bar.update(task, completed=done, description=f"Judging ({tally})")
        if bar.disable and is_shown and time.monotonic() > said_at + _SECONDS_PER_LINE:
            said_at = time.monotonic()
            say(console, f"{done}/{total} cases, {tally}")

    with contextlib.nullcontext() if bar.disable else bar:
        yield on_result
