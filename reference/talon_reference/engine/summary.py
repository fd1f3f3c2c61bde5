"""Reads the engine's final processing summary. Anything short of a whole one is `unknown`."""

import re
from dataclasses import dataclass, field

from talon_reference.text import one_line

WINDOW_BYTES = 1 << 20
"""How much of a log's end can hold the summary: four times the longest issue that it may quote."""

_WORST_FIRST = ("failed", "blocked", "clarifying", "completed")
_HEADER = re.compile(r"^={50}\nPROCESSING SUMMARY\n={50}\n", re.MULTILINE)
_TOTALS = re.compile(
    r"Total: (\d{1,9}) \| Completed: (\d{1,9}) \| Blocked: (\d{1,9}) \| Failed: (\d{1,9})"
)
_ISSUE = re.compile(rf"  #([1-9]\d{{0,17}}): ({'|'.join(_WORST_FIRST)})")
_FREE_TEXT = re.compile(r"^    (Blocked|Error): (.*)", re.MULTILINE)
_PULL = re.compile(r"    PR: https://github\.com/([\w-]+/[\w.-]+)/pull/([1-9]\d{0,17})")
_PART_OF_A_SUMMARY = re.compile(r"^(?:={50}$|PROCESSING SUMMARY|Total: \d|  #\d+: )", re.MULTILINE)
_FREE_TEXT_LIMIT, _NOISE_LIMIT = 500, 64 << 10
_BATCH_END = re.compile(r"Batch complete: (\d{1,9})/([1-9]\d{0,8}) stories succeeded")


@dataclass(frozen=True)
class Summary:
    disposition: str = "unknown"
    question: str = ""
    pull: int | None = None
    """The pull request that a completed claim names in its own repository."""
    error: str = ""
    """Why the engine says that it failed."""
    pull_elsewhere: tuple[str, int] | None = None
    """One that it names in another repository, which may be its own under a new name."""


@dataclass
class _Entry:
    number: int
    status: str
    details: list[str] = field(default_factory=list)
    free_text_kind: str | None = None
    free_text: list[str] = field(default_factory=list)
    is_followed: bool = False


def read_summary(log_end: str, repo: str | None, issue: int | None) -> Summary:
    """`issue` is that of a claim, whose summary may speak of no other."""
    _, *summaries = _HEADER.split(log_end)
    last = _parse(summaries[-1], repo, issue) if summaries else Summary()
    if last.disposition == "completed":
        # A question or an error may quote anything, a summary included.
        with_free_text = [each for each in summaries[:-1] if _FREE_TEXT.search(each)]
        if with_free_text:
            quoting = _parse(with_free_text[0], repo, issue)
            return Summary() if quoting.disposition == "completed" else quoting
    return last


def has_noise_after_it(log_end: str) -> bool:
    """Whether a summary that can be read is followed by other output."""
    entries = _entries(_HEADER.split(log_end)[-1].partition("\n")[2])
    return bool(entries and entries[-1].is_followed)


def free_text_behind(line: str, log_end: str) -> str:
    """The lines that a `Summary` gives as this one line. They are not masked."""
    for summary in reversed(_HEADER.split(log_end)[1:]):
        for entry in _entries(summary.partition("\n")[2]) or ():
            if one_line(" ".join(entry.free_text), _FREE_TEXT_LIMIT) == line:
                return "\n".join(entry.free_text)
    return ""


def read_batch(log_end: str, repo: str | None) -> Summary:
    """A batch may end with a line of its own in place of a summary."""
    if counts := _BATCH_END.fullmatch(log_end.rstrip().rpartition("\n")[2]):
        return Summary("completed" if counts[1] == counts[2] else "failed")
    return read_summary(log_end, repo, None)


def _parse(summary: str, repo: str | None, issue: int | None) -> Summary:
    totals, _, body = summary.partition("\n")
    counts, entries = _TOTALS.fullmatch(totals), _entries(body)
    if not (counts and entries):
        return Summary()
    statuses = [entry.status for entry in entries]
    found = [len(entries), *map(statuses.count, ("completed", "blocked", "failed"))]
    if found != [int(count) for count in counts.groups()]:
        return Summary()
    if issue is not None and any(entry.number != issue for entry in entries):
        return Summary()
    worst = min(entries, key=lambda entry: _WORST_FIRST.index(entry.status))
    said = one_line(" ".join(worst.free_text), _FREE_TEXT_LIMIT)
    if worst.status in ("blocked", "clarifying") and worst.free_text_kind == "Blocked":
        return Summary(worst.status, question=said)
    if worst.status == "failed":
        return Summary(worst.status, error=said)
    pull = _pull(worst) if issue is not None and statuses == ["completed"] else None
    if pull and pull[0].lower() == (repo or "").lower():
        return Summary(worst.status, pull=pull[1])
    return Summary(worst.status, pull_elsewhere=pull)


def _entries(body: str) -> list[_Entry] | None:
    entries: list[_Entry] = []
    lines = filter(None, body.split("\n"))
    for line in lines:
        if issue := _ISSUE.fullmatch(line):
            entries.append(_Entry(int(issue[1]), issue[2]))
        elif not entries:
            return None
        elif entries[-1].free_text_kind:
            entries[-1].free_text.append(line)
        elif opening := _FREE_TEXT.fullmatch(line):
            entries[-1].free_text_kind, entries[-1].free_text = opening[1], [opening[2]]
        elif line.startswith("    "):
            entries[-1].details.append(line)
        else:
            entries[-1].is_followed = True
            return entries if _is_shutdown_noise("\n".join([line, *lines])) else None
    return entries


def _is_shutdown_noise(text: str) -> bool:
    """Warnings and tracebacks may follow a summary. More of a summary, or of the run, may not."""
    return len(text) <= _NOISE_LIMIT and not _PART_OF_A_SUMMARY.search(text)


def _pull(entry: _Entry) -> tuple[str, int] | None:
    named = [line for line in entry.details if line.startswith("    PR: ")]
    url = _PULL.fullmatch(named[0]) if len(named) == 1 else None
    return (url[1], int(url[2])) if url else None
