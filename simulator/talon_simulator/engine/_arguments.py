"""The engine's command line. What it refuses makes the engine exit 2."""

import argparse
from typing import NoReturn


class UsageError(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def _build() -> _Parser:
    parser = _Parser(prog="kestrel-talon", add_help=False)
    commands = parser.add_subparsers(dest="command", required=True)
    claim, iterate, batch = (
        commands.add_parser(name, add_help=False, allow_abbrev=False)
        for name in ("claim", "iterate", "batch")
    )
    for command in (claim, iterate, batch):
        command.add_argument("--repo-dir")
        command.add_argument("--backend", choices=["claude", "codex", "opencode"])
        command.add_argument("--model", choices=["opus", "sonnet", "haiku"])
        command.add_argument("--codex-model")
        command.add_argument("--opencode-model")
        command.add_argument("--use-api-key", action="store_true")
        command.add_argument("--verbose", action="store_true")
    for command in (claim, iterate):
        command.add_argument("--repo", required=True)
        command.add_argument("--max-turns", type=int)
        command.add_argument("--worktree-base")
        for flag in ("--worktree", "--self-review", "--demo-check", "--eye-check"):
            command.add_argument(flag, action="store_true")
    claim.add_argument("--issue", type=int, required=True)
    claim.add_argument("--max-iterations", type=int)
    claim.add_argument("--resume", action="store_true")
    claim.add_argument("--resume-branch")
    claim.add_argument("--skip-clarification", action="store_true")
    claim.add_argument("--quality-check", action="append")
    iterate.add_argument("--pr", type=int, required=True)
    batch.add_argument("--prd", required=True)
    parser.set_defaults(repo=None, issue=None, pr=None, resume=False, resume_branch=None)
    return parser


_PARSER = _build()
USAGE = _PARSER.format_usage()


def parse(argv: list[str]) -> argparse.Namespace:
    options = _PARSER.parse_args(argv)
    # argparse turns the value in `--repo=--` into an empty list.
    if empty := [name for name, value in vars(options).items() if value == []]:
        raise UsageError(f"argument --{empty[0].replace('_', '-')}: expected one argument")
    if options.resume and not options.worktree:
        raise UsageError("--resume needs --worktree")
    if options.resume_branch is not None and not options.resume:
        raise UsageError("--resume-branch needs --resume")
    return options
