"""Where the GitHub token comes from."""

import os
import re

TOKEN_NAMES = ("GH_TOKEN", "GITHUB_TOKEN", "GITHUB_PAT")
TOKEN_FILE = "GH_TOKEN_FILE"
"""Names a file that is read at each use, so a token that expires can be renewed with no restart."""
NO_TOKEN = (
    "no GitHub token: set GH_TOKEN, GITHUB_TOKEN or GITHUB_PAT for the agent. "
    "If GH_TOKEN_FILE is set, it must name a readable file that holds just the token"
)
_LONGEST_TOKEN = 8192
# An engine keeps the token of its launch, and may print it many renewals later.
_REMEMBERED_TOKENS = 200
_tokens_read: dict[str, None] = {}


def token_source() -> str | None:
    names = (TOKEN_FILE, *TOKEN_NAMES)
    return next((name for name in names if os.environ.get(name, "").strip()), None)


def token_may_be_renewed() -> bool:
    return bool(os.environ.get(TOKEN_FILE, "").strip())


def github_token() -> str | None:
    if (source := token_source()) is None:
        return None
    value = os.environ[source].strip()
    # A file without a token is no reason to act as whoever the other variables stand for.
    return _token_in(value) if source == TOKEN_FILE else value


def tokens_from_file() -> list[str]:
    """What the token file holds and has held, for masking."""
    if token_may_be_renewed():
        github_token()
    return list(_tokens_read)


def _token_in(path: str) -> str | None:
    try:
        # Without the flag, a pipe in the file's place would stop the agent.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            content = os.read(descriptor, _LONGEST_TOKEN + 1)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    if len(content) > _LONGEST_TOKEN or not re.fullmatch(rb"[!-~]+", content.strip()):
        return None
    token = content.strip().decode()
    _tokens_read[token] = None
    if len(_tokens_read) > _REMEMBERED_TOKENS:
        _tokens_read.pop(next(iter(_tokens_read)), None)
    return token
