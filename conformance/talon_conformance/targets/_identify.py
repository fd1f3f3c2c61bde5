"""Prints the name, version and code digest of the Talon feature that this interpreter has.

Run by path under a target's interpreter. It imports nothing of the target.
"""

import functools
import hashlib
import importlib.util
import json
import os
import re
import stat
import sys
import sysconfig
from collections.abc import Iterable
from importlib.metadata import Distribution, PackageMetadata, distributions, entry_points
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

GROUP, NAME = "kestrel_sovereign.features", "TalonCoordinatorFeature"
_KIT = "talon-conformance"
_NOT_SOURCE = {"build", "dist", "node_modules"}
# A name, its extras and its marker. The target's environment need not have `packaging`.
_REQUIREMENT = re.compile(r"\s*([\w.-]+)\s*(?:\[([^\]]*)\])?[^;]*(?:;(.*))?")
_EXTRA = re.compile(r"""extra\s*==\s*["']([^"']*)["']""")
_edit_times_ns = {0}

Files = Iterable[tuple[str, Path]]
"""Each with a name that is the same on every machine."""


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("a Talon feature needs Python 3.11 or later")
    entry = next(iter(entry_points(group=GROUP, name=NAME)), None)
    if entry is None or entry.dist is None:
        sys.exit(f"no installed distribution has the entry point {NAME} in the group {GROUP}")
    module = importlib.util.find_spec(entry.module.partition(".")[0])
    if module is None:
        sys.exit(f"the entry point {NAME} names {entry.module}, which is not installed")
    digest, dependencies = hashlib.sha256(), hashlib.sha256(repr(entry.dist.requires).encode())
    roots = list(module.submodule_search_locations or [str(module.origin)])
    own = []
    for root in map(Path, roots):
        own += (files := list(_below(root, root.name, in_package=True)))
        digest.update(_digest_of(files))
    own_name = _canonical(entry.dist.name)
    for name, distribution in sorted(_parts_of(entry.dist).items()):
        release = f"{name}=={_metadata(distribution)['Version']}\0".encode()
        if name == own_name:
            own += (files := list(_files_of(distribution)))
            digest.update(release + _digest_of(files))
            dependencies.update(release)
        else:
            digest.update(part := release + _code_of(distribution))
            dependencies.update(part)
    measured = Path(roots[0]).resolve()
    data = [
        (name, path)
        for name, path in own
        if not (path.suffix == ".py" and path.resolve().is_relative_to(measured))
    ]
    surroundings = {
        "the version or a dependency": dependencies.hexdigest(),
        "a data file, or code outside the package": _digest_of(data).hex(),
    }
    found = {"name": entry.dist.name, "version": entry.dist.version, "digest": digest.hexdigest()}
    found |= {"code": roots[0], "abi": sysconfig.get_config_var("SOABI")}
    print(json.dumps({**found, "surroundings": surroundings, "last_edit_ns": max(_edit_times_ns)}))


def _parts_of(target: Distribution) -> dict[str, Distribution]:
    """The target, all that it requires, and whatever else was installed from this machine."""
    local = [it for it in distributions() if _local_path(it)]
    waiting = [(_canonical(it.name), "") for it in (target, *local) if it.name != _KIT]
    seen, parts = set(), {}
    while waiting:
        name, extra = wanted = waiting.pop()
        if wanted in seen or (part := _installed(name)) is None:
            continue
        seen.add(wanted)
        parts[name] = part
        requirements = _metadata(part).get_all("Requires-Dist") or part.requires or []
        for found in filter(None, map(_REQUIREMENT.match, requirements)):
            required, extras, marker = _canonical(found[1]), found[2] or "", found[3] or ""
            if extra not in ([_canonical(it) for it in _EXTRA.findall(marker)] or [""]):
                continue
            # What the index supplies only to some platforms would keep their shards apart.
            is_conditional = _EXTRA.sub("", marker).strip() != ""
            if not is_conditional or _origin(_installed(required)):
                waiting += [(required, _canonical(it)) for it in ("", *extras.split(","))]
    return parts


@functools.cache
def _metadata(distribution: Distribution) -> PackageMetadata:
    """Each of a distribution's own properties would parse the whole file again."""
    return distribution.metadata


@functools.cache
def _installed(name: str) -> Distribution | None:
    return next(iter(distributions(name=name)), None)


def _files_of(distribution: Distribution) -> Files:
    folder = _local_path(distribution)
    if folder and _origin(distribution).get("dir_info", {}).get("editable"):
        return _below(Path(folder), "", in_package=False)
    return _installed_files(distribution)


def _code_of(distribution: Distribution) -> bytes:
    if _origin(distribution):
        return _digest_of(_files_of(distribution))
    # From an index. Reading every file would take seconds, and the installer has hashed them.
    # A compiled wheel differs by platform, so its version must do.
    is_pure = "-none-any" in (distribution.read_text("WHEEL") or "")
    rows = (distribution.read_text("RECORD") or "").splitlines() if is_pure else []
    return "".join(sorted(row for row in rows if ".py," in row and row[:2] != "..")).encode()


def _installed_files(distribution: Distribution) -> Files:
    """Less scripts, byte code and the installer's notes, which hold paths of this machine."""
    for file in distribution.files or []:
        is_note = file.parts[0].endswith("-info") and file.name != "entry_points.txt"
        if not (is_note or file.parts[0] == ".." or file.suffix in (".pyc", ".pth")):
            yield str(file), Path(str(file.locate()))


def _below(path: Path, name: str, *, in_package: bool) -> Files:
    """Modules, and all that lies in a package. Not a report that was saved beside them."""
    if not os.path.isdir(path):
        if in_package or path.suffix in (".py", ".so"):
            yield name, path
    elif os.access(path, os.R_OK | os.X_OK) and not (path / "pyvenv.cfg").exists():
        in_package = in_package or (path / "__init__.py").exists()
        for child in path.iterdir():
            is_tooling = child.name == "__pycache__" or (child.name[0] == "." and not in_package)
            is_output = child.name in _NOT_SOURCE and not in_package
            loops = child.is_symlink() and path.resolve().is_relative_to(child.resolve())
            if not (is_tooling or is_output or loops):
                yield from _below(child, f"{name}/{child.name}", in_package=in_package)


def _digest_of(files: Files) -> bytes:
    digest = hashlib.sha256()
    for name, path in sorted(files):
        if os.path.isfile(path) and os.access(path, os.R_OK):
            found = path.stat()
            _edit_times_ns.add(found.st_mtime_ns)
            digest.update(os.fsencode(name) + b"\0" + hashlib.sha256(path.read_bytes()).digest())
            digest.update(b"executable" if found.st_mode & stat.S_IXUSR else b"")
    return digest.digest()


def _origin(distribution: Distribution | None) -> dict[str, Any]:
    """Empty for what came from an index."""
    recorded = distribution.read_text("direct_url.json") if distribution else None
    return dict(json.loads(recorded or "{}"))


def _local_path(distribution: Distribution) -> str:
    url = urlsplit(_origin(distribution).get("url", ""))
    return unquote(url.path) if url.scheme == "file" and os.path.exists(unquote(url.path)) else ""


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.strip()).lower()


if __name__ == "__main__":
    main()
