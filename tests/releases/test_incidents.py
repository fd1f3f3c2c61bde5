import re

import pytest

from checkout import ROOT, baseline_of, release
from talon_conformance._scenario import file

pytestmark = pytest.mark.releases
SHOWS = {
    "signal-misses-the-engine": ("0.2.3", "a live job for each of 1 engines"),
    "blocked-issue-dispatched-again": ("0.2.9", "engines to number 0; observed 1"),
    "healthy-job-called-wedged": ("0.2.11", "to mention last_activity_at"),
    "dispatch-without-a-workspace": ("0.2.12", "No talon workspace exists for acme/sail"),
    "silent-dispatch-23-days": ("0.2.6", "23 violations. The feature logged no error"),
    "blocked-reported-done": ("0.2.7", "observed done"),
    "preference-overridden": ("0.2.10", "self_review = False; observed True"),
    "long-job-fails-its-run": ("0.2.11", "01:00:00  [host] stage verify_ci fails"),
    "private-repository": ("0.2.12", "checks_unavailable"),
    "forgotten-pipeline-mode": ("0.3.1", "mention pipeline_mode; observed ok"),
    "wedged-engine": ("0.3.1", "lane is full"),
    "corrupt-registry": ("0.3.1", "does not list it"),
    "ruleset-missing-check": ("0.3.1", "a check that a ruleset requires"),
    "retry-after-fails-green-run": ("0.3.1", "Expected the run to be completed"),
    "double-engine-after-upgrade": ("0.3.1", "a second one started"),
    "default-permissions": ("0.3.1", "talon_health to mention talon_get_config"),
    "token-under-another-name": ("0.3.1", "No actionable issue"),
    "running-job-cut-from-status": ("0.3.1", "to mention #424"),
}
# No release has these tools. tests/kit shows each of them on a mutant.
OF_EXTENSIONS = {"stubborn-trigger"}


@pytest.mark.parametrize("name", sorted(file.incidents().keys() - OF_EXTENSIONS))
def test_shows_on_its_release(cli, name):
    version, sign = SHOWS[name]
    assert sign in cli("replay", name, "--target", release(version), exits=1)


@pytest.mark.parametrize("name", [name for name in SHOWS if SHOWS[name][0] != "0.3.1"])
def test_is_mended_in_0_2_13(cli, name):
    assert "is not reproduced" in cli("replay", name, "--target", release("0.2.13"))


@pytest.mark.parametrize(("target", "code"), [(release("0.2.6"), 1), ("reference", 0)])
def test_silent_dispatch_on_the_real_host(cli, target, code):
    said = cli(
        "replay", "silent-dispatch-23-days", "--target", target, "--host", "sovereign", exits=code
    )
    folded = sum(map(int, re.findall(r"the like of .* (\d+) more times", said)))
    shown = said.count("The daily dispatch starts the engine")
    assert (shown and shown + folded) == (0 if code else 23)


def test_reference_carries_a_daily_dispatch_to_green_on_the_real_host(cli):
    scenario = ROOT / "tests" / "scenarios" / "daily-dispatch-to-green.toml"
    assert "CI is green" in cli("replay", scenario, "--host", "sovereign")


def test_job_that_waits_for_a_cancels_retry_is_no_violation(cli):
    scenario = ROOT / "tests" / "scenarios" / "unrecorded-cancel.toml"
    assert "gives partial" in cli("replay", scenario, "--target", release("0.3.1"))


def test_example_of_the_docs_shows(cli):
    example = ROOT / "docs" / "examples" / "github-outage.toml"
    assert "pr_head_unresolved" in cli("replay", example, "--target", release("0.3.1"), exits=1)


def test_what_exploring_saves_shows_there_and_not_on_the_reference(cli, tmp_path):
    explore = ("explore", "--target", release("0.3.1"), "--steps", 200, "-n", 1)
    cli(*explore, "--save", "found", exits=1)
    saved = sorted((tmp_path / "found").iterdir())
    assert saved
    for path in saved:
        assert len(file.read(path).steps) <= 12
        cli("replay", path, "--target", release("0.3.1"), exits=1)
        cli("replay", path)
    assert f"0 new, {len(saved)} known" in cli(*explore, "--baseline", baseline_of("0.3.1"))
