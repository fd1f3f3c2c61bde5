"""What `explore` finds on 0.3.1 beside the released kit, in the same time."""

import json

from bench.figures import figure, memory_of_children
from bench.kits import NO_WORSE, NOW, RELEASE, WORKERS, Kit, released

_SECONDS, _SEEDS = 30, range(1, 6)
# Not the command, which would go on to shrink each finding.
_SEARCH = """
import json, sys
from talon_conformance._explore.search import Search
from talon_conformance.targets.resolve import resolve

def tell(harvest):
    print(json.dumps([harvest.verbs.total(), [clause for clause, _ in harvest.findings]]))
    sys.exit()

installation = resolve("kestrel-feature-talon==0.3.1").installation
Search(installation, {seed}, seconds={seconds}, workers={workers}).run(tell)
"""


def _clauses(kit: Kit, seed: int, seconds: float) -> set[str]:
    program = _SEARCH.format(seed=seed, seconds=seconds, workers=WORKERS)
    steps, clauses = json.loads(kit.python("-c", program)[1])
    name = f"seed {seed}, {kit.name}, {steps} steps in {seconds:g} s"
    figure(name, len(set(clauses)), "clauses")
    return set(clauses)


def side_by_side() -> None:
    for seed in _SEEDS:
        before = _clauses(released(), seed, _SECONDS)
        with memory_of_children() as memory:
            now = _clauses(NOW, seed, _SECONDS)
        lost = f" (not {', '.join(sorted(before - now))})" if before - now else ""
        share = len(before & now) / len(before)
        figure(f"seed {seed}, share of {RELEASE}'s clauses{lost}", share, "", at_least=1 / NO_WORSE)
    figure("exploring, memory late over early", memory.growth, "times", at_most=1.1)
