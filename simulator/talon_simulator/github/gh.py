"""The `gh` program, as far as `gh issue create`."""

from talon_simulator._own_errors import owns_its_errors
from talon_simulator.github.api import GitHub
from talon_simulator.programs.programs import Programs
from talon_simulator.programs.puppet import Puppet

__all__ = ["GhProgram"]

_FLAGS = {"-R": "--repo", "-t": "--title", "-b": "--body", "-l": "--label"}


def _values_by_flag(arguments: list[str]) -> dict[str, list[str]]:
    """Not argparse: gh takes the next word as a flag's value even when it starts with a dash."""
    values: dict[str, list[str]] = {flag: [] for flag in _FLAGS.values()}
    words = iter(arguments)
    for word in words:
        if word[:2] in _FLAGS:
            flag, attached = _FLAGS[word[:2]], word[2:]
        else:
            flag = word.partition("=")[0]
            attached = word.removeprefix(flag)
        if flag not in values:
            raise ValueError(f"unknown argument {word!r}")
        values[flag].append(attached.removeprefix("=") if attached else next(words, ""))
    return values


def _last(values: list[str]) -> str | None:
    return values[-1] if values else None


@owns_its_errors
class GhProgram:
    """`world.gh`. It files issues in `world.github`, and refuses what the real `gh` would."""

    def __init__(self, programs: Programs, github: GitHub) -> None:
        self._programs = programs
        self._github = github
        self.is_logged_in = True
        """Whether someone has run `gh auth login`, so that it needs no token in its environment."""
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
        except ValueError as error:
            puppet.exit(1, stderr=f"{error}\n")

    def _create_issue(self, puppet: Puppet) -> str:
        if puppet.argv[:2] != ["issue", "create"]:
            raise ValueError("the simulated gh knows only `gh issue create`")
        values = _values_by_flag(puppet.argv[2:])
        repo, title, body = (_last(values[flag]) for flag in ("--repo", "--title", "--body"))
        token = puppet.environment.get("GH_TOKEN") or puppet.environment.get("GITHUB_TOKEN")
        if not token and self.is_logged_in:
            token = self._github.token
        if token not in self._github.tokens:
            raise ValueError("To get started with GitHub CLI, please run:  gh auth login")
        if not self._github.accepts(token):
            raise ValueError("HTTP 401: Bad credentials (https://api.github.com/graphql)")
        if not title or body is None:
            raise ValueError("must provide `--title` and `--body` when not running interactively")
        if (repository := self._github.find(repo or "")) is None:
            raise ValueError(f"GraphQL: Could not resolve to a Repository with the name '{repo}'.")
        labels = [name for given in values["--label"] for name in given.split(",")]
        if missing := [name for name in labels if name not in repository.labels]:
            raise ValueError(f"could not add label: '{missing[0]}' not found")
        issue = repository.open_issue(title, body, labels=labels)
        return f"https://github.com/{repository.name}/issues/{issue.number}"
