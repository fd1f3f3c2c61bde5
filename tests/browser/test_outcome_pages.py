"""The pages of `diff` and `replay` say in full what they found."""

from playwright.sync_api import expect
from sample_pages import visit

from talon_conformance._diff.cases import Difference
from talon_conformance._diff.causes import causes_of
from talon_conformance._diff.comparison import Comparison
from talon_conformance._diff.showing import ComparisonView
from talon_conformance._report import pages
from talon_conformance._scenario.file import Scenario


def test_opened_difference_has_its_whole_values_and_names_what_it_counts(page, tmp_path):
    turn = Difference("answer", "talon_claim", "outcome", 1, old="ok", new="error", reason="Full.")
    value = {"text": "word " * 60 + "the very end"}
    gone = Difference("file", "<world>/log", "fewer", 1, old=value)
    follower = Difference("launch", "kestrel-talon", "fewer", 2, old=value, follows=turn)
    causes = causes_of({"a.b/c": [turn, follower], "a.b/d": [gone]})
    visit(
        page,
        tmp_path,
        ComparisonView(Comparison(2, causes, [], [], {}), "a → b", [], ["diff"]).html(),
    )
    first, second = page.locator(".difference").all()
    expect(first.locator("summary")).to_contain_text(
        "in 1 case, where it leads to 1 more difference"
    )
    expect(second.locator("summary")).to_contain_text("file <world>/log: no longer there")
    for difference in (first, second):
        difference.locator("summary").click()
        expect(difference.get_by_text("the very end")).to_be_visible()


def test_story_that_cannot_be_staged_is_not_green(page, tmp_path):
    def colour(not_staged):
        about = {"who": "it", "conclusion": "So.", "broken": [], "not_staged": not_staged}
        story = Scenario("A story", [], [], "")
        visit(page, tmp_path, pages.render("replay.html", scenario=story, moments=[], **about))
        return page.locator(".verdict").evaluate("(it) => getComputedStyle(it).borderLeftColor")

    assert colour("It has no pipeline.") != colour("")
