"""`make docs`: the pages that come from code."""

import inspect
import json
from typing import Literal, get_args, get_origin

from support import ROOT, baseline_of, release
from talon_conformance import catalogue
from talon_conformance._invariants import ci, invariants
from talon_conformance._report.model import Report
from talon_conformance._run.baseline import Baseline
from talon_conformance._scenario.steps import VERBS
from talon_conformance._selection import clause_of

NOTE = "<!-- Written by `make docs`. -->\n"


def generated():
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schema |= Report.model_json_schema(mode="serialization")
    return {
        "clauses.md": NOTE + _clauses(),
        "verbs.md": NOTE + _verbs(),
        "findings.md": NOTE + _findings(),
        "report.schema.json": json.dumps(schema, indent=1) + "\n",
    }


def _table(heads, rows):
    lines = [heads, ["---"] * len(heads), *rows]
    return "".join(
        f"| {' | '.join(cell.replace('|', chr(92) + '|') for cell in line)} |\n" for line in lines
    )


def _clauses():
    text = (
        "# Clauses\n\n`must` clauses decide the exit code, and `should` clauses too with "
        '`--strict`. "Since" is the first contract that has the clause. What follows a † is the '
        "host's to keep, and only `--host sovereign` confirms it. `talon-conformance clauses ID` "
        "lists a clause's cases.\n"
    )
    for profile in catalogue.PROFILES:
        chosen = [it for it in catalogue.CLAUSES.values() if it.profile == profile]
        rows = [[f"`{it.id}`", it.level, it.since, it.requirement] for it in chosen]
        text += f"\n## {profile}\n\n{_table(['Clause', 'Level', 'Since', 'Requirement'], rows)}"
    return text


def _findings():
    path, found = baseline_of("0.3.1"), {}
    for case_id, reason in Baseline.read(path).reasons.items():
        found.setdefault(clause_of(case_id), {}).setdefault(reason, case_id)
    text = (
        f"# Findings in 0.3.1\n\n`{release('0.3.1')}` fails {len(found)} of the "
        f"{len(catalogue.CLAUSES)} [clauses](clauses.md). The causes come from running it. "
        f"[Its baseline](../{path.relative_to(ROOT)}) lists every case. This "
        "command shows a finding, with the case from the table:\n\n```sh\n"
        f"talon-conformance run --strict --target {release('0.3.1')} --case 'CASE'\n```\n"
    )
    titles = {"must": "Promised by its own README", "should": "Beyond its promises"}
    for level, title in titles.items():
        rows = [
            [f"`{clause}`", reason, f"`{case_id}`"]
            for clause, reasons in found.items()
            for reason, case_id in reasons.items()
            if catalogue.find(clause).level == level
        ]
        text += f"\n## {title} (`{level}`)\n\n{_table(['Clause', 'Finding', 'Case'], rows)}"
    return text


def _summary(thing):
    return " ".join(inspect.getdoc(thing).split())


def _key(name, field):
    kinds = (field.annotation, *get_args(field.annotation))
    words = [word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)]
    shown = f"**`{name}`**" if field.is_required() else f"`{name}`"
    if not field.is_required() and field.default:
        shown = f"`{name} = {json.dumps(field.default)}`"
    words = ["a CI state"] if words == list(ci.STATES) else words
    return f"{shown} ({', '.join(words)})" if words else shown


def _verbs():
    text = (
        "# Verbs and invariants\n\nFor [scenario files](scenarios.md). Keys in bold are required.\n"
    )
    text += (
        "\n- Without an `issue`, `finish`, `kill`, `wedge` and `work` direct every engine.\n"
        "- A `crash` hits the call's `at`-th write, lock, launch or signal, and the agent is then "
        "restarted. `disk_full` hits its `at`-th write.\n"
        "- A step that finds nothing to act on, or a fault that never fires, is no violation, so "
        "that one file plays on any target. The story says when that happens.\n"
    )
    for kind, verbs in VERBS.items():
        rows = [
            [
                f"`{verb}`",
                ", ".join(_key(*it) for it in model.model_fields.items()),
                _summary(model),
            ]
            for verb, model in verbs.items()
        ]
        text += f"\n## `{kind}`\n\n{_table(['Verb', 'Keys', 'Meaning'], rows)}"
    states = [[f"`{name}`", state.account] for name, state in ci.STATES.items()]
    text += f"\n## CI states\n\n{_table(['State', 'CI is'], states)}"
    rows = [[f"`{it.name}`", f"`{it.clause}`", _summary(type(it))] for it in invariants.fresh("")]
    return (
        f"{text}\n## Invariants\n\nThey are checked after every step. A violation counts against a "
        "closer clause where the story shows one, such as `ci.rulesets`."
        f"\n\n{_table(['Invariant', 'Clause', 'Rule'], rows)}"
    )


if __name__ == "__main__":
    for name, content in generated().items():
        (ROOT / "docs" / name).write_text(content, encoding="utf-8")
