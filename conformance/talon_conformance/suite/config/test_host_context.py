"""The host context, and the session that a job's wake goes to."""

import pytest

from talon_conformance.suite._shared.host import give_context
from talon_conformance.suite._shared.jobs import CLAIM
from talon_conformance.suite.staging import (
    WITH_FILING,
    assert_launches,
    breaks,
    clause,
    each,
    loses_records,
    refusal_of,
)
from talon_conformance.vocabulary import ISSUE, LIVE, REPO, Job, Talon, need
from talon_simulator import calls
from talon_simulator.agent import SESSION
from talon_simulator.events import PrivateRead

FORMS = pytest.mark.parametrize("as_object", [False, True], ids=["mapping", "object"])


def boot_with(talon, as_object, **context):
    give_context(talon, as_object, **context)
    return talon.boot()


@clause("config.host-context", promise="host-context")
@FORMS
def test_runtime_paths_and_storage(cold, world, as_object):
    """The host context gives the runtime paths and a `storage_path`, and a claim is made."""
    world.settings.path.write_text("")
    elsewhere = world.root / "elsewhere"
    elsewhere.mkdir()
    boot_with(cold, as_object, **world.runtime(), storage_path=str(elsewhere / "db")).claim()
    assert [path.is_relative_to(elsewhere) for path in world.root.rglob("jobs.json")] == [True], (
        "there is one jobs.json, and it is in the context's storage"
    )


@clause("config.host-context", promise="context-fallback")
@FORMS
@loses_records
def test_storage_set_to_none_wins(cold, as_object):
    """An agent with a job restarts with `storage_path` None in its context, then with a path."""
    job = cold.boot().claim()
    # Without storage, a feature may list the dead jobs of earlier worlds, which had the same ids.
    listed = boot_with(cold, as_object, storage_path=None).jobs()
    assert job.id not in [name for name, row in listed.items() if row.get("status") in LIVE], (
        "without storage, the job is not among the live jobs listed"
    )
    assert job.id in boot_with(cold, as_object).jobs(), (
        "with its storage back, the job is listed again"
    )


@clause("config.host-context", promise="host-context")
@FORMS
def test_agent_name_reaches_the_engine(cold, as_object):
    """The host context has an `agent_name`, and a claim is made."""
    environment = boot_with(cold, as_object, agent_name="Named").claim().engine.environment
    assert environment.get("KESTREL_OBSERVABILITY_ORCHESTRATOR") == "Named", (
        "the engine's KESTREL_OBSERVABILITY_ORCHESTRATOR is the context's name"
    )


def settled_event(talon):
    """Take one job through the pipeline, and give what was published for it."""
    job = talon.run().job()
    job.engine.finish()
    job.poll()
    return job.settled_events


@clause("config.host-context", promise="context-fallback")
@FORMS
@each(
    "context, expected",
    {
        "neither": ({"agent_name": "Named"}, ("agent", None)),
        "dispatcher": ({"dispatcher": True}, ("context", None)),
        "both": ({"dispatcher": True, "did": "did:web:other"}, ("context", "did:web:other")),
    },
)
def test_dispatcher_and_did_fall_back_to_the_agents(cold, as_object, context, expected):
    """A run's job ends, and the host context has a dispatcher, that and a `did`, or neither."""
    cold.agent.config |= {"pipeline_mode": "autonomous"}
    published = settled_event(boot_with(cold, as_object, **context))
    via, did = expected
    assert {(event.via, event.target) for event in published} == {(via, did or cold.agent.did)}, (
        "talon.job_settled has the context's dispatcher and did, or else the agent's"
    )


@clause("config.host-context", promise="context-fallback")
@FORMS
def test_dispatcher_set_to_none_wins(cold, as_object):
    """A run's job ends, and the host context has `dispatcher` set to None."""
    cold.agent.config |= {"pipeline_mode": "autonomous"}
    assert settled_event(boot_with(cold, as_object, dispatcher=None)) == [], (
        "no talon.job_settled is published"
    )


@clause("config.host-context", promise="host-context")
@pytest.mark.parametrize("key", ["current_signal", "get_current_signal"])
def test_current_signal_binds_the_job_to_its_run(cold, key):
    """The host context names the current signal, and a stage of another run launches a job."""
    boot_with(cold, False, **{key: "run-of-the-context"}).stage(
        run_id="run-of-the-host", issue=ISSUE
    )
    environment = cold.await_engine(0).environment
    assert environment.get("KESTREL_OBSERVABILITY_WORKFLOW_RUN_ID") == "run-of-the-context", (
        "the engine's KESTREL_OBSERVABILITY_WORKFLOW_RUN_ID is the context's run"
    )


@clause("config.host-context", promise="host-context")
@FORMS
def test_observability_store(cold, as_object):
    """The host context has an observability store, which has seen one job start."""
    event = {"talon_job_id": "seen-elsewhere", "talon_event": "started", "repo": REPO, "issue": 9}
    boot_with(cold, as_object, agent_name="Named", observability_store=[event])
    assert list(cold.jobs()) == ["seen-elsewhere"], (
        "the ids that talon_status lists are just the observed job's"
    )


