"""A crash, or a full disk, at each point of a trigger's life in turn."""

import pytest

from talon_conformance._triggering import LONGEST_BACKOFF_S, SETTLED_S, STUBBORN, Script, text_in
from talon_conformance.suite.staging import clause
from talon_simulator.errors import TargetFault

FAULTS = pytest.mark.parametrize("fault", ["crash", "disk_full"])
MAX_POINTS = 200


def points(talon, fault):
    """Yields each point with a way to run an action into the fault there, until none is left.

    That gives the action's own value. Afterwards an agent is running, and has had time to recover.
    """
    world, fired_at = talon.world, []
    for point in range(1, MAX_POINTS):

        def attempt(action, point=point):
            with talon.agent.armed(fault, at=point) as fired:
                value = action()
                world.advance(SETTLED_S, until=lambda: not talon.agent.running)
            fired_at.extend([point] * fired())
            if not talon.agent.running:
                talon.boot()
            world.advance(SETTLED_S if fault == "crash" else LONGEST_BACKOFF_S, stride=30)
            return value

        yield point, attempt
        if point not in fired_at:
            assert point > 1, "the operation takes at least one step that stores something"
            return
    raise TargetFault(f"an operation of under {MAX_POINTS} steps", "it went on", code="endless")


def answer_to(triggers, attempt, verb, **arguments):
    """The result of a call that meets the fault, or None if the agent died first."""
    agent = triggers.talon.agent
    call = attempt(lambda: triggers.begin(verb, **arguments))
    return agent.result(call) if call.reply else None


@clause("triggers.honest-launch")
@FAULTS
def test_creation(triggers, fault):
    """The creation of a persistent trigger meets a crash or a full disk at each step in turn."""
    for point, attempt in points(triggers.talon, fault):
        script = Script(triggers.world)
        wanted = {"name": "watch", "language": "bash", "script": script.text, "persistent": True}
        answer = answer_to(triggers, attempt, "create", **wanted)
        running = triggers.running()
        assert (point, len(running)) == (point, int(script.alive)), (
            f"after a fault at point {point}, a trigger is running just if its script is"
        )
        if answer:
            assert (point, script.alive) == (point, answer.status == "ok"), (
                f"at point {point}, the script runs just if the answer was ok"
            )
        for trigger_id in running:
            triggers.call("cancel", trigger_id=trigger_id)
        assert (point, script.processes) == (point, set()), "what runs can be cancelled"


@clause("triggers.delivery")
@FAULTS
@pytest.mark.parametrize("persistent", [False, True], ids=["ordinary", "persistent"])
def test_burst(triggers, fault, persistent):
    """The delivery of three lines meets a crash or a full disk at each step in turn."""
    for point, attempt in points(triggers.talon, fault):
        trigger = triggers.directed(persistent=persistent)
        attempt(lambda: trigger.script.fire("line-a", "line-b", "line-c"))  # noqa: B023
        assert 3 in trigger.lines_told, f"after a fault at point {point}, each line is told once"
        texts = [text_in(wake) for wake in trigger.wakes]
        assert max("".join(texts).count(f"line-{it}") for it in "abc") <= 1, (
            f"after a fault at point {point}, no line is sent twice"
        )
        trigger.call("delete")


@clause("triggers.durable")
@FAULTS
def test_ending(triggers, talon, fault):
    """The end of a persistent trigger meets a crash or a full disk at each step in turn."""
    for point, attempt in points(talon, fault):
        trigger, earlier = triggers.directed(persistent=True), len(triggers.wakes)
        attempt(lambda: trigger.script.run("sleep 9d & exit 4"))  # noqa: B023
        assert (point, trigger.status, trigger.script.processes) == (point, "errored", set()), (
            f"after a fault at point {point}, the trigger is errored and its child gone"
        )
        assert triggers.wakes[earlier:], f"after a fault at point {point}, the session is told"
        assert trigger.statuses_told in ([], ["errored"]), "no ending is sent twice"


@clause("triggers.durable")
@FAULTS
@pytest.mark.parametrize("order", [":", STUBBORN], ids=["obeys", "ignores-signals"])
def test_cancel(triggers, talon, fault, order):
    """A cancel meets a crash or a full disk at each of its steps in turn."""
    for point, attempt in points(talon, fault):
        trigger = triggers.directed(persistent=True)
        trigger.script.run(order)
        answer = answer_to(triggers, attempt, "cancel", trigger_id=trigger.id)
        if answer and answer.status == "ok":
            assert (point, trigger.status) == (point, "cancelled"), "an ok cancel holds"
        assert (point, trigger.status == "running") == (point, bool(trigger.script.processes)), (
            f"after a fault at point {point}, it is running just if a process of it is"
        )
        trigger.call("cancel")
        ended = trigger.status
        talon.boot()
        assert (point, trigger.status, trigger.script.processes) == (point, ended, set()), (
            f"at point {point}, a retry stops it, and its status is the same after a restart"
        )


@clause("triggers.delete")
@FAULTS
def test_deletion(triggers, talon, fault):
    """A deletion meets a crash or a full disk at each step in turn, and is tried again."""
    for point, attempt in points(talon, fault):
        trigger = triggers.directed(persistent=True)
        answer = answer_to(triggers, attempt, "delete", trigger_id=trigger.id)
        if trigger.id in triggers.listed():
            assert not (answer and answer.status == "ok"), "an ok deletion holds"
            trigger.call("delete")
        left = [path.name for path in talon.agent.state_files() if trigger.id in str(path)]
        assert (point, trigger.script.processes, left) == (point, set(), []), (
            f"after a fault at point {point}, no process and no file of the trigger is left"
        )
