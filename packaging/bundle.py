"""Puts the fixtures and the reference into the wheel as data, where no importer finds them."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUNDLED = ("fixtures", "reference/talon_reference", "reference/pyproject.toml")


class Bundle(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # An editable install reads the checkout, so a copy would only go stale.
        if version == "editable":
            return
        for name in BUNDLED:
            source = str(Path(self.root, name))
            build_data["force_include"][source] = f"talon_conformance/bundled/{name}"
