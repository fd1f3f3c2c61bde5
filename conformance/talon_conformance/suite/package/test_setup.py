"""The setup step, and the file in which it leaves a token."""

import json

import pytest
from dotenv import dotenv_values

from talon_conformance.suite._shared.credentials import BOTH, OLD, TYPED, set_up
from talon_conformance.suite.staging import clause, each, opinion, tree_of
from talon_simulator.clock import MINUTE


@clause("package.setup", promise="setup-writes")
@each("mode", {"new": None, "private": 0o600, "was-readable": 0o644})
@opinion("the operator had made the file readable", only=["was-readable"])
def test_token_is_in_no_file_that_others_can_read(talon, env, mode):
    """A token is entered where there is no `.env`, or over an older token."""
    if mode:
        env.write_text(BOTH)
        env.chmod(mode)
    set_up(talon, env)
    assert TYPED in env.read_text(), ".env has the token that was entered"
    assert [path.name for path in env.parent.iterdir() if path.stat().st_mode & 0o077] == [], (
        "no file in the project is open to group or others"
    )


def files_beside(env):
    return {path.name: path.read_text() for path in env.parent.rglob("*") if path.is_file()}


@clause("package.setup", promise="setup-writes", harm="wrong-answer")
@each("before", {"no-file": None, "no-token": "OTHER=1\n", "both": BOTH})
def test_check_changes_nothing(talon, env, before):
    """Setup runs in its check flow, with an operator who would answer any prompt."""
    if before:
        env.write_text(before)
    set_up(talon, env, reviewer="hubot", check=True)
    assert files_beside(env) == ({".env": before} if before else {}), (
        "the project's files and their text are unchanged"
    )


@clause("package.setup", promise="setup-writes", harm="wrong-answer")
@each("before", {"no-file": None, "both": BOTH})
def test_check_blocks_no_sound_project(talon, env, before):
    """The check flow sees a project that has skipped this optional step, or completed it."""
    if before:
        env.write_text(before)
    assert set_up(talon, env, check=True)["blocked"] == [], "the check reports nothing as blocked"


@clause("package.setup", harm="wrong-answer")
@opinion("the README does not say what the check flow looks for")
def test_check_blocks_a_reviewer_without_a_token(talon, env):
    """The check flow sees half of the credentials."""
    env.write_text("GITHUB_HUMAN_REVIEWER=octocat\n")
    assert len(set_up(talon, env, check=True)["blocked"]) == 1, (
        "the check reports one thing as blocked"
    )


@clause("package.setup", promise="setup-keeps", harm="lost-work")
@each("secret, reviewer", {"token": (TYPED, ""), "reviewer": ("", "hubot"), "neither": ("", "")})
def test_blank_answer_keeps_the_value(talon, env, secret, reviewer):
    """Setup is run again, and the operator presses Enter at one prompt or both."""
    env.write_text(BOTH)
    set_up(talon, env, secret, reviewer)
    assert dotenv_values(env) == {
        "OTHER": "1",
        "GITHUB_TOKEN": secret or OLD,
        "GITHUB_HUMAN_REVIEWER": reviewer or "octocat",
    }, ".env has each value that was entered, and else the old one"


@clause("package.setup", harm="wrong-answer")
@opinion("the README does not say that setup writes only when a value changes")
@each("before, secret", {"skipped": (None, ""), "same-token": (BOTH, OLD)})
def test_nothing_new_writes_nothing(talon, env, before, secret):
    """The operator skips the step, or enters the token that is already there."""
    if before:
        env.write_text(before)
    set_up(talon, env, secret)
    assert files_beside(env) == ({".env": before} if before else {}), (
        "the project's files and their text are unchanged"
    )


@clause("package.setup", promise="setup-writes", harm="wrong-answer")
def test_entered_token_is_the_one_in_force(talon, env):
    """The old `.env` sets the token twice, and whoever loads it takes the last."""
    env.write_text(f"GITHUB_TOKEN=older\nOTHER=1\nGITHUB_TOKEN={OLD}\n")
    set_up(talon, env)
    assert dotenv_values(env) == {"GITHUB_TOKEN": TYPED, "OTHER": "1"}, (
        ".env loads as the entered token and the unrelated value"
    )


