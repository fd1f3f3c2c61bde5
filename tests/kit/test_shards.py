import json
import sys
from pathlib import Path

import pytest

from sample_reports import report_of
from support import cases_in
from talon_conformance._report.merge import merge
from talon_conformance._selection import digest_of
from talon_conformance.errors import BadInput
from talon_conformance.targets.identity import TargetIdentity

CHOSEN = (
    "--clause",
    "history.empty",
    "--case",
    "job.indeterminate/missing_identity",
    "--case",
    "job.indeterminate/locks_that_fail",
)


def without_times(path):
    report = json.loads(path.read_bytes())
    for clause in report["clauses"]:
        for case in clause["cases"]:
            del case["seconds"]
    return report


def test_merged_shards_equal_the_whole_run(cli, tmp_path):
    (tmp_path / "known.toml").write_text('format = 1\n[known_failures]\n"job.status/gone" = "x"\n')
    for name, shard in {"whole": "1/1", "first": "1/2", "second": "2/2"}.items():
        cli("run", *CHOSEN, "--baseline", "known.toml", "--shard", shard, "--json", name, exits=1)
    cli("merge", "second", "first", "--json", "merged", exits=1)
    assert without_times(tmp_path / "merged") == without_times(tmp_path / "whole")
    assert len(cases_in(tmp_path / "first")) == 4


def test_tx_workers_share_no_directory(cli, tmp_path_factory, tmp_path):
    specs, homes = [], [tmp_path_factory.mktemp("w") for _ in range(2)]
    for home in homes:
        own = f"env:TALON_CONFORMANCE_CACHE={home}/cache//env:HOME={home}"
        specs += ["--tx", f"popen//python={sys.executable}//chdir={home}//{own}"]
    cli("run", *CHOSEN, *specs, "--json", "report")
    assert [case["status"] for case in cases_in(tmp_path / "report").values()] == ["passed"] * 7
    assert all((home / "cache" / "metadata").is_dir() for home in homes)


def shard(index, names, count=2, **fields):
    whole = digest_of(["job.status/a", "job.status/b"])
    statuses = dict.fromkeys(names, "passed")
    return Path(f"{index}.json"), report_of(
        statuses, shard=(index, count), cases_digest=whole, **fields
    )


@pytest.mark.parametrize(
    ("others", "cause"),
    [
        ([], "gap: shard 2/2 is missing"),
        ([shard(2, "")], "gap: some selected cases"),
        ([shard(1, "a"), shard(2, "b")], "overlap: 1.json and 1.json"),
        ([shard(2, "ab")], "overlap: job.status/a"),
        ([shard(2, "b", count=3)], "split into 2 and 3 shards"),
        ([shard(2, "b", seed=1)], "differ in seed"),
        ([shard(2, "b", baseline_digest="x")], "differ in baseline"),
        (
            [shard(2, "b", target=TargetIdentity(name="feature", version="1", digest="other"))],
            "judge different code",
        ),
    ],
)
def test_shards_that_make_no_whole_are_refused(others, cause):
    assert merge([shard(1, "a"), shard(2, "b")]).exit_code() == 0
    with pytest.raises(BadInput, match=cause):
        merge([shard(1, "a"), *others])
