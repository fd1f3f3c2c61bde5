"""`make docs`: the pages that come from code."""

import functools
import inspect
import json
from typing import Literal, get_args, get_origin

import api_page
import commands_page
import interface_examples
from checkout import ROOT, baseline_of, release
from sample_reports import report_with
from talon_conformance import catalogue
from talon_conformance._invariants import checker, ci
from talon_conformance._report import summary
from talon_conformance._report.bugs import bugs_of
from talon_conformance._report.model import CaseResult, Failure, Report
from talon_conformance._run import runner, verdict
from talon_conformance._run.baseline_file import BaselineFile
from talon_conformance._scenario.schema import schema as scenario_schema
from talon_conformance._scenario.steps import VERBS, ci_states
from talon_conformance._selection import clause_of, parts_of_violation

FOLDER = ROOT / "docs" / "generated"
NOTE = "<!-- Written by `make docs`. -->\n"


marks = functools.cache(runner.marks_of_all_cases)


@functools.cache
def generated():
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schema |= Report.model_json_schema(mode="serialization")
    return {
        "api.md": NOTE + api_page.page(),
        "commands.md": NOTE + commands_page.page(),
        "clauses.md": NOTE + _clauses(),
        "promises.md": NOTE + _promises(),
        "verbs.md": NOTE + _verbs(),
        "scenario.schema.json": json.dumps(scenario_schema(), indent=1) + "\n",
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
        "# Clauses\n\nEach clause is one requirement of the contract. "
        "[Terms](../using/terms.md) explains its words, and `talon-conformance clauses ID` lists "
        "a clause's cases.\n\n"
        "- **Level.** A failed `must` clause makes a run exit 1, since its cases rest on published "
        "[promises](promises.md). A failed `should` clause does so if it is unsafe or a "
        "regression, and otherwise only with `--strict`.\n"
        "- **Harm.** [What its failure costs a user](../using/run.md#bugs-and-harm). A case may "
        "name another. The harms are model-labelled.\n"
        "- **Since.** The first version of the contract that has the clause. `--contract` leaves "
        "out later ones.\n"
        "- **†.** The text after this mark is a promise of the host, not of the feature. Only "
        "`--host sovereign` confirms it.\n"
    )
    for profile in catalogue.PROFILES:
        chosen = [it for it in catalogue.CLAUSES.values() if it.profile == profile]
        rows = [[f"`{it.id}`", it.level, it.harm, it.since, it.requirement] for it in chosen]
        text += f"\n## {profile}\n\n"
        if profile in catalogue.EXTENSIONS:
            text += (
                f"[An extension](../deploying/{profile}.md). It is `not-applicable` to a target "
                "that offers none of its tools. A target that offers any of them must meet all "
                "these clauses.\n\n"
            )
        text += _table(["Clause", "Level", "Harm", "Since", "Requirement"], rows)
    return text


def _promises():
    text = (
        "# Promises\n\nEach case of a `must` [clause](clauses.md) rests on something that "
        f"`{release('0.3.1')}` says of itself, in its README or in a tool's description. These are "
        "those promises, in our words, with the clauses whose cases test them. A failure shows its "
        "promise.\n"
    )
    sources = {}
    for promise in catalogue.PROMISES.values():
        clauses = sorted({it.clause.id for it in marks().values() if it.promise == promise.id})
        row = [f"`{promise.id}`", promise.text, ", ".join(f"`{it}`" for it in clauses)]
        sources.setdefault(promise.source, []).append(row)
    for source, rows in sources.items():
        text += f"\n## {source}\n\n{_table(['Id', 'Promise', 'Clauses'], rows)}"
    opinions = {}
    for case_id, it in sorted(marks().items()):
        if it.opinion and it.clause.level == "must":
            opinions.setdefault(case_id.partition("[")[0], []).append(case_id)
    rows = [
        [f"`{name if len(cases) > 1 else cases[0]}`", marks()[cases[0]].opinion]
        for name, cases in opinions.items()
    ]
    return (
        f"{text}\n## Opinions\n\nThese cases of `must` clauses ask for more than was promised. "
        "They fail a run only under `--strict`, or as a regression from a baseline.\n\n"
        f"{_table(['Case', 'Why it is an opinion'], rows)}"
    )


def _known_failure(case_id, entry):
    """As a run without the baseline would judge it, but with the baseline's name for it."""
    clause, it = catalogue.find(clause_of(case_id)), marks().get(case_id)
    failure = Failure(expected="", observed="", signature=entry.signature)
    return CaseResult(
        id=case_id,
        status="failed",
        harm=verdict.harm_of(it.harm if it else clause.harm, failure),
        guess=it and it.guess,
        opinion=it and it.opinion,
        known_because=entry.reason,
        message=entry.reason,
    )


