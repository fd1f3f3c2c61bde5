"""The target gets a project's own settings. A text whose key the contract does not name may be a
secret, so it is masked in all that a rehearsal shows or keeps."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from talon_conformance._project.project import CONFIG_KEYS, SETTING_KEYS, AgentFiles

_PUBLIC_KEYS = {*CONFIG_KEYS, *(key for keys in SETTING_KEYS.values() for key in keys)}
_STAND_IN = "left out"
# A message may quote only the start of a value.
_TELLING_START = 8


class PrivateTexts:
    def __init__(self) -> None:
        self._patterns: list[str] = []

    def add(self, files: AgentFiles) -> None:
        texts = {*_private_in(files.config), *_private_in(files.settings_as_written)}
        for text in sorted(texts | {json.dumps(it)[1:-1] for it in texts}, key=len, reverse=True):
            if len(text) < _TELLING_START:
                self._patterns.append(rf"(?<![\w-]){re.escape(text)}(?![\w-])")
            else:
                self._patterns += [re.escape(text), rf"{re.escape(text[:_TELLING_START])}[^\s'\"]*"]

    def masked(self, text: str) -> str:
        return re.sub("|".join(self._patterns), _STAND_IN, text) if self._patterns else text

    def mask_files(self, directory: Path) -> None:
        for path in directory.rglob("*") if self._patterns else ():
            if path.is_file() and not path.is_symlink():
                text = path.read_bytes().decode(errors="surrogateescape")
                if (masked := self.masked(text)) != text:
                    path.unlink()  # it may be read-only
                    path.write_bytes(masked.encode(errors="surrogateescape"))


def _private_in(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _private_in(inner, name.lower())
    elif isinstance(value, list):
        for inner in value:
            yield from _private_in(inner, key)
    elif isinstance(value, str) and value.strip() and key not in _PUBLIC_KEYS:
        yield value
