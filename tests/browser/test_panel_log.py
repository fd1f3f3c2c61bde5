"""Reading a long log."""

from playwright.sync_api import expect

# Where the log's view has the start of the given text.
TOP_OF = """(log, text) => {
  const node = [...log.childNodes].find((each) => each.data.includes(text));
  const range = new Range();
  range.setStart(node, node.data.indexOf(text));
  range.setEnd(node, node.data.indexOf(text) + text.length);
  getSelection().removeAllRanges();
  getSelection().addRange(range);
  return range.getBoundingClientRect().top - log.getBoundingClientRect().top;
}"""


def lines(start, end, colour=""):
    plain = "\x1b[0m" if colour else ""
    return "".join(f"{colour}line {n:05}{plain} {'=' * 40}\n" for n in range(start, end))


def top_of(panel, text):
    """Selects the text, and gives how far below the top of the log's view it is."""
    return panel.log.evaluate(TOP_OF, text)


def open_with(panel, text):
    run = panel.operator.launch()
    run.engine().print(text)
    panel.open(run)
    expect(panel.log).to_be_visible()
    return run.engine()


def test_whole_log_shows_without_colour_codes_and_follows_its_end(panel):
    engine = open_with(panel, lines(0, 300, "\x1b[1;32m"))
    assert panel.log.text_content() == lines(0, 300)
    with panel.acting():
        engine.print(lines(300, 310))
    expect(panel.log).to_contain_text("line 00309")
    assert 0 < top_of(panel, "line 00309") < panel.log.bounding_box()["height"]


def test_log_holds_still_and_keeps_a_selection_while_it_grows(panel):
    engine = open_with(panel, lines(0, 300))
    panel.log.evaluate("log => log.scrollTop = 1000")
    before = top_of(panel, "line 00060")
    with panel.acting():
        for start in range(300, 3300, 500):
            engine.print(lines(start, start + 500))
    expect(panel.log).to_contain_text("line 03299")
    assert panel.page.evaluate("getSelection().toString()") == "line 00060"
    assert (top_of(panel, "line 00060"), panel.log.text_content()) == (before, lines(0, 3300))


def test_log_too_long_to_load_says_so_and_can_all_be_reached(panel):
    open_with(panel, lines(0, 4000))
    expect(panel.detail).to_contain_text("The log begins earlier than this.")
    with panel.page.expect_download() as download:
        panel.button("Download the whole log").click()
    assert download.value.path().read_text() == lines(0, 4000)
    before = top_of(panel, "line 03990")
    panel.button("Show earlier lines").click()
    expect(panel.button("Show earlier lines")).to_have_count(0)
    assert panel.log.text_content() == lines(0, 4000)
    assert abs(top_of(panel, "line 03990") - before) <= 1
