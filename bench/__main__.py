import argparse
import os
import platform
import sys

from bench import (
    edit_loop,
    exploring,
    feature,
    figures,
    growth,
    kit,
    operator_api,
    own_contract,
    own_tests,
    plain_runs,
    report_page,
    shell,
    triggers,
)

PARTS = {
    "suite": kit.suite,
    "edit-loop": edit_loop.one_case,
    "changed": edit_loop.changed,
    "make-test": kit.make_test,
    "incident": kit.incident,
    "real-host": kit.real_host,
    "explore": exploring.side_by_side,
    "own-tests": own_tests.side_by_side,
    "own-contract": own_contract.first_result,
    "report-page": report_page.first_paint,
    "growth": growth.commands,
    "tool-growth": growth.tools,
    "published": feature.against_published,
    "plain-runs": plain_runs.side_by_side,
    "many-jobs": feature.many_jobs,
    "retention": feature.retention,
    "large-log": feature.large_log,
    "triggers": triggers.floods_and_idleness,
    "operator": operator_api.stored_runs,
    "shell": shell.start_up,
}

parser = argparse.ArgumentParser(prog="python -m bench")
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
chosen = parser.parse_args().parts or PARTS
if strangers := set(chosen) - PARTS.keys():
    parser.error(f"there is no part {min(strangers)}; there are {', '.join(PARTS)}")
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for part in chosen:
    PARTS[part]()
sys.exit(f"Missed: {'; '.join(figures.missed)}" if figures.missed else 0)
