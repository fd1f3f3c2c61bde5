"""The published feature as a project folder."""

import subprocess
import sys
import tarfile
from pathlib import Path

from talon_conformance._files import cache_directory

_NAME = "kestrel-feature-talon"


def unpack(version: str, into: Path) -> Path:
    folder = f"{_NAME.replace('-', '_')}-{version}"
    archive = cache_directory() / "sdist" / f"{folder}.tar.gz"
    if not archive.exists():
        words = ["download", "-q", "--no-deps", "--no-binary", _NAME, "-d", str(archive.parent)]
        subprocess.run([sys.executable, "-m", "pip", *words, f"{_NAME}=={version}"], check=True)
    with tarfile.open(archive) as opened:
        opened.extractall(into, filter="data")
    return into / folder
