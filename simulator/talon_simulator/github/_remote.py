"""The git side of a repository, which holds the heads of its pull requests."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Remote:
    path: Path
    run_git: Callable[..., str]

    def tip(self, branch: str) -> str | None:
        # Read as a file, since every answer about a pull request asks. Nothing packs these refs.
        ref = self.path / "refs" / "heads" / branch
        return ref.read_text().strip() if ref.is_file() else None

    def commit(self, parent: str, message: str) -> str:
        """A commit that changes no file, and that no ref reaches yet."""
        tree = f"{parent}^{{tree}}"
        return self.run_git(self.path, "commit-tree", "-p", parent, "-m", message, tree)

    def point(self, ref: str, commit: str) -> None:
        (file := self.path / ref).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{commit}\n")

    def delete(self, branch: str) -> None:
        self.run_git(self.path, "update-ref", "-d", f"refs/heads/{branch}")
