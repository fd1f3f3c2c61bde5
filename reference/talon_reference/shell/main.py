"""The command line, and the exit codes."""

import argparse
import gc
import importlib
import os
import signal
import sys

from talon_reference import __version__

_EXIT_CODES = """exit codes:
  0    all is well
  1    Talon is unhealthy, its state is damaged, or the command failed
  2    bad usage, or no such project, agent or job
  3    health has only warnings, such as one about the daily dispatch
  130  interrupted"""


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError("it must be a number, and at least 1")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="talon-reference",
        description="Look at Talon's jobs in a Kestrel project, whether or not its agents run.",
        epilog=_EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=purpose, description=purpose)
        own.add_argument("--project", metavar="DIR", help="by default, the one that kestrel finds")
        own.add_argument("--agent", metavar="NAME", help="by default, all and the console")
        own.add_argument("--json", action="store_true", help="print JSON")
        return own

    jobs = command("jobs", "List the running jobs, and the latest of those that have ended.")
    jobs.add_argument("--running", action="store_true", help="only the running ones")
    jobs.add_argument("-n", "--limit", type=_count, default=20, help="how many ended ones (20)")
    log = command("log", "Print the end of a job's log.")
    log.add_argument("-n", "--lines", type=_count, default=200, help="how many lines (200)")
    log.add_argument("-f", "--follow", action="store_true", help="go on until the job ends")
    for of_one_job in (log, command("cancel", "Stop a job and every process of its group.")):
        of_one_job.add_argument("job", help="its id, or the start of that")
    command("health", "Check the configuration, the credentials and the engine.")
    return parser


def main() -> int:
    options = _parser().parse_args()
    try:
        return _run(options)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as under `head`. Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE


def _run(options: argparse.Namespace) -> int:
    # Imports and a large registry make many objects and no garbage. Searching them is slow.
    gc.set_threshold(1_000_000)
    # Each command loads only what it needs, and `--help` nothing.
    from talon_reference.errors import Refusal
    from talon_reference.shell import output, owners

    try:
        command = importlib.import_module(f"{__package__}.{options.command}")
        return int(command.run(owners.enter_project(options.project, options.agent), options))
    except BrokenPipeError:
        raise
    except (Refusal, OSError) as error:
        if options.json:
            output.write_json({"error": str(error)})
        output.complain(str(error))
        return 2 if isinstance(error, owners.NotFound) else 1
