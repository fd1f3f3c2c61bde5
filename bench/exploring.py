"""What `explore` finds on 0.3.1 beside the released kit, in the same time."""

import json

from bench.figures import figure, memory_of_children
from bench.kits import NOW, RELEASE, WORKERS, Kit, released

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


def _search(kit: Kit, seed: int) -> tuple[int, set[str]]:
    program = _SEARCH.format(seed=seed, seconds=_SECONDS, workers=WORKERS)
    steps, clauses = json.loads(kit.python("-c", program)[1])
    figure(f"seed {seed}, {kit.name}, {steps} steps in {_SECONDS} s", len(set(clauses)), "clauses")
    return steps, set(clauses)


def side_by_side() -> None:
    steps_then = steps_now = 0
    for seed in _SEEDS:
        steps, then = _search(released(), seed)
        steps_then += steps
        with memory_of_children() as memory:
            steps, now = _search(NOW, seed)
        steps_now += steps
        figure(f"seed {seed}, clauses over {RELEASE}'s", len(now) / len(then), "times", at_least=1)
    figure(f"steps a second, over {RELEASE}", steps_now / steps_then, "times", at_least=2.5)
    figure("exploring, memory late over early", memory.growth, "times", at_most=1.1)
