"""Compares a real engine's command line with the simulated one's. It only ever asks for help."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from talon_conformance import _files
from talon_conformance._calibrate import help_text
from talon_conformance._calibrate.findings import Findings
from talon_conformance._report.text import counted
from talon_conformance.errors import BadInput
from talon_simulator.engine._arguments import interface
from talon_simulator.engine.interface import Additions, Flag

Interface = dict[str, dict[str, Flag]]
"""Each subcommand's flags, by name."""

_PATIENCE_S, _MOST_COMMANDS = 30, 100
# What a program needs in order to start. It gets no token, so it can act as nobody.
_INHERITED = ("PATH", "HOME", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")
# Wide, since typer cuts names that do not fit.
_TERMINAL = {"COLUMNS": "400", "TERMINAL_WIDTH": "400", "NO_COLOR": "1", "PYTHONUTF8": "1"}


def interface_of(program: Path) -> Interface:
    code, overview = _help(program)
    if code:
        raise BadInput(f"{program} --help exited with {code}; run it yourself to see why")
    names = dict.fromkeys([*interface(), *help_text.commands_in(overview)])
    if len(names) > _MOST_COMMANDS:
        raise BadInput(f"{program} --help lists more than {_MOST_COMMANDS} subcommands")
    found = {}
    for name in names:
        code, text = _help(program, name)
        # Given a word that is no subcommand, some parsers print the overview again.
        if code == 0 and text != overview:
            found[name] = help_text.flags_in(text, name)
    if not any(found.values()):
        raise BadInput(f"{program}: its help shows no subcommand with flags; is it the engine?")
    return found


def _help(program: Path, *command: str) -> tuple[int, str]:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    words = [str(program.absolute()), *command, "--help"]
    # In an empty directory, where it finds no `.env`.
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                words,
                cwd=empty,
                env=environment | _TERMINAL,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            raise BadInput(f"cannot run {program}: {error.strerror}") from None
        try:
            code = process.wait(_PATIENCE_S)
        except subprocess.TimeoutExpired:
            raise BadInput(f"{' '.join(words)} did not end in {_PATIENCE_S} seconds") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        if output.tell() > _files.MAX_INPUT_BYTES:
            raise BadInput(f"{' '.join(words)} printed more than the limit of 1 MiB")
        output.seek(0)
        return code, output.read().decode(errors="replace")


def compare(real: Interface, declared: Additions, findings: Findings) -> None:
    simulated = interface(declared)
    flags = counted(sum(map(len, real.values())), "flag")
    findings.notes.append(f"Engine: {counted(len(real), 'subcommand')} with {flags}.")
    for kind in _only_in_one(real.keys() - simulated.keys(), simulated.keys() - real.keys()):
        findings.differs(kind.replace(" has ", " has the subcommand ", 1))
    for command in (it for it in simulated if it in real):
        theirs, ours = real[command], simulated[command]
        for kind in _only_in_one(theirs.keys() - ours.keys(), ours.keys() - theirs.keys()):
            findings.differs(f"{command}: {kind}")
        for name in (it for it in ours if it in theirs):
            for how in _differences(theirs[name], ours[name]):
                findings.differs(f"{command} {name}: {how}")
    if "batch" in real:
        findings.weigh("batch-bound", holds="--max-iterations" in real["batch"])


def _only_in_one(real: set[str], simulated: set[str]) -> Iterator[str]:
    yield from (f"the engine has {it}, and the simulator does not" for it in sorted(real))
    yield from (f"the simulator has {it}, and the engine does not" for it in sorted(simulated))


def _differences(real: Flag, ours: Flag) -> Iterator[str]:
    if real.takes_value != ours.takes_value:
        there, here = ("a value", "none") if real.takes_value else ("no value", "one")
        yield f"it takes {there} in the engine, and {here} in the simulator"
    # Help may leave out the choices, so their absence proves nothing.
    elif real.choices and set(real.choices) != set(ours.choices):
        here = ", ".join(ours.choices) or "any value"
        yield f"the engine takes {', '.join(real.choices)}; the simulator takes {here}"
    if real.required != ours.required:
        there, here = ("required", "optional") if real.required else ("optional", "required")
        yield f"it is {there} in the engine, and {here} in the simulator"


def lacking(real: Interface, declared: Additions) -> Additions:
    """What `engine.toml` must add, for the simulator to accept all that the engine does."""
    simulated = interface(declared)
    commands_by_flag: dict[Flag, list[str]] = {}
    for command, flags in real.items():
        for name, flag in flags.items():
            ours = simulated.get(command, {}).get(name)
            if ours and not any(_differences(flag, ours)):
                continue
            if ours and flag.takes_value:  # keep what help does not show
                flag = replace(
                    flag, choices=flag.choices or ours.choices, repeatable=ours.repeatable
                )
            commands_by_flag.setdefault(replace(flag, commands=()), []).append(command)
    return Additions(
        tuple(replace(flag, commands=tuple(it)) for flag, it in commands_by_flag.items()),
        tuple(it for it in real if it not in simulated),
    )
