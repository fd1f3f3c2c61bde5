"""`python -m release_history MATRIX.json`: holds a matrix to what each release brought.

- No cell is `error`, and the reference passes every clause.
- A clause fails different cases on two neighbouring releases if, and only if, release_history.toml
  lists a change to that clause in the newer one.
- A clause fails on every release before the last change that mends it. From its last change on, it
  fails exactly the cases that the baseline of the latest release lists.

If a new case breaks a rule, find the release that brought what the case needs, and add its clause
to that release's entry.
"""

import itertools
import sys
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.version import Version

from checkout import baseline_of
from talon_conformance._report.matrix import Matrix
from talon_conformance._run.baseline import Baseline
from talon_conformance._selection import clause_of, parts_of_violation

CHANGES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["change"]
LATEST = "0.3.1"


def releases_that_change(clause, keys=("clauses", "breaks")):
    return [
        Version(change["release"])
        for change in CHANGES
        for key in keys
        if any(fnmatchcase(clause, pattern) for pattern in change.get(key, "").split())
    ]


def _cases_among(ids):
    """A violation comes and goes with the case that it is found in, which has its own row."""
    return {it for it in ids if not parts_of_violation(it)}


def problems(matrix):
    departures = Baseline.read(baseline_of(LATEST)).reasons
    for row in matrix.clauses:
        changes, published = releases_that_change(row.id), {}
        mends = releases_that_change(row.id, keys=["clauses"])
        known = {case for case in _cases_among(departures) if clause_of(case) == row.id}
        for target, cell in zip(matrix.targets, row.cells, strict=True):
            if target.name == "kestrel-feature-talon" and cell.status != "error":
                published[Version(target.version)] = _cases_among(cell.failed)
            elif cell.status != "passed":
                yield f"{row.id} is {cell.status} on {target.name} {target.version}"
        for (older, before), (newer, after) in itertools.pairwise(sorted(published.items())):
            if (before != after) != any(older < release <= newer for release in changes):
                what = "changes without a reason" if before != after else "should change"
                yield f"{row.id} {what} between {older} and {newer}"
        for version, failed in published.items():
            if not failed and any(release > version for release in mends):
                yield f"{row.id} passes on {version}, before its behaviour came"
            elif failed != known and all(release <= version for release in changes):
                yield f"{row.id} on {version} differs from the known departures in {failed ^ known}"


if __name__ == "__main__":
    found = list(problems(Matrix.model_validate_json(Path(sys.argv[1]).read_bytes())))
    print("\n".join(found) or "The matrix fits the releases' history.")
    sys.exit(bool(found))
