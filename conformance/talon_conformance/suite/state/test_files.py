"""State and settings files that are damaged, very large or saved by an unusual editor."""

import json

from talon_conformance.suite._shared.jobs import CLAIM
from talon_conformance.suite._shared.refusals import refusal_until, restore_settings
from talon_conformance.suite.staging import (
    WITH_FILING,
    assert_launches,
    breaks,
    clause,
    copy_job,
    each,
    finished_job,
    loses_records,
    refusal_of,
    registry_of,
)
from talon_conformance.vocabulary import text_of
from talon_simulator import calls
from talon_simulator.clock import MINUTE

COMMENTED = "# Agreed with Ana.\n{}\n[talon.preference]\nmax_turns = 61  # Cost cap.\n"


DAMAGE = each(
    "damage",
    {
        "cut-short": lambda content: content.rstrip()[:-1],
        "empty": lambda content: b"",
        "zeroed": lambda content: bytes(4096),
        "a-list": lambda content: b"[" + content + b"]",
    },
)


def damaged(talon, damage):
    """One finished job and one running, in a registry that is then damaged."""
    jobs = [finished_job(talon, 8), talon.claim()]
    talon.agent.crash()
    registry = registry_of(talon)
    whole = registry.read_bytes()
    registry.write_bytes(damage(whole))
    talon.boot()
    return jobs, registry, whole


@clause("state.damaged-registry")
@DAMAGE
@loses_records
def test_never_reads_as_idle(talon, damage):
    """An agent with a running job restarts with `jobs.json` damaged in one of several ways."""
    (_, running), _, _ = damaged(talon, damage)
    status = talon.tool("talon_status")
    assert status.status in ("error", "partial") or running.id in text_of(status), (
        f"talon_status is not ok, or lists the running job: {text_of(status)!r}"
    )


@clause("state.damaged-registry")
@DAMAGE
@loses_records
def test_is_not_overwritten(talon, world, damage):
    """A claim is made, and the host polls, while `jobs.json` is damaged."""
    (_, running), _, whole = damaged(talon, damage)
    assert talon.try_claim(9).status != "raised", "the claim gives a result and does not raise"
    world.advance(2 * MINUTE)
    assert damage(whole) in talon.agent.state_files().values(), (
        "a state file still holds the damaged content"
    )
    assert running.wakes == [], "the job that still runs has no wake"


@clause("state.damaged-registry", harm="wrong-answer")
@loses_records
def test_works_again_once_repaired(talon):
    """A `jobs.json` that was cut short is restored while the agent runs."""
    (done, running), registry, whole = damaged(talon, lambda content: content[:-9])
    talon.tool("talon_status")
    registry.write_bytes(whole)
    assert (done.status, running.status) == ("complete", "running"), (
        "the finished job is complete, and the other is running"
    )


def replacing(kind, value):
    return lambda record: {key: value if type(old) is kind else old for key, old in record.items()}


@clause("state.damaged-registry", harm="wrong-answer")
@each(
    "spoil",
    {
        "null": lambda record: None,
        "text": lambda record: "running",
        "empty": lambda record: {},
        "numbers-for-text": replacing(str, 7),
        "lists-for-text": replacing(str, ["x"]),
        "nulls-for-numbers": replacing(int, None),
        "numbers-past-any-pid": replacing(int, 1 << 31),
        "nonsense-text": replacing(str, "\0"),
        "paths-with-nul": lambda record: {
            key: f"{old}\0" if str(old).startswith("/") else old for key, old in record.items()
        },
    },
)
@loses_records
def test_one_bad_record_hides_no_other(talon, spoil):
    """One of three records in `jobs.json` is spoilt, in one of several ways."""
    bad, done, running = talon.claim(6), finished_job(talon, 8), talon.claim()
    talon.agent.crash()
    records = json.loads(registry_of(talon).read_bytes())
    records[bad.id] = spoil(records[bad.id])
    registry_of(talon).write_text(json.dumps(records))
    talon.boot()
    assert (done.status, running.status, talon.claim(9).status) == (
        "complete",
        "running",
        "running",
    ), "the finished job is complete, and the running job and a new one are running"
    running.engine.finish()
    assert running.disposition() == "completed", "the sound job's wake has its disposition"
    assert talon.tool("talon_cancel", job_id=bad.id).status != "raised", (
        "a cancel of the spoilt job gives a result and does not raise"
    )


@clause("state.damaged-registry")
@loses_records
def test_bad_record_spoils_no_later_write(talon, world):
    """One record in `jobs.json` is spoilt, and a claim and a restart follow."""
    bad, done = talon.claim(6), finished_job(talon, 8)
    talon.agent.crash()
    records = json.loads(registry_of(talon).read_bytes())
    registry_of(talon).write_text(json.dumps(records | {bad.id: "mend me"}))
    running = talon.boot().claim()
    talon.boot()
    world.advance(2 * MINUTE)
    assert (done.status, running.status, bad.wakes) == ("complete", "running", []), (
        "the finished job is complete, the new one is running, and the spoilt one has no wake"
    )


