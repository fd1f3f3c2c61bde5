"""A scenario can hold a call, cancel it, cut the power under it, or leave it no descriptors."""

import pytest

from support import copy_of_the_reference, edit
from talon_conformance._explore.player import play
from talon_conformance._scenario import file
from talon_conformance._scenario.replay import replay
from talon_conformance._scenario.steps.again import Again
from talon_conformance.errors import BadInput
from talon_conformance.targets.resolve import in_place
from talon_simulator.events import Called, FaultFired, Returned
from talon_simulator.simulator import Simulator

HEAD = 'format = 2\ntitle = "t"\nclauses = ["job.status"]\nfaults_must_fire = true\n'
CLAIMED = '{do="claim", issue=7}'
RUNNING = '{expect="job", issue=7, status="running"}'


@pytest.fixture
def story(tmp_path):
    def write(steps):
        (path := tmp_path / "story.toml").write_text(f'{HEAD}step = [{{do="boot"}}, {steps}]\n')
        return file.read(path)

    return write


@pytest.mark.parametrize("meanwhile", ["claim", "status", "pause", "cancel"])
def test_another_call_overtakes_a_held_one(story, world, meanwhile):
    held = f'{{do="cancel", issue=7, fault="hold", meanwhile="{meanwhile}"}}'
    assert replay(story(f'{CLAIMED}, {held}, {{do="recover"}}'), world) == []
    (hold,) = world.trace.of(FaultFired)
    events = list(world.trace)
    first = next(it for it in events[events.index(hold) :] if isinstance(it, Called | Returned))
    assert (type(first), first.method) == (Called, f"talon_{meanwhile}")


@pytest.mark.parametrize("at", [1, 3, 6])
def test_claim_that_a_pause_overtakes_may_still_launch(story, world, at):
    held = f'{{do="claim", issue=7, fault="hold", at={at}, meanwhile="pause"}}'
    assert replay(story(held), world) == []


@pytest.mark.parametrize(
    "fault", ['"hold"', '"hold", meanwhile="stop"', '"no_descriptors"', '"power_cut"']
)
def test_claim_that_is_cut_short_works_at_the_second_try(story, world, fault):
    assert (
        replay(story(f'{{do="claim", issue=7, fault={fault}}}, {CLAIMED}, {RUNNING}'), world) == []
    )
    assert len(world.trace.of(FaultFired)) >= 1
    assert len(world.engine.runs) == 1


@pytest.mark.parametrize("syncs", [True, False])
def test_power_cut_after_the_answer_finds_a_missing_sync(story, tmp_path, syncs):
    feature = copy_of_the_reference(tmp_path)
    if not syncs:
        edit(
            feature / "talon_reference/files.py", "        os.fsync(directory)\n", "        pass\n"
        )
    steps = '{do="claim", issue=7, fault="power_cut", at=999}, {do="status"}'
    with Simulator() as simulator, simulator.world(in_place(feature)) as world:
        broken = [it.invariant for it in replay(story(steps), world)]
    assert broken == ([] if syncs else ["no-job-is-lost"])


def test_every_host_comes_back_after_a_power_cut(story, world):
    hosts = '{do="add-agent", name="Gull"}, {do="boot", agent="Gull"}, {do="boot-console"}'
    steps = '{do="pause", fault="power_cut"}, {do="status", agent="Gull"}'
    assert replay(story(f"{hosts}, {steps}"), world) == []
    assert world.console.running


def test_meanwhile_needs_a_hold(story):
    with pytest.raises(BadInput, match=r"`meanwhile` has no effect"):
        story('{do="pause", fault="crash", meanwhile="resume"}')


@pytest.mark.parametrize("leaks", [True, False])
def test_explore_has_a_step_that_shows_a_leak(tmp_path, leaks):
    feature = copy_of_the_reference(tmp_path)
    if leaks:
        opening = "    directory = os.open(path, os.O_RDONLY)\n"
        edit(feature / "talon_reference/files.py", opening, opening * 2)
    with Simulator() as simulator, simulator.world(in_place(feature)) as world:
        harvest = play([Again(of="cancel", issue=7, fault="hold", at=2)], 9, world, bool)
    assert Again.weight
    assert list(harvest.findings) == [("luck.no-leak", "")] * leaks


@pytest.mark.parametrize("how", ["linked-projects", "relative-storage"])
def test_jobs_go_on_when_their_paths_get_other_names(story, world, how):
    varied = f'{{do="vary-paths", how="{how}"}}, {RUNNING}, {{do="finish", issue=7}}'
    later = '{expect="wake", issue=7, disposition="completed"}, {do="claim", issue=8}'
    assert replay(story(f'{CLAIMED}, {varied}, {later}, {{do="recover"}}'), world) == []
    assert len(world.engine.runs) == 2
    is_linked = "Zoë's" in world.settings.read()["talon"]["runtime"]["project_parent"]
    assert is_linked != (world.agent.setup.storage == "relative")


@pytest.mark.parametrize("leaks", [True, False])
def test_repeated_steps_show_a_leak(story, tmp_path, leaks):
    feature = copy_of_the_reference(tmp_path)
    if leaks:
        opening = "    directory = os.open(path, os.O_RDONLY)\n"
        edit(feature / "talon_reference/files.py", opening, opening * 2)
    rounds = '{do="repeat", times=6, step=[{do="pause"}, {do="resume"}]}'
    steps = f'{rounds}, {{do="count-resources"}}, {rounds}, {{expect="no-leak"}}'
    with Simulator() as simulator, simulator.world(in_place(feature)) as world:
        found = [it.observed for it in replay(story(steps), world)]
    assert ["more descriptors" in it for it in found] == [True] * leaks
