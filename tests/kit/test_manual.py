"""The manual is current, and every reference to it or within it leads somewhere."""

import re

import pytest

import generate_docs
from checkout import ROOT
from manual import PAGES, anchors_of

SOURCES = ("conformance", "simulator", "reference", "tools", "bench", "demo")


@pytest.mark.parametrize("name", generate_docs.generated())
def test_generated_page_is_current(name):
    stored = (generate_docs.FOLDER / name).read_text()
    assert stored == generate_docs.generated()[name], "run `make docs`"


def leads_somewhere(link, folder):
    name, _, anchor = link.partition("#")
    path = folder / name
    return path.exists() and (not anchor or anchor in anchors_of(path.read_text()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_section(page):
    links = re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())
    links = [page.name + it if it.startswith("#") else it for it in links]
    assert [it for it in links if not leads_somewhere(it, page.parent)] == []


def test_code_names_only_pages_that_exist():
    code = "".join(it.read_text() for name in SOURCES for it in (ROOT / name).rglob("*.py"))
    named = set(re.findall(r"(?<![\"/])docs/[\w/-]+\.md(?:#[\w-]+)?", code))
    assert named
    assert [it for it in named if not leads_somewhere(it, ROOT)] == []


def test_docs_show_or_link_each_example_that_is_tested():
    text = "".join(page.read_text() for page in PAGES)
    for example in (ROOT / "docs" / "examples").glob("*.*"):
        assert example.read_text() in text or f"/examples/{example.name})" in text, example.name
