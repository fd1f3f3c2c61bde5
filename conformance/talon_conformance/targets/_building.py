"""Learns from the sdist and the wheel that a backend made what it does with each file."""

import re
import tarfile
import zipfile
from collections import defaultdict
from pathlib import Path, PurePosixPath

from talon_conformance.targets._edits import Build
from talon_conformance.targets._sources import (
    NO_FILE,
    Stamp,
    git_state_of,
    names_directly_in,
    names_in,
    stamp_of,
    surroundings_of,
)

_BUILD_SCRIPTS = ("setup.py", "hatch_build.py", "pdm_build.py")
_RECIPES = ("pyproject.toml", "setup.cfg", "hatch.toml", "uv.toml", "MANIFEST.in", *_BUILD_SCRIPTS)
_RUNS_OWN_CODE = re.compile(r"build\..*hooks|cmdclass|backend-path|poetry\.build|^build *=", re.M)
_COMPUTES_METADATA = re.compile(r"dynamic|attr:|scm")


class BuildWatcher:
    """Make one before a build, so that whatever is saved during it counts as changed afterwards."""

    def __init__(self, folder: Path, began_ns: int) -> None:
        self._folder, self._began_ns = folder, began_ns
        self._names = names_in(folder)
        recipes = (folder / name for name in _RECIPES if (folder / name).is_file())
        self._recipe = "\n".join(path.read_text("utf-8", "replace") for path in recipes)
        is_scripted = not self._names.isdisjoint(_BUILD_SCRIPTS)
        self._runs_own_code = is_scripted or bool(_RUNS_OWN_CODE.search(self._recipe))
        self._is_dynamic = self._runs_own_code or bool(_COMPUTES_METADATA.search(self._recipe))
        self._git_state = git_state_of(folder) if self._is_dynamic else None

    def build(self, sdist: Path, wheel: Path) -> Build:
        folder, members = self._folder, _members_of(sdist)
        stamps = {name: self._as_built(name, it) for name, it in members.items()}
        headers, packed = _contents_of(wheel)
        origins = _origins(packed, stamps)
        only_copies = len(origins) == len(packed) and not self._runs_own_code
        copies = set(origins.values())
        left_out = members.keys() - copies

        def affects_the_build(name: str) -> bool:
            path = PurePosixPath(name)
            if name in members and not only_copies:
                return True
            if path.suffix == ".py":
                return name in _RECIPES or (self._is_dynamic and name in left_out)
            return name in _RECIPES or path.name in self._recipe or path.name.endswith("ignore")

        steering = {*filter(affects_the_build, self._names | members.keys())}
        steering |= set(map(str, surroundings_of(folder)))
        packed_folders = {str(PurePosixPath(it).parent) for it in members} - {"."}
        stamps |= {name: self._as_built(name, NO_FILE) for name in steering - members.keys()}
        needs = re.findall(r"^(?:Name|Requires-[\w-]+):.*", headers, re.MULTILINE)
        settings = sorted(it for it in steering if PurePosixPath(it).name in _RECIPES)
        return Build(
            folder=folder,
            names=self._names.union(names_directly_in(folder, packed_folders)),
            packed_folders=packed_folders,
            steering={name: stamps[name] for name in steering},
            copied={name: stamps[name] for name in copies - steering},
            origins=origins,
            git_state=self._git_state,
            is_settled=not any(map(self._was_touched, packed_folders)),
            version=wheel.name.split("-")[1],
            needs=needs + [stamps[name].digest for name in settings],
        )

    def _as_built(self, name: str, in_the_sdist: Stamp) -> Stamp:
        stamp = stamp_of(self._folder / name)
        return in_the_sdist if self._was_touched(name) else stamp

    def _was_touched(self, name: str) -> bool:
        try:
            return (self._folder / name).stat().st_ctime_ns >= self._began_ns
        except OSError:
            return False


def _members_of(sdist: Path) -> dict[str, Stamp]:
    members = {}
    with tarfile.open(sdist) as archive:
        for member in archive:
            name = member.name.partition("/")[2]
            if not (member.isdir() or ".egg-info/" in name):
                file = archive.extractfile(member) if member.isfile() else None
                members[name] = Stamp.of(file.read(), member.mode) if file else NO_FILE
    return members


def _contents_of(wheel: Path) -> tuple[str, dict[str, str]]:
    """The headers of its metadata, and the digest of each other file."""
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        (metadata,) = (it for it in names if re.fullmatch(r"[^/]+\.dist-info/METADATA", it))
        headers = archive.read(metadata).decode(errors="replace").partition("\n\n")[0]
        code = (it for it in names if ".dist-info/" not in it)
        return headers, {name: Stamp.of(archive.read(name), 0).digest for name in code}


def _origins(packed: dict[str, str], stamps: dict[str, Stamp]) -> dict[str, str]:
    by_content = defaultdict(list)
    for name, stamp in stamps.items():
        by_content[stamp.digest].append(name)
    alike = {
        name: [it for it in by_content[digest] if f"/{it}".endswith(f"/{name}")]
        for name, digest in packed.items()
    }
    return {name: found[0] for name, found in alike.items() if len(found) == 1}
