"""The files beside `triggers.json`. Call these under the registry's lock."""

import hashlib
import re
from pathlib import Path

from talon_reference import files
from talon_reference.errors import Refusal
from talon_reference.jobs.identity import liveness
from talon_reference.jobs.registry import Registry
from talon_reference.triggers.record import Trigger

_OF_A_TRIGGER = re.compile(r"\.?([0-9a-f]{32})\..+")


def verified_script(directory: Path, script: str, suffix: str) -> Path:
    """The file that holds just this script, under its digest. Triggers may share one."""
    content = script.encode()
    path = directory / "scripts" / f"{hashlib.sha256(content).hexdigest()}{suffix}"
    if not path.exists():
        files.make_private_directory(path.parent)
        files.write_atomically(path, content, 0o400)
    if files.head(path, len(content) + 1) != content:
        raise Refusal(
            f"the stored script {path} was changed, so it is not run. Find out who changed it; "
            "then delete the triggers that have this script, or that file",
            state="script_changed",
        )
    return path


def remove_unused_files(registry: Registry[Trigger], *, of_deleted: str | None = None) -> None:
    """Those of deleted triggers, and what a crash left of a creation or a deletion."""
    contents = registry.read()
    # A trigger whose record was lost may still run. Its files are then all that can find it.
    unlisted = {job.id for job in contents.unlisted if liveness(job) == "alive"} - {of_deleted}
    kept = contents.jobs.keys() | contents.problems.keys() | unlisted
    for path in list(registry.directory.iterdir()):
        owner = _OF_A_TRIGGER.fullmatch(path.name)
        is_half_written = path.name.startswith(f".{registry.path.name}.")
        if is_half_written or (owner and owner[1] not in kept):
            path.unlink(missing_ok=True)
    if not (contents.problems or unlisted):
        used = {trigger.script_file for trigger in contents.jobs.values()}
        for path in list(registry.directory.glob("scripts/*")):
            if path.name not in used:
                path.unlink(missing_ok=True)
