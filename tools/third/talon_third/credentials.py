"""The agent's GitHub token: finding it, and keeping it out of answers."""

import os

VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN", "GITHUB_PAT")
MISSING = f"there is no GitHub token in any of {', '.join(VARIABLES)}"


def token() -> str | None:
    return next(filter(None, map(os.environ.get, VARIABLES)), None)


def masked(text: str) -> str:
    for secret in filter(None, map(os.environ.get, VARIABLES)):
        text = text.replace(secret, "[token]")
    return text
