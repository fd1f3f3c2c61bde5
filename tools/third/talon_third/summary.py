"""Reads the engine's final summary. Anything in doubt is `unknown`."""

import re
from dataclasses import dataclass, field

HEADER = re.compile(r"^={50}\nPROCESSING SUMMARY\n={50}$", re.MULTILINE)
TOTALS = re.compile(r"Total: (\d+) \| Completed: (\d+) \| Blocked: (\d+) \| Failed: (\d+)")
ISSUE = re.compile(r"  #(\d+): (.*)")
PULL_REQUEST = re.compile(r"PR: https://github\.com/([^/\s]+/[^/\s]+)/pull/(\d+)")
WORST_FIRST = ("failed", "blocked", "clarifying", "completed")
QUESTION_LIMIT = 500


@dataclass(frozen=True)
class Summary:
    disposition: str = "unknown"
    question: str = ""
    pr: int | None = None


@dataclass
class Issue:
    number: int
    word: str
    details: list[str] = field(default_factory=list)
    free_text: list[str] = field(default_factory=list)


def read(log: str, repo: str, claimed: int | None) -> Summary:
    _, *summaries = HEADER.split(log.replace("\r\n", "\n"))
    issues = parse(summaries[-1]) if summaries else []
    if not issues or (claimed and any(issue.number != claimed for issue in issues)):
        return Summary()
    worst = min(issues, key=lambda issue: WORST_FIRST.index(issue.word))
    if worst.word == "completed":
        return Summary("completed", pr=pull_request(worst, repo) if claimed else None)
    text = " ".join(line for line in worst.free_text if line)
    if worst.word == "failed" or not text.startswith("Blocked: "):
        return Summary(worst.word)
    return Summary(worst.word, text.removeprefix("Blocked: ")[:QUESTION_LIMIT])


def parse(text: str) -> list[Issue]:
    """The issues of a whole and consistent summary, or else none."""
    first, *lines = text.removeprefix("\n").split("\n")
    if (totals := TOTALS.fullmatch(first)) is None:
        return []
    issues: list[Issue] = []
    for line in filter(str.strip, lines):
        if match := ISSUE.fullmatch(line):
            issues.append(Issue(int(match[1]), match[2]))
        elif not issues:
            return []
        elif issues[-1].free_text or line.startswith(("    Blocked: ", "    Error: ")):
            issues[-1].free_text.append(line.strip())
        elif line.startswith("    "):
            issues[-1].details.append(line.strip())
        else:
            return []
    words = [issue.word for issue in issues]
    counted = [len(words), *map(words.count, ("completed", "blocked", "failed"))]
    sound = counted == list(map(int, totals.groups())) and set(words) <= set(WORST_FIRST)
    return issues if sound else []


def pull_request(issue: Issue, repo: str) -> int | None:
    details = [detail for detail in issue.details if detail.startswith("PR: ")]
    match = PULL_REQUEST.fullmatch(details[0]) if len(details) == 1 else None
    return int(match[2]) if match and match[1].lower() == repo.lower() else None
