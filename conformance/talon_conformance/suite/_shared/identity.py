"""Jobs whose identity cannot be read, or whose process group number has passed to another."""

import contextlib
import re
import signal
from collections.abc import Iterator
from pathlib import Path

from talon_conformance.vocabulary import Job, Talon
from talon_simulator.agent import Result


@contextlib.contextmanager
def unreadable(talon: Talon, identities: list[Path], why: str) -> Iterator[None]:
    """Nobody can tell in this block whether `identities`, from `locked_files`, are held."""
    if why == "locks-fail":
        with talon.agent.failing("locks_fail"):
            yield
        return
    aside = {path: path.rename(talon.world.root / path.name) for path in identities}
    yield
    for path, moved in aside.items():
        moved.rename(path)


def stubborn_job(talon: Talon, restart: bool) -> Job:
    job = talon.claim()
    job.engine.ignore_sigterm()
    if restart:
        talon.boot()
    return job


def cancel_losing_the_identity(job: Job, why: str) -> Result:
    agent = job.talon.agent
    identities = agent.locked_files()
    cancelling = agent.start_tool("talon_cancel", job_id=job.id)
    with unreadable(job.talon, identities, why):
        return agent.result(cancelling)


def reissue_number(job: Job, to: Job) -> None:
    """No pid can be reissued on demand, so the stored number is changed to a live group's."""
    agent = job.talon.agent
    agent.crash()
    job.engine.kill_group(signal.SIGKILL)
    number = re.compile(rb"(?<![\w/.-])%d(?![\w/.-])" % job.engine.pgid)
    stored = {path: data for path, data in agent.state_files().items() if number.search(data)}
    assert stored, "a state file holds the number of the job's process group"
    for path, content in stored.items():
        path.write_bytes(number.sub(b"%d" % to.engine.pgid, content))
    job.talon.boot()
