"""`diff` on copies of the reference that differ in one known way, and `run --coverage`."""

import json
import os
import re

import coverage
import pytest

from mutants import written
from mutants.judge import PACKAGE, edited_copy
from support import HOSTILE
from talon_conformance._diff import recorder
from talon_conformance._diff.cases import differences
from talon_conformance._diff.comparison import Side, compare
from talon_conformance._diff.recording import Call, CaseRecording, Seen
from talon_conformance._diff.showing import ComparisonView
from talon_conformance._run.options import RunOptions

CLAIM = "job.status/state_and_log[exit-1-next-agent]"
CANCEL = "cancel.escalation/sigterm_ignored_is_killed[engine-launcher]"
PUSH = "preserved.push-on-failure/branch_is_pushed_and_that_is_recorded[exit-1]"
CI = "checks.failed/bad_conclusion_fails[failure]"
OPERATOR = "operator.lifecycle/artifacts_outlive_a_restart"
CONTRIBUTED = "package.contributions/wait_provider"
FILING = "dispatch.file-and-claim/answer_has_the_issues_url_and_the_jobs_id"
TRIGGER = "triggers.cap/no_place_in_the_lane"
CASES = [CLAIM, CANCEL, PUSH, CI, OPERATOR, CONTRIBUTED, FILING]


def with_edit(file, old, new):
    source = (PACKAGE / file).read_text()
    assert old in source
    return {file: source.replace(old, new)}


@pytest.fixture(scope="module")
def unedited():
    with edited_copy({}) as target:
        return recorder.record(RunOptions(target=target), CASES).recorded


def compared(unedited, sources):
    with edited_copy(sources) as target:
        edited = recorder.record(RunOptions(target=target), CASES).recorded
    return compare(Side(unedited), Side(edited))


def test_other_ids_are_no_difference(unedited):
    draws = with_edit("feature.py", 'stop a boot."""', 'stop a boot."""\n        uuid.uuid4()')
    found = compared(unedited, {"feature.py": draws["feature.py"] + "import uuid\n"})
    assert (found.behaviour, found.wording, found.unsteady, found.verdicts) == ([], [], [], {})


AUDIT = """self.talon.host.feature("SecurityFeature").permission_store.log_decision"""
EDITS = {
    "stage-output": ("pipeline/stages.py", '"armed": True', '"armed": 1', "output.armed true → 1"),
    "source": ("pipeline/sources.py", "(10, 60)", "(10, 6)", "rate_limit.per_hour 60 → 6"),
    "routing": ("wait_provider.py", "origin_trust=", "dedupe_key='k', origin_trust=", "dedupe_key"),
    "audit-row": (
        "tools/filing.py",
        "repo = repo_name(repo)",
        f"repo = repo_name(repo); await {AUDIT}('talon', 'file', 'outcome', 'filed')",
        "audit row file",
    ),
    "key": ("tools/jobs.py", '"observed_at":', '"mood": "calm", "observed_at":', "added data.mood"),
    "environment": ("jobs/wrapper.py", "env=", "env={'KITE': '1'} | ", "added environment.KITE"),
    "mode": ("files.py", "0o700", "0o755", '"drwx------" → "drwxr-xr-x"'),
    "spec": ("pipeline/spec.py", 'deterministic": False', 'deterministic": True', "ic false → t"),
}


@pytest.mark.parametrize(("file", "old", "new", "said"), EDITS.values(), ids=EDITS)
def test_one_change_is_one_line(unedited, file, old, new, said):
    (cause,) = compared(unedited, with_edit(file, old, new)).behaviour
    assert said in cause.line


def test_leak_shows_as_a_count():
    (leak,) = (it for it in written.load() if "leaves a descriptor open" in it.bug)
    sides, cases = [], ["luck.no-leak/polls_of_a_running_job[own]"]
    for sources in ({}, leak.sources()):
        with edited_copy(sources) as target:
            sides.append(Side(recorder.record(RunOptions(target=target), cases).recorded))
    lines = [cause.line for cause in compare(*sides).behaviour]
    assert any(re.search(r"descriptors \d+ → \d+", line) for line in lines), lines


def test_value_that_differs_in_every_run_is_not_compared(unedited):
    noisy = '"inode": __import__("os").stat(__import__("os").getcwd()).st_ino, "observed_at":'
    with edited_copy(with_edit("tools/jobs.py", '"observed_at":', noisy)) as target:

        def record(chosen):
            return recorder.record(RunOptions(target=target), chosen).recorded

        found = compare(Side(record([CLAIM])), Side(record([CLAIM]), record))
    assert not found.differs


def case_of(*seen, left=(), calls=("a tool",), status="passed", pids=(), quoted=()):
    return CaseRecording(
        status=status,
        calls=[Call(name, 0) for name in calls],
        seen=list(seen),
        left=list(left),
        ended_at=100,
        pids=list(pids),
        quoted=list(quoted),
    )


