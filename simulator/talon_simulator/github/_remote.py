"""The git side of a repository, which holds the heads of its pull requests."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Remote:
    path: Path
    run_git: Callable[..., str]
    _cancels_out: dict[str, bool] = field(default_factory=dict)
    _commits: dict[str, list[str]] = field(default_factory=dict)

    def tip(self, branch: str) -> str | None:
        # Read as a file, since every answer about a pull request asks. Nothing packs these refs.
        ref = self.path / "refs" / "heads" / branch
        return ref.read_text().strip() if ref.is_file() else None

    def commit(self, parent: str, message: str) -> str:
        """A commit that changes no file, and that no ref reaches yet."""
        tree = f"{parent}^{{tree}}"
        return self.run_git(self.path, "commit-tree", "-p", parent, "-m", message, tree)

    def commits_of(self, head: str) -> list[str]:
        """Those that the default branch lacks, oldest first."""
        if head not in self._commits:
            listed = self.run_git(self.path, "rev-list", "--reverse", f"HEAD..{head}", "--")
            self._commits[head] = listed.split()
        return self._commits[head]

    def cancels_out(self, commit: str) -> bool:
        """Commits that never changed a file stand for any change, as those of `commit` do."""
        if commit not in self._cancels_out:
            net = self.run_git(self.path, "diff", "--name-only", f"HEAD...{commit}")
            each = net or self.run_git(
                self.path, "log", "--format=", "--name-only", f"HEAD..{commit}"
            )
            self._cancels_out[commit] = bool(each and not net)
        return self._cancels_out[commit]

    def point(self, ref: str, commit: str) -> None:
        (file := self.path / ref).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{commit}\n")

    def delete(self, branch: str) -> None:
        self.run_git(self.path, "update-ref", "-d", f"refs/heads/{branch}")