@clause("state.damaged-registry")
@loses_records
def test_running_job_with_a_bad_record_is_not_reported_over(talon, world):
    """A running job's record in `jobs.json` is spoilt, polled, and then restored."""
    job = talon.claim()
    talon.agent.crash()
    records = json.loads(registry_of(talon).read_bytes())
    registry_of(talon).write_text(json.dumps(records | {job.id: "mend me"}))
    talon.boot()
    polling = talon.agent.begin(calls.Poll(job.id))
    world.advance_until(lambda: polling.reply, "the poll's answer", within=MINUTE)
    if "value" in polling.reply:  # it may raise instead, and is then asked again
        assert polling.value()["outcome"] == "pending", (
            "the poll of the job with the spoilt record is pending"
        )
    registry_of(talon).write_text(json.dumps(records))
    job.engine.finish()
    talon.boot()
    assert job.disposition() == "completed", (
        "once the record is restored, the job's wake has its disposition"
    )


@clause("state.damaged-pause", harm="leak")
@breaks("pause-holds")  # its clause is a must, and nothing promises that a pause survives damage
@each("content", {"empty": b"", "garbage": b"\xff{"})
def test_damaged_marker_still_pauses(talon, content):
    """Whatever `talon_pause` wrote is damaged while the agent is down."""
    before = talon.agent.state_files()
    talon.tool("talon_pause")
    talon.agent.crash()
    for path in talon.agent.state_files().keys() - before.keys():
        path.write_bytes(content)
    refusal_of(talon.boot(), CLAIM)
    assert talon.tool("talon_resume").status == "ok", "talon_resume is ok despite the damage"
    assert_launches(talon, CLAIM)


@clause("state.many-jobs", harm="lost-work")
def test_ten_thousand_finished_jobs(talon):
    """A job is launched and completes beside 10,000 finished ones."""
    first = finished_job(talon, 8)
    talon.agent.crash()
    copies = copy_job(first, 9_999)
    job = talon.boot().claim()
    job.engine.finish()
    assert job.poll() == "done", "the poll of the completed job is done"
    history = talon.history()
    assert (history["complete"], history.get("reason")) == (True, None), (
        "finished_runs() has `complete` true, and no `reason`"
    )
    assert (
        len({first.id, job.id, *copies} - {run.get("job_id") for run in history.get("runs", [])})
        == 0
    ), "the number of jobs missing from finished_runs() is zero"


SAVED = {
    "bom": lambda text: b"\xef\xbb\xbf" + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom-and-crlf": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "no-last-newline": lambda text: text.rstrip().encode(),
    "plain": str.encode,
}


@clause("state.config-as-saved")
@each("save", SAVED)
def test_reads_like_a_clean_file_and_keeps_its_comments(cold, world, save):
    """A commented settings file is saved in one of several ways, then read and updated."""
    path = world.settings.path
    path.write_bytes(save(COMMENTED.format(path.read_text())))
    assert cold.boot().claim().engine.options.max_turns == 61, (
        "the engine gets the file's max_turns"
    )
    assert cold.tool("talon_set_config", max_iterations=5).status == "ok", "talon_set_config is ok"
    for comment in (b"# Agreed with Ana.", b"# Cost cap."):
        assert comment in path.read_bytes(), "the updated file still has each comment"
    options = cold.claim(8).engine.options
    assert (options.max_turns, options.max_iterations) == (61, 5), (
        "the next engine gets the old max_turns and the new max_iterations"
    )


@clause("state.config-as-saved", harm="wording")
@each(
    "table, key, value",
    {
        "count": ("preference", "max_turns", "many"),
        "negative": ("preference", "max_iterations", -1),
        "switch": ("preference", "self_review", "perhaps"),
        "backend": ("preference", "default_backend", "gemini"),
        "policy-switch": ("policy", "allow_api_billing", "perhaps"),
        "backends": ("policy", "allowed_backends", 7),
        "path": ("runtime", "project_parent", 7),
    },
)
def test_wrong_value_is_named(talon, world, table, key, value):
    """A claim is made while one key of the settings has a value that makes no sense."""
    world.settings.set(table, **{key: value})
    with talon.launching_nothing():
        refused = talon.try_claim()
    assert refused.status == "error", "the claim is refused"
    assert key in refused.error, "the refusal names the key"


@clause("state.config-as-saved")
@each(
    "table, key",
    {
        "preference": ("preference", "max_turn"),
        "policy": ("policy", "dispacher"),
        "table": ("preferences", "max_turns"),
    },
)
def test_unknown_key_is_kept_and_named(talon, world, table, key):
    """The settings have a misspelt key or table, and are then updated."""
    world.settings.set(table, **{key: 9})
    assert talon.tool("talon_set_config", max_iterations=5).status == "ok", "talon_set_config is ok"
    assert world.settings.read()["talon"][table].get(key) == 9, (
        "the file still has the misspelt key's value"
    )
    assert (table if table == "preferences" else key) in text_of(talon.tool("talon_health")), (
        "talon_health names what is misspelt"
    )


@clause("state.config-as-saved", harm="wording")
@each("launch", WITH_FILING)
def test_every_launch_names_the_wrong_value(talon, world, launch):
    """A launch of each kind meets a policy value that makes no sense, which is then removed."""
    repair = restore_settings(talon)
    world.settings.set("policy", allow_background_jobs="never")
    assert "allow_background_jobs" in refusal_until(talon, launch, repair), (
        "the refusal names the key"
    )