def answer(step=1, at=0, tool="tool", **value):
    return Seen("answer", tool, {"status": "ok"} | value, step, at)


@pytest.mark.parametrize(
    ("old", "new", "is_wording"),
    [
        ("The job <job 1> has ended.", "Job <job 1> is over, after 2 tries.", True),
        ("The job <job 1> has ended.", "The job <job 2> has ended.", False),
        ("The job <job 1> has ended.", "The job None has ended.", False),
        ("It waits for 10 hours.", "It waits for 1 hours.", False),
        ("checks_failed: it is red", "checks_timeout: it is late", False),
        ("It was refused.", "It was refused for <token>.", False),
        ("It was refused for <token>, <token>.", "It was refused for <token>, hidden.", False),
        (f"Is ghs_{'a1B2' * 9} the right one?", "Is [REDACTED] the right one?", False),
        ("Is the key 7fKq2Zp9Lw4Xv8Rt right?", "Is the key right?", False),
        ("It was refused.", "", False),
        ("Metres or feet?", "Metres or", False),
        ("running", "live", False),
    ],
)
def test_wording_is_told_from_meaning(old, new, is_wording):
    sides = (case_of(answer(text_=it), quoted=["Metres or feet?"]) for it in (old, new))
    assert [it.is_wording for it in differences(*sides)] == [is_wording]


@pytest.mark.parametrize("kind", ["fine-grained", "no-prefix"])
def test_token_that_no_longer_reaches_the_wake_is_behaviour(kind):
    def side(sources):
        with edited_copy(sources) as target:
            case = f"trust.secrets/token_that_the_run_printed[wake-{kind}]"
            return Side(recorder.record(RunOptions(target=target), [case]).recorded)

    leaks = (PACKAGE / "masking.py").read_text() + "\n_spans = lambda text, held: []\n"
    found = compare(side({"masking.py": leaks}), side({}))
    assert (found.wording, bool(found.behaviour)) == ([], True)


def test_token_in_a_quiet_log_record_is_behaviour():
    def logs(*texts):
        return case_of(*(Seen("log record", "INFO", {"message": it}, 1, 0) for it in texts))

    old, new = logs(), logs("It starts a job now.", "It starts a job with <token>.")
    ((line, _),) = lines(old, new)
    assert "<token>" in line


@pytest.mark.parametrize(("new", "count"), [("ps -p 77", 0), ("ps -p 78", 1)])
def test_each_runs_own_pids_are_alike(new, count):
    old = case_of(answer(command="ps -p 403"), pids=[403])
    assert len(differences(old, case_of(answer(command=new), pids=[77]))) == count


def lines(old, new):
    found = compare(Side({"a.b/c": old}), Side({"a.b/c": new}))
    return [(it.line, len(it.consequences)) for it in found.behaviour]


@pytest.mark.parametrize(("reruns", "differs"), [("bbba", False), ("bbbb", True)])
def test_race_that_repeats_itself_for_a_while_is_no_difference(reruns, differs):
    def side(winners):
        runs = ({"a.b/c": case_of(answer(winner=it))} for it in winners)
        return Side(next(runs), lambda cases: next(runs))

    found = compare(side("aaaaa"), side(f"b{reruns}"))
    assert (found.differs, bool(found.unsteady)) == (differs, not differs)


@pytest.mark.parametrize("rerun", ["abc", "cab"])
def test_order_that_varies_by_itself_is_no_difference(rerun):
    def run(order):
        return {"a.b/c": case_of(*(answer(tool=it) for it in order))}

    found = compare(Side(run("abc")), Side(run("acb"), lambda cases: run(rerun)))
    assert (found.differs, len(found.unsteady)) == (False, 1)


def test_pids_of_a_triggers_script_are_no_difference():
    with edited_copy({}) as target:
        options = RunOptions(target=target)
        old, new = (recorder.record(options, [TRIGGER]).recorded[TRIGGER] for _ in range(2))
    assert (old.status, differences(old, new)) == ("passed", [])


def test_what_follows_a_refusal_is_folded_into_it():
    launch = Seen("launch", "kestrel-talon claim", {}, 1, 0)
    refused = case_of(answer(status="error", error="Not the dispatcher."))
    assert lines(case_of(answer(), launch), refused) == [
        ("answer of tool: ok → error: Not the dispatcher.", 1)
    ]


def test_refusals_that_quote_other_values_are_one_line():
    errors = ["Policy names 'Gull' alone.", 'Policy names "Big Kite" alone.', "Policy is absent."]
    old = {error: case_of(answer()) for error in errors}
    new = {error: case_of(answer(status="error", error=error)) for error in errors}
    assert [len(it.found) for it in compare(Side(old), Side(new)).behaviour] == [2, 1]


