"""The files that a command writes. They are claimed before the work and filled after it."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from talon_conformance import _files
from talon_conformance._report import junit, pages
from talon_conformance._report.bugs import bugs_of
from talon_conformance._report.model import Report
from talon_conformance.errors import BadInput


class Outputs:
    def __init__(
        self, paths: Mapping[str, Path | None], inputs: Iterable[Path | None] = ()
    ) -> None:
        """`paths` by format. None of them may be one of the `inputs`."""
        self.paths = {form: path for form, path in paths.items() if path}
        taken = [path for path in inputs if path]
        for path in self.paths.values():
            _files.check_writable(path)
            if any(is_same_file(path, other) for other in taken):
                raise BadInput(f"cannot write {path}: the command already uses that file")
            taken.append(path)

    @contextlib.contextmanager
    def pending(self) -> Iterator[None]:
        """Unless the block ends well the files are empty, so none can pass for its result."""
        self._empty()
        try:
            yield
        except BaseException:
            self._empty()
            raise

    def write(self, form: str, content: str) -> None:
        with contextlib.suppress(BrokenPipeError):  # its reader has seen enough
            self.paths[form].write_text(content, encoding="utf-8")

    def write_report(self, report: Report) -> None:
        renderers = {
            "json": lambda: _with_bugs(report).model_dump_json(indent=1) + "\n",
            "junit": lambda: junit.render(report),
            "markdown": lambda: pages.render("report.md", report=report),
            "html": lambda: pages.render("report.html", report=report),
        }
        for form in filter(renderers.__contains__, self.paths):
            self.write(form, renderers[form]())

    def _empty(self) -> None:
        for path in self.paths.values():
            empty(path)


def _with_bugs(report: Report) -> Report:
    return report.model_copy(update={"bugs": bugs_of(report)})


def empty(path: Path) -> None:
    # /dev/stdout may lead to a log that the shell appends to.
    if path.is_file() and not _is_standard_stream(path):
        path.write_bytes(b"")


def _is_standard_stream(path: Path) -> bool:
    return any(is_same_file(path, Path(name)) for name in ("/dev/stdout", "/dev/stderr"))


def is_same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)
