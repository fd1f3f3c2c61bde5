"""The engine's command line. What it refuses makes the engine exit 2."""

import argparse
import functools
import itertools
from typing import Any, NoReturn


class UsageError(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


_COMMANDS = {
    "claim": "work on an issue, and open a pull request",
    "iterate": "work on a pull request that exists",
    "batch": "work through a file of user stories",
}
_ALL, _ONE_SUBJECT, _CLAIM = tuple(_COMMANDS), ("claim", "iterate"), ("claim",)


class _Flag:
    """`spelling` is the flag, followed by a name for its value unless it is a switch."""

    def __init__(self, commands: tuple[str, ...], spelling: str, does: str, **rules: Any) -> None:
        self.commands = commands
        self.name, _, value = spelling.partition(" ")
        self.rules = rules if value else {"action": "store_true"}
        notes = [", ".join(rules.get("choices", [])), "required" * rules.get("required", False)]
        self.line = f"  {spelling:<24}{does}{''.join(f' ({it})' for it in notes if it)}\n"


_FLAGS = (
    _Flag(_ALL, "--repo-dir DIR", "the clone to work from"),
    _Flag(_ALL, "--backend NAME", "the coding agent", choices=["claude", "codex", "opencode"]),
    _Flag(_ALL, "--model NAME", "the model for claude", choices=["opus", "sonnet", "haiku"]),
    _Flag(_ALL, "--codex-model NAME", "the model for codex"),
    _Flag(_ALL, "--opencode-model NAME", "the model for opencode"),
    _Flag(_ALL, "--use-api-key", "bill claude's work to ANTHROPIC_API_KEY"),
    _Flag(_ALL, "--verbose", "print more"),
    _Flag(_ONE_SUBJECT, "--repo OWNER/NAME", "the repository on GitHub", required=True),
    _Flag(_ONE_SUBJECT, "--max-turns N", "the limit on the model's turns", type=int),
    _Flag(_ONE_SUBJECT, "--worktree", "work in a git worktree, not in the clone itself"),
    _Flag(_ONE_SUBJECT, "--worktree-base DIR", "where to make that worktree"),
    _Flag(_ONE_SUBJECT, "--self-review", "have the change reviewed by a model"),
    _Flag(_ONE_SUBJECT, "--demo-check", "run the demo gate"),
    _Flag(_ONE_SUBJECT, "--eye-check", "run the Eye gate"),
    _Flag(_CLAIM, "--issue N", "the issue's number", type=int, required=True),
    _Flag(_CLAIM, "--max-iterations N", "the limit on rounds of work", type=int),
    _Flag(_CLAIM, "--resume", "continue an earlier attempt; needs --worktree"),
    _Flag(_CLAIM, "--resume-branch NAME", "that attempt's branch; needs --resume"),
    _Flag(_CLAIM, "--skip-clarification", "start work without asking about the issue"),
    _Flag(_CLAIM, "--quality-check CMD", "a command that must pass; repeatable", action="append"),
    _Flag(("iterate",), "--pr N", "the pull request's number", type=int, required=True),
    _Flag(("batch",), "--prd FILE", "the absolute path of the stories", required=True),
)


_BATCH_BOUND = _Flag(
    ("batch",), "--max-iterations N", "the limit on stories; 1 by default", type=int
)


def _flags(bounds_batches: bool) -> tuple[_Flag, ...]:
    return (*_FLAGS, _BATCH_BOUND) if bounds_batches else _FLAGS


@functools.cache
def _parser(bounds_batches: bool) -> _Parser:
    parser = _Parser(prog="kestrel-talon", add_help=False)
    commands = parser.add_subparsers(dest="command", required=True)
    for name in _COMMANDS:
        command = commands.add_parser(name, add_help=False, allow_abbrev=False)
        for flag in _flags(bounds_batches):
            if name in flag.commands:
                command.add_argument(flag.name, **flag.rules)
    parser.set_defaults(repo=None, issue=None, pr=None, resume=False, resume_branch=None)
    return parser


# Not argparse's texts, which change with the terminal's width and with Python's version.
USAGE = f"usage: kestrel-talon {{{','.join(_COMMANDS)}}} ...\n"


def help_for(argv: list[str], *, bounds_batches: bool = False) -> str | None:
    """What `--help` or `COMMAND --help` prints. None for any other command line."""
    match argv:
        case ["--help"]:
            text = f"{USAGE}\n" + "".join(f"  {k:<24}{does}\n" for k, does in _COMMANDS.items())
            for commands, flags in itertools.groupby(
                _flags(bounds_batches), lambda flag: flag.commands
            ):
                text += f"\noptions of {', '.join(commands)}:\n{''.join(it.line for it in flags)}"
            return text
        case [command, "--help"] if command in _COMMANDS:
            lines = "".join(
                flag.line for flag in _flags(bounds_batches) if command in flag.commands
            )
            return f"usage: kestrel-talon {command} [options]\n\n{_COMMANDS[command]}\n\n{lines}"
    return None


def parse(argv: list[str], *, bounds_batches: bool = False) -> argparse.Namespace:
    options = _parser(bounds_batches).parse_args(argv)
    # argparse turns the value in `--repo=--` into an empty list.
    if empty := [name for name, value in vars(options).items() if value == []]:
        raise UsageError(f"argument --{empty[0].replace('_', '-')}: expected one argument")
    if options.resume and not options.worktree:
        raise UsageError("--resume needs --worktree")
    if options.resume_branch is not None and not options.resume:
        raise UsageError("--resume-branch needs --resume")
    return options
