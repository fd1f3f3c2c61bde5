"""The failure in the README is what the terminal prints."""

import re
import shlex

import pytest

from checkout import ROOT

pytestmark = pytest.mark.releases


def test_failure_is_shown_as_it_is_printed(cli):
    pattern = r"(?s)```console\n\$ talon-conformance (.*?)\n(.*?)```"
    command, shown = re.search(pattern, (ROOT / "README.md").read_text()).groups()
    said = cli(*shlex.split(command), exits=1)
    assert [part for part in shown.split("...\n") if part not in said] == []
