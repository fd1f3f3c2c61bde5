"""What a whole run leaves behind for `--changed`: the code, and the cases that ran each line."""

import contextlib
import os
import tokenize
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import coverage
from pydantic import BaseModel, ValidationError

from talon_conformance._changes.statements import CannotTell, lines_leading_to_changes
from talon_conformance._extending import folder
from talon_conformance._report.model import CaseResult, Failure, Report
from talon_conformance._run.case_index import kit_stamp
from talon_conformance._run.last_failed import name_of
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import Selection
from talon_conformance.targets._cache import cache_entry
from talon_simulator._measured import AT_IMPORT, UNSEEN


class Snapshot(BaseModel):
    """All that decides how the cases go."""

    setting: dict[str, str]
    """By what to call it when it changes."""
    sources: dict[str, str]
    """By path, from the package's name on."""

    @classmethod
    def of(cls, options: RunOptions) -> "Snapshot":
        code = options.target.code
        assert code is not None
        files = code.rglob("*.py") if code.is_dir() else [code]
        setting = {"the kit": kit_stamp(), "the seed": str(options.seed)}
        setting |= {"the contract": options.contract, "the watchdog": str(options.watchdog_s)}
        if own := folder.loaded():
            setting["the project's folder"] = own.stamp
        sources = {os.path.relpath(path, code.parent): _text_of(path) for path in files}
        return cls(setting=setting | options.target.surroundings, sources=sources)


class Reach(BaseModel):
    snapshot: Snapshot
    labels: list[str]
    """The cases, and the import."""
    lines: dict[str, dict[int, str]]
    """By file and line, the labels that ran it: a bit for each, in hexadecimal."""
    unseen: set[str]
    """The labels under which the target started a Python, whose lines nobody measured."""
    failed: list[CaseResult]
    """With no more than a baseline needs to tell whether it knows the failure."""

    @classmethod
    def of(cls, snapshot: Snapshot, options: RunOptions, report: Report) -> "Reach":
        code, measured = options.target.code, options.coverage
        assert code is not None
        assert measured is not None
        labels: dict[str, int] = {AT_IMPORT: 0}
        masks: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        root, unseen = code.parent.resolve(), set()
        for data in _saved_in(measured):
            for label in data.measured_contexts():  # a process has one
                bit = 1 << labels.setdefault(label, len(labels))
                for file in data.measured_files():
                    by_line = masks[os.path.relpath(file, root)]
                    for line in data.lines(file) or ():
                        by_line[line] |= bit
        for data in _saved_in(measured, UNSEEN):
            unseen |= data.measured_contexts()
        lines = {file: {n: f"{mask:x}" for n, mask in it.items()} for file, it in masks.items()}
        failed = [
            _bare(it)
            for it in report.cases()
            if it.status in ("failed", "error") or it.target_lacks
        ]
        return cls(snapshot=snapshot, labels=[*labels], lines=lines, unseen=unseen, failed=failed)

    @classmethod
    def read(cls, options: RunOptions) -> "Reach":
        """That of a run of the same selection, or else of the whole suite."""
        for selection in (options.selection, Selection()):
            # One that is not valid is another kit's, or was cut short.
            unusable = contextlib.suppress(FileNotFoundError, ValidationError)
            with _file_of(options, selection) as path, unusable:
                return cls.model_validate_json(path.read_bytes())
        raise CannotTell("no whole run has recorded which cases reach each line")

    def write(self, options: RunOptions) -> None:
        with _file_of(options, options.selection) as path:
            path.write_text(self.model_dump_json(), encoding="utf-8")

    def cases_that_see(self, now: Snapshot) -> set[str]:
        """Raises `CannotTell`."""
        then = self.snapshot
        for what, value in now.setting.items():
            if then.setting.get(what) != value:
                raise CannotTell(f"{what} changed")
        if strangers := then.sources.keys() ^ now.sources.keys():
            raise CannotTell(f"{min(strangers)} was added or removed")
        seeing: set[str] = set()
        for file, old in then.sources.items():
            if old != now.sources[file]:
                labels = self._reaching(
                    file, lines_leading_to_changes(old, now.sources[file], file)
                )
                if AT_IMPORT in labels:
                    raise CannotTell(f"code that runs at import changed in {file}")
                seeing |= labels
        return seeing

    def _reaching(self, file: str, lines: set[int]) -> set[str]:
        if not lines:
            return set()
        if not self.lines.get(file):
            raise CannotTell(f"no host imports {file}, so it may be run or read some other way")
        mask = 0
        for line in lines:
            mask |= int(self.lines[file].get(line, "0"), 16)
        return {label for bit, label in enumerate(self.labels) if mask >> bit & 1} | self.unseen


def _saved_in(measured: Path, name: str = ".coverage") -> Iterator[coverage.CoverageData]:
    """What each process saved while it ran under coverage.py."""
    for path in measured.glob(f"{name}.*"):
        if not path.name.endswith("-journal"):
            data = coverage.CoverageData(str(path))
            data.read()
            yield data


def _bare(result: CaseResult) -> CaseResult:
    signature = result.failure.signature if result.failure else None
    failure = Failure(expected="", observed="", signature=signature)
    return CaseResult(
        id=result.id, status=result.status, failure=failure, target_lacks=result.target_lacks
    )


def _text_of(path: Path) -> str:
    try:
        with tokenize.open(path) as file:
            return file.read()
    except (SyntaxError, UnicodeDecodeError) as error:
        raise CannotTell(f"{path.name} does not compile: {error}") from None


def _file_of(options: RunOptions, selection: Selection) -> contextlib.AbstractContextManager[Path]:
    target = options.target
    return cache_entry("reach", name_of(target.spec), options.host, target.sovereign, selection)
