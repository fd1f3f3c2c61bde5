"""Fills fixtures/examples.json, which the clause `luck.generated` plays.

The gate reads that file and never runs Hypothesis, whose draws change with its version. A case's
id is for ever, so this only adds examples, until there are as many as `WANTED` says.
"""

import dataclasses
import hashlib
import json
import random

from hypothesis import HealthCheck, given, settings

from checkout import ROOT
from talon_conformance import strategies

PATH = ROOT / "fixtures" / "examples.json"
WANTED = {"ci_states": 24, "summaries": 12, "settings": 12}
_LONGEST_JSON = 1500


def drawn(strategy):
    found = {}

    @settings(max_examples=300, database=None, suppress_health_check=list(HealthCheck))
    @given(strategy)
    def keep(example):
        if len(text := json.dumps(fields := dataclasses.asdict(example))) <= _LONGEST_JSON:
            found[hashlib.sha256(text.encode()).hexdigest()[:6]] = fields

    keep()
    return random.sample(list(found.items()), len(found))


def main():
    stored = json.loads(PATH.read_text()) if PATH.exists() else {}
    blocks = []
    for kind, count in WANTED.items():
        examples = stored.get(kind, {})
        new = [it for it in drawn(getattr(strategies, kind)()) if it[0] not in examples]
        examples |= new[: max(0, count - len(examples))]
        rows = ",\n".join(f'  "{name}": {json.dumps(it)}' for name, it in examples.items())
        blocks.append(f' "{kind}": {{\n{rows}\n }}')
    PATH.write_text("{\n" + ",\n".join(blocks) + "\n}\n")


if __name__ == "__main__":
    main()
