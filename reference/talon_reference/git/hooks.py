"""The pre-push hook that the operator's own git configuration names.

An engine runs as the operator, and so can rewrite it. A digest from before the launch shows that.
"""

import asyncio
import hashlib
import itertools
import os
from dataclasses import dataclass
from pathlib import Path

from talon_reference import files
from talon_reference.git.run import Git

_MOST_FILES, _MOST_BYTES = 1000, 64 << 20


@dataclass(frozen=True)
class OperatorHooks:
    config: dict[str, str]
    """What makes git run them."""
    digest: str
    """Of that, and of all the files beside the hook. Empty if there is no pre-push hook."""

    @classmethod
    async def of(cls, clone: Path) -> "OperatorHooks":
        """Asked in the clone, since the operator's files may include others only there."""
        git = Git(clone)
        git.config.clear()  # reading the configuration runs nothing, and ours would hide theirs
        fields = await git.fields("config", "--list", "--show-scope", "-z")
        entries = [
            entry.partition("\n")[::2]
            for scope, entry in zip(fields[::2], fields[1::2], strict=True)
            if scope not in ("local", "worktree")
        ]
        return await asyncio.to_thread(cls._from, entries)

    @classmethod
    def _from(cls, entries: list[tuple[str, str]]) -> "OperatorHooks":
        settings = dict(entries)
        # From git 2.54, a hook can be a command in the configuration.
        commands = [(key, value) for key, value in entries if key.startswith("hook.")]
        config = dict(commands) if any(value == "pre-push" for _, value in commands) else {}
        seen: list[object] = [commands] if config else []
        # A template's hooks are copied into each clone, but the copies are the run's to change.
        template = settings.get("init.templatedir")
        named = settings.get("core.hookspath") or (f"{template}/hooks" if template else "")
        directory = Path(os.path.expanduser(named))
        # A relative path leads into the checkout.
        if directory.is_absolute() and os.access(directory / "pre-push", os.X_OK):
            config["core.hooksPath"] = str(directory)
            beside = itertools.islice(directory.rglob("*"), _MOST_FILES)
            seen += map(_described, sorted({directory / "pre-push", *beside}))
        return cls(config, hashlib.sha256(ascii(seen).encode()).hexdigest() if seen else "")


def _described(path: Path) -> tuple[object, ...]:
    try:
        content = hashlib.sha256(files.head(path, _MOST_BYTES)).hexdigest()
    except OSError:
        content = ""
    return str(path), os.access(path, os.X_OK), content