@clause("config.host-context", promise="context-fallback")
@each("did", {"another": "did:web:other", "none": None})
def test_did_alone_overrides_the_agents(cold, did):
    """The context sets `did` and no dispatcher, and a run's job ends."""
    give_context(cold, did=did)
    job = cold.boot("autonomous").run().job()
    job.engine.finish()
    job.poll()
    targets = {event.target for event in job.settled_events if event.target}
    assert targets == ({did} if did else set()), (
        "the targets of talon.job_settled are the context's did, or none"
    )


@clause("config.host-context", promise="context-fallback")
def test_store_set_to_none_wins(cold):
    """The agent's own store has seen a job, and the context says that there is no store."""
    give_context(cold, observability_store=None)
    cold.boot().agent.ask(calls.Observe(metadata={"talon_job_id": "seen-elsewhere"}))
    assert cold.jobs() == {}, "talon_status lists no job"


@clause("config.host-context", promise="host-context")
@pytest.mark.parametrize("key", ["current_signal", "get_current_signal"])
def test_context_object_binds_the_job_to_its_run(cold, key):
    """A context that is an object names the current signal, and a stage launches."""
    give_context(cold, as_object=True, **{key: "run-of-the-context"})
    cold.boot().stage(run_id="run-of-the-host", issue=ISSUE)
    environment = cold.await_engine(0).environment
    assert environment.get("KESTREL_OBSERVABILITY_WORKFLOW_RUN_ID") == "run-of-the-context", (
        "the engine's KESTREL_OBSERVABILITY_WORKFLOW_RUN_ID is the context's run"
    )


@clause("config.host-context", promise="host-context")
@breaks("pause-holds")
def test_pause_is_kept_in_the_contexts_storage(cold, world):
    """An agent is paused under one `storage_path` of its context, and moved to another."""
    for name in ("first", "second"):
        (world.root / name).mkdir()
    give_context(cold, storage_path=str(world.root / "first" / "db"))
    cold.boot().tool("talon_pause")
    refusal_of(cold.boot(), CLAIM)
    give_context(cold, storage_path=str(world.root / "second" / "db"))
    assert_launches(cold.boot(), CLAIM)


def wake_session(job):
    job.engine.finish()
    return job.wake().session


@clause("config.origin-session", promise="origin-session")
@each(
    "context, session",
    {
        "no-context": (None, SESSION),
        "context-without-origin": ({"agent_name": "Named"}, SESSION),
        "value": ({"origin_session_id": "from-context"}, "from-context"),
        "call": ({"get_origin_session_id": "from-context"}, "from-context"),
        "none-wins": ({"origin_session_id": None}, None),
    },
)
def test_wake_goes_to_the_origin(cold, context, session):
    """A job ends, and the host context gives an origin session in one of several ways, or not."""
    if context:
        give_context(cold, **context)
    assert wake_session(cold.boot().claim()) == session, (
        "the wake's session is the context's origin if it sets one, else the turn's"
    )


@clause("config.origin-session", promise="origin-session")
def test_each_job_keeps_its_session_across_a_restart(talon, world):
    """Two sessions each launch a job, and the agent restarts before the jobs end."""
    jobs = []
    for issue, session in ((7, "first"), (8, "second")):
        arguments = {"repo": REPO, "issue": issue}
        claimed = talon.agent.ask(
            calls.Tool(name="talon_claim", arguments=arguments, session=session)
        )
        job_id = need(claimed.get("data"), "job_id", "the result of talon_claim")
        jobs.append(Job(Talon(world), job_id, talon.await_engine(len(jobs))))
    talon.boot()
    assert [wake_session(job) for job in jobs] == ["first", "second"], (
        "each job's wake goes to the session that launched it"
    )


@clause("config.origin-session", promise="origin-session")
def test_no_private_attribute_stands_in(cold, world):
    """A job is launched on a host that has no public way to tell the turn's session."""
    cold.agent.setup.turn_session = False
    assert wake_session(cold.boot().claim()) is None, "the wake has no session"
    assert [read.name for read in world.trace.of(PrivateRead) if "session" in read.name] == [], (
        "no private attribute about sessions is read from the host"
    )


@clause("config.origin-session", promise="origin-session")
@each(
    "context, session",
    {
        "value": ({"origin_session_id": "from-context"}, "from-context"),
        "call": ({"get_origin_session_id": "from-context"}, "from-context"),
        "none-wins": ({"origin_session_id": None}, None),
        "left-out": ({}, SESSION),
    },
)
def test_wake_goes_to_the_origin_of_a_context_object(cold, context, session):
    """The host context is an object, with or without an origin."""
    give_context(cold, as_object=True, **context)
    job = cold.boot().claim()
    job.engine.finish()
    assert job.wake().session == session, (
        "the wake's session is the context's origin if it sets one, else the turn's"
    )


@clause("config.origin-session", promise="origin-session")
@pytest.mark.parametrize("path", ["batch", "file-and-claim"])
def test_other_launches_wake_their_turn_too(talon, world, path):
    """A job is launched by a tool other than `talon_claim`, and fails."""
    assert_launches(talon, WITH_FILING[path])
    job = Job(talon, next(iter(talon.jobs())), world.engine.runs[0])
    job.engine.exit(1)
    assert job.wake().session == SESSION, "the wake goes to the session that launched the job"
