"""Tiny projects on this machine, to install as targets."""

import subprocess

ENTRY = '[project.entry-points."kestrel_sovereign.features"]\nTalonCoordinatorFeature = "top:it"\n'


def project(parent, name, declares=""):
    (package := parent / f"the {name}" / name).mkdir(parents=True)
    (package / "__init__.py").write_text("")
    (package / "word.py").write_text("print('old')\n")
    declared = f'[project]\nname = "talon-test-{name}"\nversion = "1"\n{declares}\n'
    (package.parent / "pyproject.toml").write_text(declared + ENTRY * (name == "top"))
    return package.parent


def by_url(name, url):
    return f'dependencies = ["talon-test-{name} @ {url}"]'


def said_by(target, module):
    words = [target.installation.python, "-Bc", f"import {module}"]
    return subprocess.run(words, capture_output=True, text=True).stdout.strip()
