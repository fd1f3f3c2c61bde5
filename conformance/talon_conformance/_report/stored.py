"""Reads a saved report."""

import json
from pathlib import Path

from pydantic import ValidationError

from talon_conformance import _files, catalogue
from talon_conformance._report.model import Report
from talon_conformance.errors import BadInput

MAX_REPORT_BYTES = 256 << 20


def read(path: Path) -> Report:
    text = _files.read_text(path, MAX_REPORT_BYTES)
    try:
        if not text.strip():
            raise BadInput("it is empty; the run that wrote it may have been interrupted")
        values = json.loads(text)
        if not isinstance(values, dict) or "format" not in values:
            raise BadInput("it is not a report, because it has no `format` key")
        _files.refuse_newer_format(values)
        report = Report.model_validate(values)
        for own in report.project_clauses:
            catalogue.CLAUSES.setdefault(own.id, own)
        for clause in report.clauses:
            catalogue.find(clause.id)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise BadInput(f"{path}: {'.'.join(map(str, error['loc']))}: {error['msg']}") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: not valid JSON: {error}") from None
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    return report
