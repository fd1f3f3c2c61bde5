"""`run --watch`: judges the target again on every save."""

import gc
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from talon_conformance._extending import folder
from talon_conformance._files import cache_directory
from talon_conformance._report.outputs import Outputs
from talon_conformance._report.text import say
from talon_conformance._run.options import RunOptions
from talon_conformance.cli import common
from talon_conformance.errors import BadInput
from talon_conformance.targets._cache import release
from talon_conformance.targets._sources import is_built, local_sources
from talon_conformance.targets.resolve import Target
from talon_simulator.errors import TargetUnusable

# An editor saves in several steps. This long without one ends a save.
_QUIET_MS = 20
_RECOVERABLE = (BadInput, TargetUnusable, FileNotFoundError)
_SCRATCH = re.compile(r"/\S+")


def until_the_project_changes(
    ready: Callable[[], RunOptions],
    judge: Callable[[RunOptions], object],
    prepare_next: Callable[[RunOptions], None],
    outputs: Outputs,
) -> None:
    console = common.console(stderr=True)
    own = folder.loaded()
    with outputs.pending():
        saves = _saves(_folders_of(ready().target) | ({own.path} if own else set()))
    next(saves)  # from here on no save is missed, not even during a run
    # Reports and logs may lie in the folder too, and writing them must start nothing.
    last: object = None
    while not (own and own.has_changed):
        options, state = _try_to_prepare(ready)
        if state != last:
            last = state
            try:
                with outputs.pending():
                    if isinstance(options, Exception):
                        raise options
                    judge(options)
            except _RECOVERABLE as error:
                say(console, f"error: {error}", "red")
            say(console, "Waiting for the next save. Ctrl-C ends this.", "dim")
            if not isinstance(options, Exception):
                prepare_next(options)
            _collect_garbage_early()
        while not next(saves):
            pass
        if not isinstance(options, Exception):
            # So that the save goes into the same environment, whose libraries are loaded by now.
            release(options.target.installation)


def _collect_garbage_early() -> None:
    """While nobody waits. Otherwise parsing the next save sets off a walk of the whole heap."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()


def _try_to_prepare(ready: Callable[[], RunOptions]) -> tuple[RunOptions | Exception, object]:
    """The options or why there are none, and something that differs if a run would."""
    try:
        options = ready()
        baseline = options.baseline and options.baseline.read_bytes()
    except _RECOVERABLE as error:
        # Its frames would keep the environment leased.
        return error.with_traceback(None), _SCRATCH.sub("", str(error))
    return options, (options.target.identity, options.target.surroundings, baseline)


def _folders_of(target: Target) -> set[Path]:
    """Those in which its code is edited."""
    environment = target.installation.python.parents[1]
    named = [os.path.expanduser(target.spec.strip()), *map(str, target.folders)]
    if not target.installation.paths:  # or it runs on the kit's own Python
        named += [str(source.path) for source in local_sources(environment).values()]
    if target.code and not target.code.is_relative_to(cache_directory()):
        named.append(str(target.code if target.code.is_dir() else target.code.parent))
    if folders := {Path(it).resolve() for it in named if os.path.isdir(it)}:
        return folders
    raise BadInput(f"--watch needs code in a folder on this machine, and {target.spec} is not")


def _saves(folders: set[Path]) -> Iterator[object]:
    """Gives something true after each save, and now and then something false."""
    import watchfiles  # not at the top: no other run needs it

    usual = watchfiles.DefaultFilter()

    def is_a_save(change: watchfiles.Change, name: str) -> bool:
        inside = [Path(name).relative_to(it) for it in folders if Path(name).is_relative_to(it)]
        return any(usual(change, str(it)) and not is_built(it) for it in inside if it.parts)

    return watchfiles.watch(
        *folders,
        watch_filter=is_a_save,
        step=_QUIET_MS,
        rust_timeout=100,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
