"""The `gh` program, as far as `gh issue create`."""

import argparse

from talon_simulator.github.api import GitHub
from talon_simulator.programs.programs import Programs
from talon_simulator.programs.puppet import Puppet

__all__ = ["GhProgram"]

_PARSER = argparse.ArgumentParser(prog="gh issue create", add_help=False, exit_on_error=False)
_PARSER.add_argument("-R", "--repo", default="")
_PARSER.add_argument("-t", "--title")
_PARSER.add_argument("-b", "--body")
_PARSER.add_argument("-l", "--label", action="append", default=[])
_VALUE_FLAGS = {"-R", "--repo", "-t", "--title", "-b", "--body", "-l", "--label"}


class GhProgram:
    """`world.gh`. It files issues in `world.github`, and refuses what the real `gh` would."""

    def __init__(self, programs: Programs, github: GitHub) -> None:
        self._programs = programs
        self._github = github
        self._held: list[Puppet] | None = None
        programs.install("gh", self._on_process)

    def hold(self) -> None:
        """Keep each `gh` running, with nothing filed yet, until `release`."""
        self._held = []

    def release(self) -> None:
        """Let every held `gh` file its issue and exit."""
        held, self._held = self._held or [], None
        for puppet in held:
            self._run(puppet)

    def _on_process(self, puppet: Puppet) -> None:
        self._programs.record(puppet)
        if self._held is None:
            self._run(puppet)
        else:
            self._held.append(puppet)

    def _run(self, puppet: Puppet) -> None:
        try:
            puppet.exit(stdout=self._create_issue(puppet) + "\n")
        except (ValueError, argparse.ArgumentError) as error:
            puppet.exit(1, stderr=f"{error}\n")

    def _create_issue(self, puppet: Puppet) -> str:
        if puppet.argv[:2] != ["issue", "create"]:
            raise ValueError("the simulated gh knows only `gh issue create`")
        # gh takes the next word as a flag's value even when it starts with a dash.
        words = iter(puppet.argv[2:])
        joined = [f"{word}={next(words, '')}" if word in _VALUE_FLAGS else word for word in words]
        options, unknown = _PARSER.parse_known_args(joined)
        if unknown:
            raise ValueError(f"unknown arguments {unknown}")
        token = puppet.environment.get("GH_TOKEN") or puppet.environment.get("GITHUB_TOKEN")
        if token not in self._github.tokens:
            raise ValueError("To get started with GitHub CLI, please run:  gh auth login")
        if not options.title or options.body is None:
            raise ValueError("must provide `--title` and `--body` when not running interactively")
        if (repository := self._github.find(options.repo)) is None:
            raise ValueError(
                f"GraphQL: Could not resolve to a Repository with the name '{options.repo}'."
            )
        labels = [name for given in options.label for name in given.split(",")]
        if missing := [name for name in labels if name not in repository.labels]:
            raise ValueError(f"could not add label: '{missing[0]}' not found")
        issue = repository.open_issue(options.title, options.body, labels=labels)
        return f"https://github.com/{repository.name}/issues/{issue.number}"
