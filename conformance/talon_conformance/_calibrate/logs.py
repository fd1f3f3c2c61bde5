"""Compares real job logs and run locators with what docs/implementing/engine.md describes."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from talon_conformance._calibrate.findings import Findings, files_in, key_name, type_of
from talon_conformance._project import reading
from talon_conformance._report.text import counted
from talon_conformance.errors import BadInput
from talon_simulator.engine.summary import HEADER

_LOG_SUFFIXES = (".log", ".txt", ".out")
_EACH_END_BYTES = 1 << 20
_KILLED_ABOVE = 128
_STATUSES = ("completed", "clarifying", "blocked", "failed")
_TOTALS = re.compile(r"Total: (\d+) \| Completed: (\d+) \| Blocked: (\d+) \| Failed: (\d+)")
_ISSUE = re.compile(r"(?m)^  #\d+: (.*)$")
_PULL = r"https://github\.com/[^/\s]+/[^/\s]+/pull/\d+"
_LOCATOR = "run-locator.json"
_LOCATOR_TYPES = {
    **dict.fromkeys(("schema", "pid", "pgid"), ("a number",)),
    **dict.fromkeys(("worktree_path", "branch", "repo", "created_at"), ("text",)),
    **dict.fromkeys(("base_sha", "base_ref", "base_unknown_reason"), ("text", "null")),
    **dict.fromkeys(("issue_number", "pr_number"), ("a number", "null")),
}


def compare(directory: Path, findings: Findings) -> None:
    files = files_in(directory)
    logs = [it for it in files if it.suffix.lower() in _LOG_SUFFIXES]
    locators = [it for it in files if re.fullmatch(r"(?i).*locator.*\.json", it.name)]
    ended = sum(_compare_log(path, findings) for path in logs)
    for path in locators:
        locator = reading.json_object(path)
        for how in _locator_differences(locator):
            findings.differs(f"a run locator {how}", path.name)
        if isinstance(issue := locator.get("issue_number"), int):
            name = PurePosixPath(str(locator.get("worktree_path"))).name
            findings.weigh("checkout-name", holds=str(issue) not in re.findall(r"\d+", name))
    if not (ended or locators or findings.differences):
        raise BadInput(
            f"{directory} holds no {_LOCATOR}, and no *.log in UTF-8 of a run that reached its end"
        )
    findings.notes.append(
        f"Logs: {ended} of {len(logs)} reach the end of a run; "
        f"{counted(len(locators), 'run locator')}."
    )


def _compare_log(path: Path, findings: Findings) -> bool:
    """Whether it has an ending. A killed run has none, which shows nothing."""
    text = _both_ends(path)
    for named in re.findall(r"(?m)^Run locator: (.*)$", text):
        if not (named.startswith("/") and named.endswith(f"/{_LOCATOR}")):
            findings.differs(f"`Run locator:` gives no absolute path of a {_LOCATOR}", path.name)
    if "PROCESSING SUMMARY" in text.upper():
        _, header, body = text.rpartition(f"\n{HEADER}")
        wrong_header = ["its header is not 50 `=`, PROCESSING SUMMARY and 50 `=`"]
        for how in _summary_differences(body, findings) if header else wrong_header:
            findings.differs(f"a summary: {how}", path.name)
        _weigh_exit_code(path.with_suffix(".exit"), findings)
    elif last := re.search(r"(?m)^Batch complete.*", text):
        is_ours = bool(re.fullmatch(r"Batch complete: \d+/\d+ stories succeeded", last[0]))
        findings.weigh("batch-line", holds=is_ours)
        if not is_ours:
            findings.differs("a batch's last line has another form", path.name)
    elif re.search(r"Issue #\d+ is already claimed", text):
        findings.weigh("claim-label", holds=True)
    else:
        return False
    return True


def _both_ends(path: Path) -> str:
    """The locator's line is near the start, and the summary at the end."""
    try:
        with path.open("rb") as file:
            content = file.read(_EACH_END_BYTES)
            file.seek(max(len(content), os.fstat(file.fileno()).st_size - _EACH_END_BYTES))
            content += file.read(_EACH_END_BYTES)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    return "\n".join(["", *content.decode("utf-8-sig", "replace").splitlines(), ""])


def _summary_differences(body: str, findings: Findings) -> Iterator[str]:
    first, _, rest = body.partition("\n")
    _, *parts = _ISSUE.split(rest)
    issues = list(zip(parts[::2], parts[1::2], strict=True))
    counts = Counter(status for status, _ in issues)
    counted_here = [len(issues), counts["completed"], counts["blocked"], counts["failed"]]
    if not (totals := _TOTALS.fullmatch(first)):
        yield "its line of totals has another form"
    if not issues:
        yield "it has no line of the form `  #N: status`"
    elif counts.keys() - set(_STATUSES):
        yield f"an issue's status is none of {', '.join(_STATUSES)}"
    elif totals and list(totals.groups()) != list(map(str, counted_here)):
        yield "its totals disagree with its issue lines"
    for status, details in issues:
        is_linked = re.search(rf"(?m)^    PR: {_PULL}$", details)
        if status == "completed" and re.search(_PULL, details) and not is_linked:
            yield "its pull request is not on a line `    PR: URL`"
        if status == "clarifying":
            findings.weigh("question-on-issue", holds="\n    Blocked: " not in details)
        if status == "blocked" and "\n    Blocked: " not in details:
            yield "a blocked issue has no line `    Blocked: QUESTION`"


def _weigh_exit_code(record: Path, findings: Findings) -> None:
    found = re.search(r"\d{1,3}", reading.text(record)) if record.exists() else None
    if found and (code := int(found[0])) <= _KILLED_ABOVE:
        findings.weigh("exit-code", holds=code <= 1)
        if code > 1:
            findings.differs(f"a run printed a summary and exited with {code}", record.name)


def _locator_differences(locator: dict[str, Any]) -> Iterator[str]:
    for key, types in _LOCATOR_TYPES.items():
        if key not in locator:
            yield f"lacks {key}"
        elif (found := type_of(locator[key])) not in types:
            yield f"differs: {key} is {found}, not {' or '.join(types)}"
    for key in sorted(locator.keys() - _LOCATOR_TYPES.keys()):
        yield f"has the key {key_name(key)}, and the simulator's does not"
    if type(locator.get("schema")) is int and locator["schema"] != 1:
        yield "has another schema than 1"