@clause("package.setup", promise="setup-keeps", harm="lost-work")
@each("secret, reviewer", {"token": ("a-third-token", ""), "reviewer": ("", "hubot")})
def test_every_change_is_backed_up(talon, world, env, secret, reviewer):
    """A second run of setup changes one value, a minute after the first."""
    env.write_text(BOTH)
    set_up(talon, env)
    between = env.read_text()
    world.advance(MINUTE)
    set_up(talon, env, secret, reviewer)
    assert between in [text for name, text in files_beside(env).items() if name != ".env"], (
        "a backup has the text of .env from before the second run"
    )


@clause("package.setup", harm="wrong-answer")
@opinion("the README speaks of values, not of comments")
def test_comments_stay(talon, env):
    """The old `.env` has a comment, and a token that is commented out."""
    env.write_text("# Ask Ada first.\nOTHER=1\n# GITHUB_TOKEN=spare\n")
    set_up(talon, env)
    assert {"# Ask Ada first.", "# GITHUB_TOKEN=spare"} <= set(env.read_text().splitlines()), (
        "both comments are among the lines of .env"
    )


def values(project):
    return dict(dotenv_values(project / ".env", encoding="utf-8-sig", interpolate=False))


@pytest.fixture
def project(env):
    return env.parent


@clause("package.setup", promise="setup-writes", harm="wrong-answer")
@pytest.mark.parametrize("reviewer", ["octocat", ""], ids=["reviewer", "no-reviewer"])
def test_writes_the_credentials(talon, project, reviewer):
    """The setup step is given a token, with or without a reviewer, in an empty project."""
    said = set_up(talon, project / ".env", reviewer=reviewer)
    given = {"GITHUB_HUMAN_REVIEWER": reviewer} if reviewer else {}
    assert values(project) == {"GITHUB_TOKEN": TYPED, **given}, (
        "the values in .env are just those that were given"
    )
    assert TYPED not in json.dumps(said), "the setup step's output does not show the token"


@clause("package.setup", promise="setup-keeps", harm="lost-work")
@each(
    "before",
    {
        "plain": b"OTHER=1\nGITHUB_TOKEN=old\nLAST=2\n",
        "no-final-newline": b"OTHER=1\nLAST=2",
        "crlf": b"OTHER=1\r\nGITHUB_TOKEN=old\r\nLAST=2\r\n",
        "byte-order-mark": b"\xef\xbb\xbfGITHUB_TOKEN=old\nOTHER=1\n",
        "exported": b"# Mine\nexport GITHUB_TOKEN=old\n\nexport OTHER='a b # c'\n",
        "similar-name": b'MY_GITHUB_TOKEN=keep\nKEY="line one\nline two"\n',
    },
)
@opinion("the README promises a backup, not that it keeps line endings", only=["crlf"])
def test_other_values_stay_and_the_old_file_is_kept(talon, project, before):
    """The setup step is given a token, and a `.env` exists in one of several forms."""
    (project / ".env").write_bytes(before)
    expected = values(project) | {"GITHUB_TOKEN": TYPED}
    set_up(talon, project / ".env")
    assert values(project) == expected, "the values in .env are the old ones, with the new token"
    assert [path.read_bytes() for path in project.iterdir() if path.name != ".env"] == [before], (
        "the one other file in the project is an exact copy of the old .env"
    )


@clause("package.setup", promise="setup-no-more", harm="wrong-answer")
def test_touches_no_engine_and_no_runtime_path(talon, world, project):
    """The setup step runs in an empty project, on a host with an engine and settings."""
    before = (world.settings.path.read_bytes(), tree_of(world.projects))
    set_up(talon, project / ".env")
    assert (world.settings.path.read_bytes(), tree_of(world.projects)) == before, (
        "the settings file and the paths in the projects directory are unchanged"
    )
    assert (tree_of(project), world.programs.started) == ([".env"], []), (
        "the project holds only .env, and no program is started"
    )
