"""Which child process gets which secrets."""

import os

TOKEN_NAMES = ("GH_TOKEN", "GITHUB_TOKEN", "GITHUB_PAT")
NO_TOKEN = "no GitHub token: set GH_TOKEN, GITHUB_TOKEN or GITHUB_PAT for the agent"


def token_source() -> str | None:
    return next((name for name in TOKEN_NAMES if os.environ.get(name, "").strip()), None)


def github_token() -> str | None:
    source = token_source()
    return os.environ[source].strip() if source else None
