"""The variables that git, test commands and triggers get. None runs the operator's own code."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase

from talon_reference.held_secrets import is_secret_name, password_in

_BASIC = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "TERM", "NO_COLOR", "CI"),
    *("LANG", "LANGUAGE", "LC_*", "XDG_*", "LD_LIBRARY_PATH"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
)
_FOR_GIT = ("GIT_*", "SSH_AUTH_SOCK")
_FOR_TRIGGERS = ("NODE_EXTRA_CA_CERTS", "PYENV_*")
_FOR_TESTS = (
    *("VIRTUAL_ENV", "UV_CACHE_DIR", "UV_PYTHON", "UV_PYTHON_INSTALL_DIR", "PYENV_*"),
    *("NODE_EXTRA_CA_CERTS", "PLAYWRIGHT_BROWSERS_PATH", "DISPLAY"),
    *("GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "GIT_ALLOW_PROTOCOL"),
)


def for_git(passed: Sequence[str]) -> dict[str, str]:
    """`passed` is the operator's `pass_variables`."""
    return _listed(_FOR_GIT) | _matching(passed)


def for_tests(passed: Sequence[str]) -> dict[str, str]:
    return _without_passwords(_listed(_FOR_TESTS)) | _matching(passed)


def for_triggers(passed: Sequence[str]) -> dict[str, str]:
    """`passed` is the operator's `trigger_variables`."""
    return _without_passwords(_listed(_FOR_TRIGGERS)) | _matching(passed)


def _without_passwords(variables: dict[str, str]) -> dict[str, str]:
    # Only git gets a proxy's password, since it keeps that to itself.
    return {name: value for name, value in variables.items() if not password_in(value)}


def _listed(patterns: Sequence[str]) -> dict[str, str]:
    found = _matching((*_BASIC, *patterns))
    return {name: value for name, value in found.items() if not is_secret_name(name)}


def _matching(patterns: Sequence[str]) -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, pattern) for pattern in patterns)
    }
