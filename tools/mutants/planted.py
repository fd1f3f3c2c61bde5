"""`python -m mutants.planted [FILE...]`: the gate on regressions planted in 0.3.1.

A file lists edits by their place, so that it holds none of the release's code: each puts `text`
where the characters from `start` to `end` were. `clause`, if given, is the one that it should
break, for `mutants.gated`.
"""

import argparse
import sys
import tomllib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from mutants import published

TRIALS = Path(__file__).with_name("trials")


def load(path=None):
    paths = [path] if path else sorted(TRIALS.glob("*.toml"))
    return [it for each in paths for it in tomllib.loads(each.read_text("utf-8"))["regression"]]


def sources_of(regression):
    sources = {}
    for edit in sorted(regression["edits"], key=lambda it: -it["start"]):
        text = sources.get(edit["file"], published.source_of(edit["file"]))
        sources[edit["file"]] = text[: edit["start"]] + edit["text"] + text[edit["end"] :]
    return sources


def try_out(regression):
    cases = []
    for edit in regression["edits"]:
        file, original = edit["file"], published.source_of(edit["file"])
        first, last = (original.count("\n", 0, edit[it]) + 1 for it in ("start", "end"))
        # A constant is set on import, and any case may read it.
        cases += published.reaching(file, range(first, last + 1)) or published.spread_cases()
    if regression.get("kind") in ("concurrency", "durability", "leak"):
        cases.sort(key=lambda case: not case.startswith("luck."))  # only to find it sooner
    return published.notice(sources_of(regression), list(dict.fromkeys(cases)), with_diff=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(TRIALS.glob("*.toml")))
    parser.add_argument("--only", action="append", help="a regression's name")
    options = parser.parse_args()
    published.measure()
    missed = 0
    for path in options.files:
        planted = [it for it in load(path) if it["name"] in (options.only or [it["name"]])]
        caught = strictly = 0
        with ProcessPoolExecutor() as pool:
            for regression, seen in zip(planted, pool.map(try_out, planted), strict=True):
                caught, strictly = caught + bool(seen.gate), strictly + bool(seen.strict_gate)
                word = "caught" if seen.gate else "strict" if seen.strict_gate else "MISSED"
                said = seen.gate or seen.strict_gate or regression["effect"]
                print(f"{word:8}{regression['name']}: {said}", flush=True)
        print(f"{path.stem}: {caught} of {len(planted)} caught, and {strictly} with --strict")
        missed += len(planted) - strictly
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
