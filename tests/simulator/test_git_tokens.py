"""A remote that demands a token takes it in every way that git's HTTPS transport would."""

import base64
import subprocess

import pytest

from talon_conformance.suite.staging import each
from talon_conformance.vocabulary import REPO

URL = f"https://github.com/{REPO}.git"


def in_a_header(world, token):
    basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    return ["-c", f"http.https://github.com/.extraHeader=Authorization: Basic {basic}"], URL, {}


def by_askpass(world, token):
    program = world.root / "askpass"
    program.write_text(f"#!/bin/sh\necho {token}\n")
    program.chmod(0o755)
    return [], URL, {"GIT_ASKPASS": str(program)}


def in_netrc(world, token):
    (world.home / ".netrc").write_text(f"machine github.com login x password {token}\n")
    return [], URL, {}


def by_a_helper(world, token):
    return ["-c", f"credential.helper=!echo username=x; echo password={token}; :"], URL, {}


def clones(world, options, url, variables):
    environment = world.environment()
    del environment["GITHUB_TOKEN"]
    argv = ["git", *options, "clone", url, str(world.root / "clone")]
    return subprocess.run(argv, env=environment | variables, capture_output=True).returncode == 0


@each(
    "present",
    {
        "url": lambda world, token: ([], URL.replace("//", f"//x-access-token:{token}@"), {}),
        "header": in_a_header,
        "askpass": by_askpass,
        "netrc": in_netrc,
        "helper": by_a_helper,
    },
)
@pytest.mark.parametrize("valid", [True, False])
def test_only_a_valid_token_is_served(world, present, valid):
    world.git.require_token(helper=False)
    assert clones(world, *present(world, world.github.token if valid else "revoked")) is valid


@pytest.mark.parametrize("helper", [True, False])
def test_variable_counts_only_through_the_operators_helper(world, helper):
    world.git.require_token(helper=helper)
    assert clones(world, [], URL, {"GH_TOKEN": world.github.token}) is helper


def test_no_other_host_is_served(world):
    world.git.require_token()
    url = f"https://x:{world.github.token}@example.invalid/github.com/{REPO}.git"
    assert not clones(world, [], url, {})
