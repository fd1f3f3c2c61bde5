"""A run's log in pages, and the end of it that is kept as an artifact."""

import pytest

from talon_conformance.operating import Operator
from talon_reference.operator.log import PAGE_BYTES, page_of
from talon_reference.text import end_of
from talon_simulator.console import Login

TOKEN = "ghp_" + "Zq7" * 12
KEY = "-----BEGIN PRIVATE KEY-----\n" + ("Zq7" * 20 + "\n") * 20 + "-----END PRIVATE KEY-----"


@pytest.fixture
def run(talon):
    return Operator(talon.world).boot().launch()


@pytest.fixture
def paged(tmp_path):
    def write_and_read(text):
        (path := tmp_path / "log").write_text(text)
        return [page_of(path, number).content for number in range(page_of(path, None).pages)]

    return write_and_read


def stored_log(run):
    run.engine().exit(0)
    run.reach("failed")
    return run.artifacts()[f"{run.id}-log"].text


@pytest.mark.parametrize("piece", ["a line\n", "word ", "é", "𝄞x", "\n"])
def test_pages_add_up_to_the_log_and_stay_as_it_grows(paged, piece):
    text = piece * (3 * PAGE_BYTES // len(piece.encode()) + 1)
    pages = paged(text)
    assert "".join(pages) == text
    assert paged(text + "more\n" * 9000)[: len(pages) - 1] == pages[:-1]


@pytest.mark.parametrize("secret", [TOKEN, KEY], ids=["token", "key"])
@pytest.mark.parametrize("filler", ["-", "\n"])
@pytest.mark.parametrize("before_the_cut", [2, 20, 35, 700])
def test_secret_across_two_pages_shows_on_neither(paged, secret, filler, before_the_cut):
    whole = "".join(paged(filler * (PAGE_BYTES - before_the_cut) + secret + ".\n" * 900))
    assert ("Zq" in whole, whole.count("[REDACTED]")) == (False, 1)


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("\x1b[1;38;5;196mred\x1b[0m\x1b[2K\x1b[?25l\x1b(B", "red"),
        ("\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x07\x00", "link"),
        ("10%\r99%\r\ndone\t!", "10%\n99%\ndone\t!"),
        ("in \x1b[1m/home/kite/src\x1b[0m now", "in [PATH] now"),
        (f"{TOKEN[:9]}\x1b]0;title\x07{TOKEN[9:]}", "[REDACTED]"),
    ],
    # pytest puts the id in the environment, where a token would count as one of the agent's.
    ids=["colours", "link", "progress", "path", "token"],
)
def test_terminal_codes_go_and_hide_nothing_from_the_masks(paged, raw, shown):
    assert paged(raw) == [shown]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("it is correct-ho", "it is [REDACTED]"),
        ("it is correct-ho\n", "it is [REDACTED]\n"),
        ("it is corr\nect-ho\n", "it is [REDACTED]\n"),
        ("it is Y29ycmVjdC1o", "it is [REDACTED]"),
        ("it is corre\n", "it is corre\n"),
        ("it is correct-ish\n", "it is correct-ish\n"),
        (f"1: {KEY[:27]}\n2: {KEY[28:88]}\n3: done", "1: [REDACTED]: [REDACTED]\n3: done"),
    ],
)
def test_secret_that_is_only_half_written_is_masked(paged, monkeypatch, written, shown):
    monkeypatch.setenv("DB_PASSWORD", "correct-horse-battery")
    assert (paged(written), end_of(written.encode(), 1000)) == ([shown], shown)


def test_route_gives_any_page_to_those_who_may_read_it(run):
    text = "".join(f"line {number} of a long log\n" for number in range(2000))
    run.engine().print(text)
    first, last = run.get("/log?page=0").json, run.get("/log").json
    assert (last["page"], last["pages"], first["content"] + last["content"]) == (1, 2, text)
    assert [run.get(f"/log?page={page}").status for page in (2, -1, 10**30)] == [404, 400, 404]
    strangers = (Login(actions=("run.read",)), Login(tenant="globex"))
    assert [run.operator.get(f"/runs/{run.id}/log", it).status for it in strangers] == [403, 404]


def test_artifact_holds_a_log_that_fits(run):
    run.engine().print("".join(f"\x1b[32mline {number}\x1b[0m\n" for number in range(300)))
    assert stored_log(run).splitlines() == [f"line {number}" for number in range(300)]


@pytest.mark.parametrize("count", [2000, 3400])
def test_artifact_says_that_it_is_cut_and_stands_in_for_a_deleted_log(run, count):
    run.engine().print("".join(f"line {number:04}\n" for number in range(count)))
    notice, *lines = (stored := stored_log(run)).splitlines()
    assert "Earlier lines are left out" in notice
    assert lines == [f"line {number:04}" for number in range(count - len(lines), count)]
    assert len(lines) > 1600
    next(run.operator.state_root.rglob("*.log")).unlink()
    assert run.get("/log").json["content"] == stored
