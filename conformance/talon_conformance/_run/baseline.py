"""A baseline: the cases that a target is known to fail, each with the reason."""

from collections.abc import Collection
from pathlib import Path

import tomlkit

from talon_conformance._files import read_toml, refuse_newer_format
from talon_conformance._report.model import Report
from talon_conformance._selection import digest_of
from talon_conformance.errors import BadInput, unknown

_TABLE = "known_failures"
_EMPTY = f"format = 1\n\n[{_TABLE}]\n"


class Baseline:
    def __init__(self, document: tomlkit.TOMLDocument) -> None:
        self._document = document

    @classmethod
    def empty(cls) -> "Baseline":
        return cls(tomlkit.parse(_EMPTY))

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        document = read_toml(path)
        values = document.unwrap()
        try:
            refuse_newer_format(values)
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None
        if strangers := values.keys() - {"format", _TABLE}:
            raise BadInput(f"{path}: {unknown('key', min(strangers), ['format', _TABLE])}")
        if values.get("format") != 1:
            raise BadInput(f"{path}: a baseline starts with `format = 1`")
        entries = document.setdefault(_TABLE, tomlkit.table())
        if not isinstance(entries, dict):
            raise BadInput(f"{path}: {_TABLE} must be a table of case ids and reasons")
        for case_id, reason in entries.items():
            if not isinstance(reason, str) or not reason.strip():
                example = '"clause.id/case_name" = "why it fails"'
                raise BadInput(f"{path}: {case_id!r} needs a reason in text, as in {example}")
        return cls(document)

    @property
    def reasons(self) -> dict[str, str]:
        return dict(self._document.unwrap()[_TABLE])

    def apply(self, report: Report, all_cases: Collection[str]) -> None:
        """Mark the known failures, and note the entries that no longer hold."""
        reasons = self.reasons
        for case in report.cases():
            if case.status == "failed" and case.id in reasons:
                case.status, case.known_because = "known-failure", reasons[case.id]
        report.stale_baseline = self._stale(report, all_cases)
        report.baseline_digest = digest_of(reasons) if reasons else ""

    def update(self, report: Report, all_cases: Collection[str]) -> None:
        """Drop what is stale and add what is new. Reasons and comments stay as they are."""
        entries = self._document.setdefault(_TABLE, tomlkit.table())
        for case_id in self._stale(report, all_cases):
            del entries[case_id]
        for case in report.cases():
            if case.status == "failed" and case.id not in entries:
                entries[case.id] = f"Not yet traced: {case.message}"

    def write(self, path: Path) -> None:
        # Renamed into place, so that a full disk cannot cost the reasons already written.
        path = path.resolve()
        staged = path.with_name(f".{path.name}.new")
        staged.write_text(tomlkit.dumps(self._document), encoding="utf-8")
        staged.replace(path)

    def _stale(self, report: Report, all_cases: Collection[str]) -> dict[str, str]:
        passed = {case.id for case in report.cases() if case.status == "passed"}
        return {
            case_id: "now passes" if case_id in passed else "names no case"
            for case_id in sorted(self.reasons)
            if case_id in passed or case_id not in all_cases
        }