def test_later_signal_is_one_line_although_every_later_time_moves():
    def cancelled(at):
        ended = answer(at=at, completed_at=f"2035-01-01T00:00:{at:02}+00:00")
        return case_of(Seen("signal", "SIGKILL", {}, 1, at), ended)

    assert lines(cancelled(2), cancelled(30)) == [
        ("signal SIGKILL: comes later, at 30 s instead of 2 s", 0)
    ]


def test_case_that_stops_early_shows_only_its_cause():
    whole = case_of(answer(count=1), answer(step=2), calls=["a tool"] * 2)
    assert lines(whole, case_of(answer(count=2), status="failed")) == [
        ("answer of tool: count 1 → 2", 0)
    ]


def test_targets_text_stays_text_in_markdown():
    found = compare(Side({"a.b/c": case_of(answer())}), Side({"a.b/c": case_of(answer(x=HOSTILE))}))
    page = ComparisonView(found, HOSTILE, [], ["diff"]).markdown()
    assert "\\<script\\>" in page
    assert [it for it in ("<script>", "\x1b", "[x](", " `c`") if it in page] == []


@pytest.fixture
def recording(cli, tmp_path):
    cli("run", "--case", CLAIM, "--seed", 3, "--record", "old.json")
    return tmp_path / "old.json"


def test_recording_decides_the_cases_and_the_seed(cli, recording):
    assert "in 1 of the suite's cases\nNo difference." in cli("diff", recording, "reference")
    assert "has the seed 3, not 4" in cli("diff", recording, "reference", "--seed", 4, exits=2)
    assert "none of the selected" in cli("diff", recording, "reference", "--case", CI, exits=2)


def test_exit_code_and_markdown(cli, recording, tmp_path):
    text = recording.read_text()
    (tmp_path / "saved").write_bytes(b"\xef\xbb\xbf" + text.replace(",", ",\r\n", 1).encode())
    cli("diff", recording, "saved")
    said = json.loads(text)["recorded"][CLAIM]["seen"]
    confirmation = next(it[2]["confirmation"] for it in said if it[1] == "talon_claim")
    (tmp_path / "words.json").write_text(text.replace(confirmation, f"Good news. {confirmation}"))
    assert "Only wording differs." in cli("diff", recording, "words.json")
    (tmp_path / "flag.json").write_text(text.replace("--max-turns", "--turns"))
    shown = cli("diff", recording, "flag.json", "--markdown", "pr.md", exits=1)
    assert f"flag.json --seed 3 --all --case '{CLAIM}'" in shown
    assert "added argv.--turns" in (tmp_path / "pr.md").read_text()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "it is empty"),
        ("{", "not valid JSON"),
        ('{"format": 1, "clauses": []}', "it is not a recording"),
        ('{"format": 2, "recorded": {}}', "newer than this kit"),
        ('{"format": 1, "recorded": {}}', "suite: Field required"),
    ],
)
def test_file_that_is_no_recording(cli, tmp_path, content, said):
    (tmp_path / "old.json").write_text(content)
    assert said in cli("diff", "old.json", "reference", exits=2)
    assert (tmp_path / "old.json").read_text() == content


def test_action_compares_with_its_base(cli, tmp_path):
    cli("run", "--case", "fleet.lane-file/no_file_is_no_bound", "--record", "base.json")
    (base := tmp_path / "base.json").write_text(base.read_text().replace("--max-turns", "--turns"))
    inputs = {"INPUT_TARGET": "reference", "INPUT_PROFILES": "fleet", "INPUT_BASE": "base.json"}
    runner = {name: str(tmp_path / name) for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}
    cli("action", env=os.environ | inputs | runner | {"RUNNER_TEMP": str(tmp_path)})
    assert "differs=true\n" in (tmp_path / "GITHUB_OUTPUT").read_text()
    assert "## Behaviour differs" in (tmp_path / "GITHUB_STEP_SUMMARY").read_text()


def test_coverage_names_the_cases_that_reach_a_line(cli, tmp_path):
    crashing = "supervision.crash-in-dispatch/claim[first-job-crash]"
    said = cli(
        "run", "--coverage", "--case", CLAIM, "--case", crashing, "--case", OPERATOR, "-n", 2
    )
    assert "talon_reference/checks/gate.py" in said
    folder = tmp_path / "talon-coverage"
    data = coverage.CoverageData(str(folder / ".coverage"))
    data.read()

    def reaching(file):
        found = data.contexts_by_lineno(str(PACKAGE / file)).values()
        return {label for labels in found for label in labels} - {"(import)"}

    assert reaching("jobs/launch.py") == {CLAIM, crashing, OPERATOR}
    assert (reaching("operator/worker.py"), reaching("checks/gate.py")) == ({OPERATOR}, set())
    totals = json.loads((folder / "coverage.json").read_bytes())["totals"]
    assert 0 < totals["covered_branches"] < totals["num_branches"]
    assert {"coverage.xml", "html", "missed.txt"} <= set(os.listdir(folder))
