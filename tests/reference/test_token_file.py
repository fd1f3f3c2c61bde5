"""`GH_TOKEN_FILE`: a token that is renewed while the agent runs."""

import os

import pytest

from talon_conformance.suite.gate import Gate
from talon_conformance.vocabulary import REPO, Talon
from talon_simulator.clock import HOUR, MINUTE


@pytest.fixture
def file(world):
    return world.root / "token"


@pytest.fixture
def renew(world, file):
    def write(lifetime_s=HOUR):
        token = world.github.issue_token(lifetime_s)
        file.write_text(f"{token}\n")
        return token

    return write


@pytest.fixture
def talon(world, file, renew):
    """Its environment still has a token, which GitHub no longer takes."""
    world.git.provision(REPO)
    renew()
    world.github.tokens[world.github.token].expires_at = world.clock.now
    world.agent.environment |= {"GH_TOKEN_FILE": str(file), "GITHUB_SELF_REPO": REPO}
    return Talon(world).boot("autonomous")


def test_engine_gets_the_token_of_its_launch(talon, renew):
    token = renew()
    environment = talon.claim().engine.environment
    assert (environment["GH_TOKEN"], environment["GITHUB_TOKEN"]) == (token, token)


def test_git_gets_the_renewed_token(talon, world, renew):
    renewed = renew()
    world.github.tokens = {renewed: world.github.tokens[renewed]}
    world.git.publish("acme/string")
    world.git.require_token(helper=False)
    call = talon.agent.start_tool("talon_setup_workspace", repo="acme/string")
    talon.agent.decide(approve=True)
    assert talon.agent.result(call).status == "ok"


def test_write_works_again_after_a_renewal(talon, world, renew):
    issue = world.github.repository(REPO).open_issue("Mend")
    close = {"operation": "close_issue", "repo": REPO, "issue": issue.number}
    world.advance(HOUR, stride=HOUR)
    assert "401" in talon.tool("talon_github_write", **close).error
    renew()
    assert (talon.tool("talon_github_write", **close).status, issue.state) == ("ok", "closed")


@pytest.mark.parametrize("gap", ["expired", "empty", "missing"])
def test_wait_for_ci_outlasts_a_gap_between_tokens(talon, file, renew, gap):
    gate = Gate(talon)
    running = gate.head.check("test", "in_progress")
    gate.at(MINUTE)
    {"expired": lambda: renew(0), "empty": lambda: file.write_text(""), "missing": file.unlink}[
        gap
    ]()
    gate.at(10 * MINUTE)
    renew()
    running.conclude("success")
    assert gate.verdict() == "completed"


def test_token_that_is_never_renewed_is_unreadable_and_named(talon, renew):
    gate = Gate(talon)
    gate.head.check("test")
    renew(0)
    verdict = gate.verdict()
    assert all(word in verdict for word in ("checks_unreadable", "401", "GH_TOKEN_FILE")), verdict


SPOILERS = {
    "missing": lambda file: None,
    "empty": lambda file: file.write_text("\n"),
    "directory": lambda file: file.mkdir(),
    "pipe-without-a-writer": os.mkfifo,
    "two-lines": lambda file: file.write_text("one\ntwo\n"),
    "binary": lambda file: file.write_bytes(b"\0\xff"),
    "huge": lambda file: file.write_text("a" * 1_000_000),
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_file_without_a_token_refuses_the_launch(talon, file, spoil):
    file.unlink()
    spoil(file)
    with talon.launching_nothing():
        assert "GH_TOKEN_FILE" in talon.tool("talon_claim", repo=REPO, issue=7).error


def test_health_names_the_file_as_the_source(talon):
    assert talon.tool("talon_health").data["env"]["github_token_source"] == "GH_TOKEN_FILE"


def test_replaced_token_of_any_shape_stays_masked(talon, file, renew):
    file.write_text(token := "0123456789abcdef" * 2)
    job = talon.claim()
    renew()
    job.engine.finish("blocked", f"Is {token} right?")
    assert "Is [REDACTED] right?" in job.wake().prompt
