"""One live example of everything that a world hands out."""

from talon_conformance.operating import Operator
from talon_conformance.suite.gate import Gate
from talon_conformance.targets.resolve import resolve
from talon_conformance.vocabulary import REPO, Talon

# The scheduler declares what a host is to it. The transport behind that is not offered.
_TRANSPORT = ("hosts", "wires")


def take(world):
    """The stops: what methods return. What attributes hold is found from there."""
    workspace = world.git.provision(REPO)
    talon = Talon(world).boot("autonomous")
    operator = Operator(world).boot()
    gate = Gate(talon)
    job = talon.claim(8)
    repository = world.github.repository(REPO)
    check = gate.head.check("tests")
    gate.head.status("lint")
    target = resolve("reference")
    return {
        "world": world,
        "workspace": workspace,
        "talon": talon,
        "operator": operator,
        "operator_run": operator.accept(),
        "gate": gate,
        "job": job,
        "child": job.engine.spawn_child(holds_identity=False),
        "call": world.agent.start_tool("talon_status"),
        "result": talon.tool("talon_status"),
        "response": operator.get("/catalog"),
        "repository": repository,
        "check": check,
        "issue": repository.open_issue("It sags"),
        "fault": world.github.fail("nowhere", 500, optional=True),
        "process": next(iter(world.scheduler.census().values())),
        "zygote": world.simulator.zygote(world.installation),
        "target": target,
    }


def parts_of(tour):
    """One object of each of the kit's classes, by the shortest way to it."""
    parts, seen, waiting = {}, set(), list(tour.items())
    while waiting:
        way, value = waiting.pop(0)
        if isinstance(value, list | dict) and value:
            waiting.append((f"{way}.[first]", _first(value)))
        elif type(value).__module__.startswith("talon_") and type(value) not in seen:
            seen.add(type(value))
            parts[way] = value
            followed = [name for name in vars(value) if name[0] != "_" and name not in _TRANSPORT]
            waiting += [(f"{way}.{name}", getattr(value, name)) for name in followed]
    return parts


def follow(tour, way):
    stop, *steps = way.split(".")
    value = tour[stop]
    for step in steps:
        value = _first(value) if step == "[first]" else getattr(value, step)
    return value


def _first(collection):
    return next(iter(collection.values() if isinstance(collection, dict) else collection))
