"""`make misshapen`: many trials of a distorted reference. Exits 1 if any blames the kit.

A seed distorts what the reference says: answers, stage outputs, signals, workflow definitions, log
records, requests, command lines, state files and configuration. A distortion drops or replaces part
of a value, perhaps with one that is circular, huge or not JSON, or raises an exception.

A trial is one case, incident, exploration of 30 steps, or run of `doctor`'s checks. It goes wrong
if it ends in `error`, an exception or a hang. It may pass, since it need not judge the distorted
part. Do not score with seed 0 or 1: the kit was fixed against the first, and `make test` runs the
second.
"""

import argparse
import sys

from misshapen.trials import distorted_reference


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=1200)
    parser.add_argument("--stories", type=int, default=60, help="each of replay, explore, doctor")
    parser.add_argument("--messages", action="store_true", help="print what each trial reported")
    options = parser.parse_args()
    with distorted_reference(options.seed) as trials:
        trials.play_stories(options.stories)
        if options.cases:
            trials.run_cases(options.cases)
    sys.stdout.reconfigure(errors="backslashreplace")
    for message in sorted(trials.messages) if options.messages else ():
        print(" ".join(message.split())[:240])
    print("Distortions:", ", ".join(f"{it} {n}" for it, n in trials.distortions.most_common()))
    for (command, status), count in sorted(trials.outcomes.items()):
        print(f"{command}: {count} {status}")
    print(*trials.wrongs, f"{len(trials.wrongs)} blamed the kit or reported a hang", sep="\n")
    sys.exit(bool(trials.wrongs))


if __name__ == "__main__":
    main()
