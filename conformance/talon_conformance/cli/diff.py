"""`diff`: show every difference in behaviour between two targets."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from talon_conformance import catalogue
from talon_conformance._diff import recorder
from talon_conformance._diff.comparison import Recorded, Side, compare
from talon_conformance._diff.recording import Recording, suite_digest
from talon_conformance._diff.showing import ComparisonView
from talon_conformance._report.outputs import Outputs
from talon_conformance._report.text import say
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import Selection
from talon_conformance.cli import common
from talon_conformance.cli.progress import progress
from talon_conformance.errors import BadInput, unknown
from talon_simulator.installation import HostKind
from talon_simulator.simulator import DEFAULT_WATCHDOG_S

_USUAL = {"host": "simulated", "seed": 0, "contract": catalogue.LATEST_CONTRACT}
_SIDE = "A target, or a file from `run --record`."


def diff(
    old: Annotated[str, typer.Argument(help=_SIDE)],
    new: Annotated[str, typer.Argument(help=_SIDE)],
    profile: common.ProfileOption = None,
    clause: common.ClauseOption = None,
    case: common.CaseOption = None,
    everything: Annotated[
        bool,
        typer.Option(
            "--all",
            help="List every change of wording, and the later differences that each cause "
            "leads to.",
        ),
    ] = False,
    markdown: common.MarkdownOption = None,
    html: common.HtmlOption = None,
    host: Annotated[
        HostKind | None,
        typer.Option(help="The kind of host. By default that of the recording, or simulated."),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(metavar="S", help="The random seed. By default that of the recording, or 0."),
    ] = None,
    contract: Annotated[
        str | None,
        typer.Option(
            metavar="V",
            help="The version of the contract. By default that of the recording, or the latest.",
        ),
    ] = None,
    workers: common.WorkersOption = None,
    watchdog: common.WatchdogOption = DEFAULT_WATCHDOG_S,
) -> None:
    """Show every difference in behaviour between two targets.

    Exits 0 if at most wording differs, and 1 otherwise.
    """
    saved = {name: Recording.read(Path(name)) for name in (old, new) if _is_recording(name)}
    outputs = Outputs({"markdown": markdown, "html": html}, map(Path, saved))
    settings = _settings({"host": host, "seed": seed, "contract": contract}, saved)
    selection = Selection.of(profile, clause, case)
    if saved and selection == Selection():
        selection = next(iter(saved.values())).selection
    all_cases = runner.all_cases()
    selection = selection.resolved(all_cases)
    selected = selection.among(all_cases)
    cases = [it for it in selected if all(it in each.recorded for each in saved.values())]
    if not cases:
        raise BadInput(f"{' and '.join(saved)}: none of the selected cases is recorded")

    with outputs.pending():
        # Both first, so that a mistyped one does not cost the run before it.
        live = {
            name: RunOptions(
                target=common.ready(name, settings["host"]), watchdog_s=watchdog, **settings
            )
            for name in (old, new)
            if name not in saved
        }
        sides = [
            _run(live[name], selection, cases, workers)
            if name in live
            else Side({it: saved[name].recorded[it] for it in cases})
            for name in (old, new)
        ]
        comparison = compare(*sides)
        if not comparison.cases:
            raise BadInput("none of the selected cases applies to both")
        named = [saved[it].target if it in saved else live[it].target.identity for it in (old, new)]
        titles = " → ".join(f"{it.name} {it.version}" for it in named)
        flags = [word for k, v in settings.items() if v != _USUAL[k] for word in (f"--{k}", str(v))]
        showing = ComparisonView(
            comparison,
            heading=f"{titles}, in {comparison.cases} of the suite's cases",
            notes=_notes(saved, len(selected) - len(cases)),
            command=["talon-conformance", "diff", old, new, *flags],
        )
        if markdown:
            outputs.write("markdown", showing.markdown())
        if html:
            outputs.write("html", showing.html())
    showing.show(common.console(), everything=everything)
    raise typer.Exit(int(comparison.differs))


def _is_recording(name: str) -> bool:
    is_target = name.endswith((".whl", ".tar.gz")) or os.access(name, os.X_OK)
    return name.lower().endswith(".json") or (os.path.exists(name) and not is_target)


def _settings(given: dict[str, Any], saved: dict[str, Recording]) -> dict[str, Any]:
    """A recording decides those that are not given."""
    settings = {key: value for key, value in given.items() if value is not None}
    for name, recording in saved.items():
        for key in _USUAL:
            if settings.setdefault(key, getattr(recording, key)) != getattr(recording, key):
                raise BadInput(
                    f"{name} has the {key} {getattr(recording, key)}, not {settings[key]}"
                )
    settings = _USUAL | settings
    if settings["contract"] not in catalogue.CONTRACTS:
        raise unknown("contract", settings["contract"], catalogue.CONTRACTS)
    return settings


def _run(options: RunOptions, selection: Selection, cases: list[str], workers: int | None) -> Side:
    def record(chosen: list[str], **more: Any) -> Recorded:
        count = workers or common.default_workers(len(chosen), options.host)
        return recorder.record(options, chosen, count, **more).recorded

    options.selection = selection
    say(common.console(stderr=True), f"Running {options.target.spec}", "dim")
    with progress(len(cases)) as on_result:
        return Side(record(cases, on_result=on_result), record)


def _notes(saved: dict[str, Recording], left_out: int) -> list[str]:
    notes = [
        f"{name} was recorded by another version of the kit, which may itself be the cause of a "
        "difference. Record it again to be sure."
        for name, recording in saved.items()
        if recording.suite != suite_digest()
    ]
    return notes + [f"Selected cases that a recording lacks: {left_out}."] * bool(left_out)
