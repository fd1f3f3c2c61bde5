"""Gives each command the settings and the folder of the project in the working directory."""

from typing import Any

from talon_conformance._extending import folder, settings
from talon_conformance.cli.earlier_reports import EmptiesEarlierReports

# `init` and `action` load them themselves.
_WITHOUT_SETTINGS = ("init", "action", "capture", "merge")


class ProjectCommand(EmptiesEarlierReports):
    def before_parsing(self, ctx: Any, args: list[str]) -> None:
        if ctx.obj is False or self.name in _WITHOUT_SETTINGS or "--help" in args:
            return
        given = settings.enforce()
        if self.name != "calibrate":  # which runs none of the project's code
            folder.load(given.folder)
        # `run` takes the baseline itself, because --write-baseline overrides that too.
        defaults = {"target": given.target, "baseline": self.name != "run" and given.baseline}
        ctx.default_map = {name: value for name, value in defaults.items() if value}
