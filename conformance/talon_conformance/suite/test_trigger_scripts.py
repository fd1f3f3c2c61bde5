"""Scripts as people write them: with a `#!` line, with pipelines, and with progress output."""

import os
import shutil

from talon_conformance._triggering import AT_ONCE_S, FIRE, text_in
from talon_conformance.suite.staging import clause, each
from talon_simulator.errors import NotApplicable


@clause("triggers.script-as-written")
@each(
    "first_line, status",
    {
        "option": ("#!/bin/bash -e", "errored"),
        "through-env": ("#!/usr/bin/env -S bash -eu -o pipefail", "errored"),
        "sh": ("#! /bin/sh -e", "errored"),
        "no-option": ("#!/bin/bash", "fired"),
    },
)
def test_options_of_the_first_line(triggers, first_line, status):
    """A script's first command fails, and its last one succeeds."""
    trigger = triggers.create(f"{first_line}\nfalse\necho done\n")
    trigger.wake()
    assert trigger.status == status, "the script ends as it would if it were run as a program"


@clause("triggers.script-as-written")
@each(
    "program, order",
    {
        "grep-and-sed": (
            "sed",
            f"(echo up; sleep 999) | grep up | sed 's/^/{FIRE}/' &",
        ),
        "python": ("python3", f"(sleep 999) | python3 -c 'print(\"{FIRE}up\"); open(0).read()' &"),
        "perl": ("perl", f"(sleep 999) | perl -e 'print \"{FIRE}up\\n\"; <STDIN>' &"),
        "after-a-carriage-return": ("sh", f"printf '50%%\\r100%%\\r{FIRE}up\\n'"),
        "before-a-carriage-return": ("sh", f"printf '{FIRE}up\\r'"),
    },
)
def test_line_that_could_be_held_back(triggers, world, program, order):
    """A script's child prints a firing line and runs on, or the line is among progress output."""
    if not shutil.which(program, path=os.pathsep.join(world.simulator.system_path)):
        raise NotApplicable(f"{program} is not installed")
    trigger = triggers.directed()
    trigger.script.run(order)
    assert text_in(trigger.wake(within=AT_ONCE_S)) == "up", "the wake has the line"
