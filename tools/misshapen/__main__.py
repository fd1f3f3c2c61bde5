"""`make misshapen`: many trials of a distorted reference. Exits 1 if any blames the kit."""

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
