"""The engine's command line. What it refuses makes the engine exit 2."""

import argparse
import functools
import itertools
from collections.abc import Iterable
from typing import Any, NoReturn

from talon_simulator.engine.interface import Additions, Flag

_NONE = Additions()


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
        self.rules = rules if value else rules | {"action": "store_true"}
        notes = [", ".join(rules.get("choices", [])), "required" * rules.get("required", False)]
        self.line = f"  {spelling:<22}  {does}{''.join(f' ({it})' for it in notes if it)}\n"

    def described(self, command: str) -> Flag:
        action = self.rules.get("action")
        return Flag(
            self.name,
            (command,),
            takes_value=action != "store_true",
            choices=tuple(self.rules.get("choices", ())),
            required=bool(self.rules.get("required")),
            repeatable=action == "append",
        )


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


def _commands(additions: Additions) -> dict[str, str]:
    return _COMMANDS | {name: "" for name in additions.commands if name not in _COMMANDS}


@functools.cache
def _flags(bounds_batches: bool, additions: Additions) -> tuple[_Flag, ...]:
    flags = [*_FLAGS, *[_BATCH_BOUND] * bounds_batches]
    for added in additions.flags:
        for command in added.commands:
            before = _of_command(command, flags).get(added.name)
            # Runs compute with `--issue` and the like, which must stay numbers.
            is_number = bool(before and "type" in before.rules and not added.choices)
            rules: dict[str, Any] = {"required": added.required}
            rules |= {"type": int} if is_number else {}
            rules |= {"choices": list(added.choices)} if added.choices else {}
            rules |= {"action": "append"} if added.repeatable else {}
            flags.append(_Flag((command,), added.name + " VALUE" * added.takes_value, "", **rules))
    return tuple(flags)


def _of_command(command: str, flags: Iterable[_Flag]) -> dict[str, _Flag]:
    return {flag.name: flag for flag in flags if command in flag.commands}


def interface(additions: Additions = _NONE) -> dict[str, dict[str, Flag]]:
    """Each subcommand's flags, by name."""
    flags = _flags(False, additions)
    return {
        command: {name: it.described(command) for name, it in _of_command(command, flags).items()}
        for command in _commands(additions)
    }


@functools.cache
def _parser(bounds_batches: bool, additions: Additions) -> _Parser:
    parser = _Parser(prog="kestrel-talon", add_help=False)
    commands = parser.add_subparsers(dest="command", required=True)
    for name in _commands(additions):
        command = commands.add_parser(name, add_help=False, allow_abbrev=False)
        for flag in _of_command(name, _flags(bounds_batches, additions)).values():
            command.add_argument(flag.name, **flag.rules)
        if name not in _COMMANDS:
            command.add_argument("arguments", nargs="*")
    parser.set_defaults(repo=None, issue=None, pr=None, resume=False, resume_branch=None)
    return parser


# Not argparse's texts, which change with the terminal's width and with Python's version.
def usage(additions: Additions = _NONE) -> str:
    return f"usage: kestrel-talon {{{','.join(_commands(additions))}}} ...\n"


def help_for(
    argv: list[str], *, bounds_batches: bool = False, additions: Additions = _NONE
) -> str | None:
    """What `--help` or `COMMAND --help` prints. None for any other command line."""
    known, all_flags = _commands(additions), _flags(bounds_batches, additions)
    match argv:
        case ["--help"]:
            text = f"{usage(additions)}\n" + "".join(f"  {k:<22}  {v}\n" for k, v in known.items())
            for commands, flags in itertools.groupby(all_flags, lambda flag: flag.commands):
                text += f"\noptions of {', '.join(commands)}:\n{''.join(it.line for it in flags)}"
            return text
        case [command, "--help"] if command in known:
            lines = "".join(flag.line for flag in _of_command(command, all_flags).values())
            return f"usage: kestrel-talon {command} [options]\n\n{known[command]}\n\n{lines}"
    return None


def parse(
    argv: list[str], *, bounds_batches: bool = False, additions: Additions = _NONE
) -> argparse.Namespace:
    options = _parser(bounds_batches, additions).parse_args(argv)
    # argparse turns the value in `--repo=--` into an empty list.
    if empty := [name for name, it in vars(options).items() if it == [] and name != "arguments"]:
        raise UsageError(f"argument --{empty[0].replace('_', '-')}: expected one argument")
    if options.command == "claim" and options.resume and not options.worktree:
        raise UsageError("--resume needs --worktree")
    if options.command == "claim" and options.resume_branch is not None and not options.resume:
        raise UsageError("--resume-branch needs --resume")
    return options
