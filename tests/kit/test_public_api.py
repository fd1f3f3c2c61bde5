"""What a user may import is said in the code, and shown on one page."""

import ast
import importlib
import re

import pytest

from api_page import RECORDS, page
from compatibility import python_api
from public_api import members_of, public_modules
from support import copy_of_the_reference
from talon_conformance import _files
from talon_conformance.operating import Operator
from talon_conformance.targets.resolve import in_place
from talon_conformance.vocabulary import REPO, Talon
from talon_simulator.events import Booted

MODULES = list(public_modules())


def test_every_public_module_lists_names_that_it_has():
    for module in MODULES:
        assert module.exported is not None, f"{module.name} needs an __all__, or an underscore"
        assert set(module.exported) <= vars(importlib.import_module(module.name)).keys()


def test_everything_on_the_page_is_documented():
    bare = []
    for module in MODULES:
        for entry in module.entries():
            bare += [] if entry.doc else [f"{module.name}.{entry.name}"]
            if isinstance(entry.node, ast.ClassDef) and module.name not in RECORDS:
                bare += [f"{entry.name}.{it.name}" for it in members_of(entry.node) if not it.doc]
    assert bare == []


@pytest.mark.parametrize("name", ["add_agent", "start_tool", "locked_files", "upgrade"])
def test_page_has_what_users_need(name):
    assert f"- `{name}(" in page()


@pytest.mark.parametrize("name", ["scheduler", "fork_host", "zygote", "copy_agent_template"])
def test_page_leaves_out_plumbing(name):
    assert f"- `{name}" not in page()


def test_page_gives_the_type_of_every_attribute_and_parameter():
    assert re.findall(r"(?m)^- `(\w+)`:", page()) == [], "annotate these"
    assert "- `add_agent(name: str, *, beside: Agent | None = None) -> Agent`" in page()


def test_links_within_the_page_lead_to_headings():
    headings = {it.lower().replace(".", "") for it in re.findall(r"^#+ `(.+)`$", page(), re.M)}
    assert set(re.findall(r"\]\(#(\w+)\)", page())) <= headings


def test_suite_never_reaches_for_the_scheduler():
    for path in _files.SUITE.parent.rglob("*.py"):
        nodes = ast.walk(ast.parse(path.read_text()))
        assert "scheduler" not in {it.attr for it in nodes if isinstance(it, ast.Attribute)}, path


@pytest.fixture
def earlier_build(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    return in_place(copy_of_the_reference(tmp_path))


def test_agent_upgrades_by_name_and_keeps_its_job(world, earlier_build, talon_installation):
    world.git.provision(REPO)
    talon = Talon(world).boot(installation=earlier_build)
    job = talon.claim()

    talon.upgrade("reference")

    assert talon.agent.installation == talon_installation != earlier_build
    assert (len(world.trace.of(Booted)), job.status) == (2, "running")


def test_console_upgrades_by_name_and_keeps_its_run(world, earlier_build, talon_installation):
    world.git.provision(REPO)
    world.console.installation = earlier_build
    operator = Operator(world).boot()
    run = operator.launch()

    operator.upgrade("reference")

    assert operator.console.installation == talon_installation != earlier_build
    assert operator.listed() == [run.id]


def test_page_can_be_recorded_for_the_compatibility_test():
    names = python_api.names_on(page())
    assert [name for name, shown in names if python_api.problems_with(name, shown)] == []
