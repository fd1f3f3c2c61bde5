import pytest

from checkout import ROOT
from mutants import written
from mutants.judge import edited_copy
from talon_conformance._explore.search import Search
from talon_conformance._scenario import file
from talon_conformance._scenario.replay import replay
from talon_conformance._timeline.moments import moments_of
from talon_conformance.errors import BadInput, NotStaged

HEAD = 'format = 1\ntitle = "t"\nclauses = ["job.status"]\n'
KEPT = [*(ROOT / "docs" / "examples").glob("*.toml"), *(ROOT / "tests").glob("scenarios/*.toml")]


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(it, id=it.stem, marks=[pytest.mark.releases] * bool(file.read(it).releases))
        for it in [*file.incidents().values(), *KEPT]
    ],
)
def test_does_not_show_on_the_reference(world, path):
    scenario = file.read(path)
    assert scenario.account
    assert replay(scenario, world) == []


def test_failed_expectation_shows_with_its_text_escaped(cli, tmp_path):
    steps = '{do="boot"}, {do="claim", issue=7}, {expect="health", mentions="\\u001b[2J<b>"}'
    (tmp_path / "s.toml").write_text(f"{HEAD}step = [{steps}]")
    assert "✗ Expected talon_health to mention \\x1b[2J<b>" in cli(
        "replay", "s.toml", "--html", "page", exits=1
    )
    assert "\\x1b[2J&lt;b&gt;" in (tmp_path / "page").read_text()


def test_step_or_fault_that_hits_nothing_says_so(world, tmp_path):
    steps = '{do="boot"}, {do="github-fails", path="typo"}, {do="finish", issue=8}'
    (path := tmp_path / "s.toml").write_text(f"{HEAD}step = [{steps}]")
    with pytest.raises(NotStaged, match="step 3: no engine is at work on issue 8"):
        replay(file.read(path), world)
    *_, idle_step, idle_fault = (moment.label for moment in moments_of(world.trace))
    assert ("does nothing" in idle_step, "No request ever met" in idle_fault) == (True, True)


def test_each_job_has_a_lane(world):
    replay(file.find("corrupt-registry"), world)
    assert {moment.lane for moment in moments_of(world.trace)} == {
        "story",
        "host",
        "feature",
        "job 1",
        "GitHub",
    }


@pytest.mark.parametrize("path", file.incidents().values(), ids=lambda path: path.stem)
def test_saved_in_other_ways_it_reads_the_same(tmp_path, path):
    clean, other = file.read(path), tmp_path / "other.toml"
    commented = path.read_text().replace(",\n", ",  # Why?\n\n").replace("\n", "\r\n")
    for text in ("\ufeff" + commented, file.dumps(clean)):
        other.write_bytes(text.encode())
        assert (file.read(other).steps, file.read(other).account) == (clean.steps, clean.account)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        (
            '{do="boot"}, {do="claime"}',
            "step 2: unknown `do` verb 'claime'; the nearest is 'claim'",
        ),
        ('{do="claim", issue="7"}', "step 1: `issue`: Input should be a valid integer"),
        ('{do="claim", isue=7}', "step 1: unknown key 'isue'; the nearest is 'issue'"),
        ('{do="advance", by="soon"}', "step 1: `by`: 'soon' is no duration"),
        ('{do="advance", by="999d"}', "step 1: `by`: '999d' is past the limit"),
        ("{issue=7}", "step 1: a step has either `do` or `expect`"),
        ('{do="repeat", times=2, step=[{do="x"}]}', "step 1: step 1: unknown"),
        (
            '{do="repeat", times=999, step=[{do="repeat", times=999, step=[{do="boot"}]}]}',
            "it plays more than the limit",
        ),
    ],
)
def test_malformed_step(tmp_path, steps, cause):
    (path := tmp_path / "s.toml").write_text(f"{HEAD}step = [{steps}]")
    with pytest.raises(BadInput, match=f"s.toml: {cause}"):
        file.read(path)


def test_newer_format_exits_2(cli, tmp_path):
    (tmp_path / "s.toml").write_text("format = 3\nacts = []")
    assert "s.toml: format 3 is newer" in cli("replay", "s.toml", exits=2)


def test_short_exploration_of_the_reference_finds_nothing(cli):
    said = cli("explore", "--seed", 1, "--steps", 800)
    assert said.startswith("seed 1\n")
    assert ": 800 steps in" in said


def test_exploration_finds_a_planted_bug_and_shrinks_it(world):
    (mutant,) = (each for each in written.load() if each.clause == "state.damaged-registry")
    kind = "state.damaged-registry", "no-job-is-lost"
    with edited_copy(mutant.sources()) as target:
        harvest = Search(target.installation, steps=1200).run(stops_at=lambda it: it == kind)
    found = harvest.findings[kind]
    assert harvest.verbs.total() < 1200
    assert len(found.steps) <= 5
    assert replay(file.Scenario("", [], found.steps), world) == []


def test_repeat_has_the_limit_that_the_docs_give(tmp_path):
    assert "| `times` of one `repeat` step | 1,000 |" in (ROOT / "docs/using/run.md").read_text()
    text = HEAD + 'step = [{do="repeat", times=%d, step=[{do="status"}]}]'
    (path := tmp_path / "s.toml").write_text(text % 1000)
    assert file.read(path).steps[0].times == 1000
    path.write_text(text % 1001)
    with pytest.raises(BadInput, match=r"`times`: .* 1000"):
        file.read(path)
