"""The simulated GitHub's bodies, held to the traffic that PyGithub has recorded for its tests.

The recordings are PyGithub's (LGPL-3.0). They are downloaded with its sdist, and never committed.
"""

import json
import re
import subprocess
import sys
import tarfile
from collections import defaultdict

import pytest

from kit.test_github_schemas import REPO, ask, github  # noqa: F401

pytestmark = pytest.mark.releases
RELEASE = "PyGithub==2.8.1"
ROUTES = {
    "/pulls/1": r"/pulls/\d+",
    "/pulls/3": r"/pulls/\d+",
    "/pulls/4": r"/pulls/\d+",
    "/commits/HEAD/check-runs": r"/commits/\w+/check-runs",
    "/commits/HEAD/check-suites": r"/commits/\w+/check-suites",
    "/commits/HEAD/status": r"/commits/\w+/status",
    "/commits/HEAD/statuses": r"/statuses/\w+",
    "/actions/runs?head_sha=HEAD": r"/actions/runs",
    "/branches/main": r"/branches/[^/]+",
    "/branches/open": r"/branches/[^/]+",
    "/branches/main/protection/required_status_checks": r"/branches/.+/required_status_checks",
    "/issues/2": r"/issues/\d+",
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The body of each GET that was answered with 200, by its path below the repository."""
    directory = tmp_path_factory.mktemp("pygithub")
    download = ["download", "-q", "--no-deps", "--no-binary", "PyGithub", "-d", directory, RELEASE]
    subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    bodies = defaultdict(list)
    exchange = r"^GET\n.*\n.*\n/repos/[^/]+/[^/]+(/[^?\n]*).*\n.*\n.*\n200\n.*\n([\[{].*)$"
    with tarfile.open(next(directory.glob("*.tar.gz"))) as archive:
        for member in archive:
            if "/ReplayData/" in member.name and member.isfile():
                text = archive.extractfile(member).read().decode(errors="replace")
                for path, body in re.findall(exchange, text, re.MULTILINE):
                    bodies[path].append(body)
    return bodies


def types_in(value, place="", found=None):
    found = defaultdict(set) if found is None else found
    found[place].add(type(value).__name__)
    if isinstance(value, dict):
        for key, inner in value.items():
            types_in(inner, f"{place}.{key}", found)
    for item in value if isinstance(value, list) else ():
        types_in(item, f"{place}[]", found)
    return found


@pytest.mark.parametrize("route", ROUTES)
def test_each_field_has_a_type_that_github_has_sent(github, recorded, route):  # noqa: F811
    pattern = ROUTES[route]
    bodies = [it for path in recorded if re.fullmatch(pattern, path) for it in recorded[path]]
    real = defaultdict(set)
    for body in bodies:
        types_in(json.loads(body), found=real)
    ours = types_in(json.loads(ask(github, "GET", REPO + route).body))
    # A null says nothing of a field's type, and the schemas say where one is allowed.
    shared = [it for it in ours if ours[it] - {"NoneType"} and real[it] - {"NoneType"}]
    assert len(shared) > len(ours) / 2
    assert {it: (ours[it], real[it]) for it in shared if ours[it] - real[it] - {"NoneType"}} == {}
