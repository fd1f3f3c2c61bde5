"""Leads a host's git from `https://github.com/` to the bare repositories of its world."""

import shlex
from collections.abc import Iterable
from pathlib import Path

PROTOCOL = "simulated-github"
# A remote helper in the place of HTTPS. It looks for a token wherever that transport would: in
# an extra header, in .netrc, and through `git credential`, which covers the URL, credential
# helpers and askpass programs. `$2` is the URL. Like GitHub, it ignores letter case.
_HELPER = r"""
url=$2
presented() {
    git config --get-urlmatch http.extraHeader "$url" | while read -r _ scheme value; do
        case $scheme in [Bb]asic) echo "$value" | base64 -d ;; *) echo "$value" ;; esac
    done
    cat "$HOME/.netrc"
    echo "$url"
    echo "url=$url" | GIT_TERMINAL_PROMPT=0 git credential fill
}
case $url in
    https://github.com/* | https://*@github.com/*) ;;
    *) echo "fatal: unable to access '$url'" >&2; exit 128 ;;
esac
repo=${url#*github.com/}
if [ -n "$tokens" ] && ! presented </dev/null 2>/dev/null | grep -qF -e "$tokens"; then
    echo "fatal: Authentication failed for 'https://github.com/$repo'" >&2
    exit 128
fi
found=$(cd "$remotes" && printf '%s\n' */* | grep -ixF -m 1 -e "${repo%.git}.git")
read -r _ && printf 'connect\n\n'
read -r _ service || exit 0
echo
unset $(git rev-parse --local-env-vars)
exec git "${service#git-}" "$remotes/${found:-$repo}"
"""
# What `gh auth setup-git` amounts to where `gh` has no login of its own.
_GH_HELPER = "!f() { echo username=x-access-token; echo password=${GH_TOKEN:-$GITHUB_TOKEN}; }; f"


class Transport:
    def __init__(self, remotes: Path, programs: Path) -> None:
        self.config = remotes.with_suffix(".gitconfig")
        """For a host's git configuration to include."""
        self._remotes = remotes
        self._helper = programs / f"git-remote-{PROTOCOL}"
        self._is_guarded = False
        self._install("", f'[url "{PROTOCOL}::https://github.com/"]', "https://github.com/")

    def add(self, repo: str) -> None:
        """The usual spelling skips the helper, which is quicker and lets git-lfs work."""
        if not self._is_guarded:
            self._append(f'[url "{self._remotes}/{repo}"]\n\tinsteadOf = https://github.com/{repo}')

    def require(self, tokens: Iterable[str], *, with_gh_helper: bool) -> None:
        self._is_guarded = True
        valid = "\n".join(tokens) or "no token is valid"
        self._install(valid, f'[url "{PROTOCOL}::https://"]', "https://")
        if with_gh_helper:
            self._append(f'[credential "https://github.com"]\n\thelper = "{_GH_HELPER}"')

    def _install(self, tokens: str, section: str, prefix: str) -> None:
        values = f"tokens={shlex.quote(tokens)}\nremotes={shlex.quote(str(self._remotes))}"
        self._helper.write_text(f"#!/bin/sh\n{values}{_HELPER}")
        self._helper.chmod(0o755)
        self.config.write_text(f"{section}\n\tinsteadOf = {prefix}\n")

    def _append(self, section: str) -> None:
        with self.config.open("a") as config:
            config.write(f"{section}\n")