def _findings():
    path = baseline_of("0.3.1")
    known = {it: _known_failure(it, entry) for it, entry in BaselineFile.read(path).entries.items()}
    cases = list(known.values())
    for case in cases:
        if parts := parts_of_violation(case.id):
            case.harm = verdict.harm_of_violation(parts[0])
            if parts[1] in known:
                verdict.limit_to_its_case(case, known[parts[1]])
    report, shown = report_with(cases), path.relative_to(ROOT)
    bugs = bugs_of(report)
    text = (
        f"# Findings in 0.3.1\n\n`{release('0.3.1')}` has {len(bugs)} known bugs: "
        f"{summary.harms_of(bugs)}. They fail {len(cases)} cases of {len(report.clauses)} "
        f"[clauses](clauses.md). Each is named in [its baseline](../../{shown}), and is ranked "
        "here by [harm](../using/run.md#bugs-and-harm). The causes come from running the release; "
        "they and the harms are model-labelled. To see a bug, put its id in place of `ID`:"
        "\n\n```sh\n"
        f"talon-conformance run --target {release('0.3.1')} --baseline {shown} --bug ID\n```\n"
    )
    for title, section in summary.sections_of(report).items():
        rows = [[it.harm, f"`{it.id}`", it.title, summary.extent_of(it)] for it in section]
        text += f"\n## {title}\n\n{_table(['Harm', 'Id', 'Bug', 'Extent'], rows)}"
    return text


def _summary(thing):
    return " ".join(inspect.getdoc(thing).split())


def _key(name, field):
    kinds = (field.annotation, *get_args(field.annotation))
    words = [word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)]
    shown = f"**`{name}`**" if field.is_required() else f"`{name}`"
    default = None if field.is_required() else field.get_default(call_default_factory=True)
    if default and name not in ("agent", "repo"):
        shown = f"`{name} = {json.dumps(default)}`"
    words = ["a CI state"] if words == list(get_args(ci_states.CiState)) else words
    return f"{shown} ({', '.join(words)})" if words else shown


def _verbs():
    text = (
        "# Verbs and invariants\n\nThese are the steps that a "
        "[scenario file](../using/scenarios.md) can have. Keys in bold are required.\n"
        "\n- `agent` is `Kite` and `repo` is `acme/kite`, unless you name one that you added.\n"
        "- The verbs that direct an engine, such as `finish`, act on the engines of their `agent`, "
        "`repo` and `issue`, or on every engine if you leave those out.\n"
        "- Every `expect` step takes a `clause` to count against, in place of the file's first. "
        "`mentions` is a text that must be there, and `lacks` one that must not.\n"
        '- `fault = "crash"` kills the agent during a tool call, and then restarts it. `at` says '
        "when: with `at = 2`, at the second write, lock, launch or signal that the call makes. "
        '`fault = "disk_full"` makes a write fail, and its `at` counts only writes.\n'
        '- `fault = "power_cut"` kills every process at such a point, or after the answer if the '
        "call has no such point, and loses what the call wrote and did not sync. "
        '`fault = "no_descriptors"` makes the `at`-th open fail, and each later one of that call.\n'
        '- `fault = "hold"` delays the call for a second at the `at`-th point where another could '
        "overtake it. `meanwhile` says what happens then: by default the host gives up on the "
        "call, and any other value is a verb to play on the same issue.\n"
        "- The `trigger` verbs need the extension [triggers](../deploying/triggers.md).\n"
        "- A step may find nothing to act on, and a fault may never be reached. Neither is a "
        "violation, but either can mean that the scenario "
        "[cannot be staged](../using/scenarios.md#three-outcomes).\n"
    )
    for kind, verbs in VERBS.items():
        rows = [
            [
                f"`{verb}`",
                ", ".join(_key(*it) for it in model.model_fields.items() if it[0] != "clause"),
                _summary(model),
            ]
            for verb, model in sorted(verbs.items())
        ]
        text += f"\n## `{kind}`\n\n{_table(['Verb', 'Keys', 'Meaning'], rows)}"
    states = [[f"`{name}`", ci.STATES[name].description] for name in get_args(ci_states.CiState)]
    text += f"\n## CI states\n\n{_table(['State', 'CI is'], states)}"
    rows = [[f"`{it.name}`", f"`{it.clause}`", _summary(it)] for it in checker.INVARIANTS]
    return (
        f"{text}\n## Invariants\n\nAn invariant is a rule for every trace. It is checked after "
        "each case, each step of a scenario, and each of your own tests that uses `world`. "
        "A violation is reported under the clause in this table, unless the "
        "events point to a more specific one, such as `ci.rulesets` for a false green."
        f"\n\n{_table(['Invariant', 'Clause', 'Rule'], rows)}"
    )


if __name__ == "__main__":
    for name, content in generated().items():
        (FOLDER / name).write_text(content, encoding="utf-8")
    interface_examples.rewrite_pages()
