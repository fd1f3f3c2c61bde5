"""The numbered steps of docs/deploying/deploy.md, for the tests that follow them."""

import json
import re
import textwrap

from checkout import ROOT

_SECTION = (ROOT / "docs/deploying/deploy.md").read_text().split("## Steps")[1].split("\n## ")[0]
STEPS = {int(n): text for n, text in re.findall(r"(?m)^(\d+)\. (.*\n(?:(?:   .*)?\n)*)", _SECTION)}


def block_in(text, world, engine=None):
    """The step's code, with the world's paths and token."""
    block = textwrap.dedent(re.search(r"(?s)```\w+\n(.*?) *```", text)[1])
    ours = {
        "/etc/kestrel/talon.toml": world.settings.path,
        "/opt/talon/bin/kestrel-talon": engine or world.engine.executable,
        "/srv/projects": world.projects,
        "/srv/kestrel": world.source,
    }
    for theirs, path in ours.items():
        block = block.replace(json.dumps(theirs), json.dumps(str(path)))
    return block.replace("YOUR-TOKEN", world.github.token)
