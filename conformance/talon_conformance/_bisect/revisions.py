"""The targets between two ends, oldest first: a package's releases, or a repository's commits."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from talon_conformance.errors import BadInput
from talon_conformance.targets._uv import run_uv

_RELEASE = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*==\s*([\w.!+]+)\s*")
_COMMIT = re.compile(r"(?:git\+)?(.+)@([^@#:-][^@#:]*)(#subdirectory=.+)?")


@dataclass(frozen=True)
class Revision:
    name: str
    target: str


def between(old: str, new: str) -> list[Revision]:
    releases = [_RELEASE.fullmatch(it) for it in (old, new)]
    commits = [_COMMIT.fullmatch(it) for it in (old, new)]
    match releases, commits:
        case [re.Match() as first, re.Match() as last], _:
            if canonicalize_name(first[1]) == canonicalize_name(last[1]):
                return _releases(first[1], _version(first[2]), _version(last[2]))
        case _, [re.Match() as first, re.Match() as last]:
            if first.group(1, 3) == last.group(1, 3):
                return _commits(first[1], first[2], last[2], first[3] or "")
    raise BadInput(
        "OLD and NEW must be two releases of one package, as in NAME==1.0 NAME==1.4, or two "
        "commits of one git folder or URL, as in ./feature@v1.0 ./feature@main"
    )


def _version(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        raise BadInput(f"{text!r} is not a version") from None


def _releases(package: str, old: Version, new: Version) -> list[Revision]:
    if old >= new:
        raise BadInput(f"{old} is not older than {new}")
    versions = [_newest(f"{package}=={new}")]
    _newest(f"{package}=={old}")
    while versions[-1] > old:
        versions.append(_newest(f"{package}>={old},<{versions[-1]}"))
    return [Revision(str(it), f"{package}=={it}") for it in reversed(versions)]


def _newest(requirement: str) -> Version:
    """uv cannot list releases. It does know the user's index, and the newest one that fits."""
    with tempfile.NamedTemporaryFile("w", suffix=".in") as wanted:
        print(requirement, file=wanted, flush=True)
        words = ("pip", "compile", "--no-deps", "--no-header", "--no-annotate", wanted.name)
        return Version(run_uv(requirement, *words, quiet=False).partition("==")[2].split()[0])


def _commits(place: str, old: str, new: str, fragment: str) -> list[Revision]:
    folder = Path(place.removeprefix("file://")).expanduser()
    if folder.is_dir():
        inside = _git(folder, "rev-parse", "--show-prefix").strip("/")
        url = (folder.resolve() / _git(folder, "rev-parse", "--show-cdup")).resolve().as_uri()
        return _listed(folder, url, old, new, fragment or (inside and f"#subdirectory={inside}"))
    if not re.match(r"\w+://|git@", place):
        raise BadInput(f"{place} is neither a folder nor a git URL")
    with tempfile.TemporaryDirectory() as clone:
        _git(Path(clone), "clone", "--bare", "--quiet", "--", place, ".")
        url = "ssh://" + place.replace(":", "/", 1) if place.startswith("git@") else place
        return _listed(Path(clone), url, old, new, fragment)


def _listed(repository: Path, url: str, old: str, new: str, fragment: str) -> list[Revision]:
    """Along first parents, so a change that came by a merge is put down to that merge."""
    first, last = (
        _git(repository, "rev-parse", "--verify", f"{it}^{{commit}}") for it in (old, new)
    )
    walk = ("--first-parent", "--ancestry-path", "--reverse", f"{first}..{last}")
    if not (later := _git(repository, "log", "--format=%H %h %s", *walk).splitlines()):
        raise BadInput(f"{old} is not an ancestor of {new}")
    lines = [_git(repository, "log", "-1", "--format=%H %h %s", first), *later]
    return [Revision(it.partition(" ")[2], f"git+{url}@{it.split()[0]}{fragment}") for it in lines]


def _git(directory: Path, *words: str) -> str:
    done = subprocess.run(
        ["git", *words],
        cwd=directory,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise BadInput(f"git {' '.join(words)}: {done.stderr.strip()}")
    return done.stdout.strip()
