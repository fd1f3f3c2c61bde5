"""The reference's own choices where it lacks proof, which no clause settles."""

import pytest

from talon_conformance.operating import WORKER_BUDGET_S, Operator
from talon_conformance.suite.staging import BRANCH, working_job
from talon_conformance.vocabulary import REPO, Talon, text_of
from talon_simulator.clock import DAY, HOUR

KEY = "Qm7Xp2Lw9Rt4Zk8Vd3Nb6Hc1"


@pytest.fixture
def cold(world):
    world.git.provision(REPO)
    return Talon(world)


def test_operator_may_pass_a_key_of_the_host_by_name(cold, world):
    cold.agent.environment |= {"KESTREL_API_KEY": KEY, "KESTREL_DATA_KEY": KEY[::-1]}
    world.settings.set("policy", pass_variables=["KESTREL_API_KEY"])
    environment = cold.boot().claim().engine.environment
    assert (environment["KESTREL_API_KEY"], "KESTREL_DATA_KEY" in environment) == (KEY, False)


def test_every_part_of_a_result_is_masked(cold):
    cold.agent.environment["SERVICE_TOKEN"] = KEY
    cold.boot()
    for result in (
        cold.verify("pytest", ref=KEY),
        cold.tool("talon_job_log", job_id="x" * 190 + KEY),
    ):
        assert KEY[:10] not in text_of(result)


def test_iterate_run_never_pushes_to_the_default_branch(cold, world):
    clone = world.git.workspace(REPO)
    clone.git("switch", "--detach")
    before, pull = world.git.branches(REPO), world.github.repository(REPO).open_pull("main")
    cold.boot().stage(mode="iterate", pr=pull.number)
    engine = cold.await_engine(0)
    clone.git("branch", "-D", "main")
    engine.begin_work(branch="main").commit()
    engine.exit(1)
    world.advance(HOUR, stride=60)
    assert world.git.branches(REPO) == before


def test_job_stays_unarchived_while_its_checkout_holds_work(cold, world):
    world.settings.set("policy", archive_after_days=1)
    job, checkout = working_job(cold.boot(), branch="spare", path=world.root / "somewhere")
    job.engine.exit(1)
    world.advance(3 * DAY, stride=HOUR)
    assert str(checkout.path) in cold.try_claim().error


def test_secret_that_was_taken_out_is_pushed_by_the_resumed_job(cold, world):
    job, checkout = working_job(cold.boot())
    checkout.commit(".env", world.github.token)
    job.engine.exit(1)
    assert "hold a secret or a credential" in job.wake().payload["unpushed_work"]
    resumed = cold.claim(resume=True)
    checkout.git("reset", "--hard", "HEAD~1")
    resumed.engine.exit(1)
    assert resumed.wake().payload["unpushed_work"] == ""
    assert world.git.branches(REPO)[BRANCH] == checkout.head


def test_queued_run_waits_for_its_person_after_a_restart(cold, world):
    operator = Operator(world).boot()
    first, second = operator.launch(), operator.accept(issue=8)
    world.advance(HOUR, stride=10)
    operator.boot()
    first.engine().finish()
    world.advance(WORKER_BUDGET_S)
    assert len(world.engine.runs) == 1
    assert "next opens this panel" in second.detail["reason"]
    second.reach("running")
