"""Prints the name, version and code digest of the Talon feature that this interpreter has.

Run by path under a target's interpreter. It imports nothing of the target.
"""

import hashlib
import importlib.util
import json
import sys
import sysconfig
from importlib.metadata import entry_points
from pathlib import Path

GROUP, NAME = "kestrel_sovereign.features", "TalonCoordinatorFeature"


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("a Talon feature needs Python 3.11 or later")
    entry = next(iter(entry_points(group=GROUP, name=NAME)), None)
    if entry is None or entry.dist is None:
        sys.exit(f"no installed distribution has the entry point {NAME} in the group {GROUP}")
    module = importlib.util.find_spec(entry.module.partition(".")[0])
    if module is None:
        sys.exit(f"the entry point {NAME} names {entry.module}, which is not installed")
    digest = hashlib.sha256()
    for root in map(Path, module.submodule_search_locations or [str(module.origin)]):
        for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(f"{path.relative_to(root.parent)}\0".encode() + path.read_bytes())
    found = {"name": entry.dist.name, "version": entry.dist.version, "digest": digest.hexdigest()}
    print(json.dumps({**found, "abi": sysconfig.get_config_var("SOABI")}))


if __name__ == "__main__":
    main()
