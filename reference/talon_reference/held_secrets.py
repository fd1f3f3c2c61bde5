"""The secrets in the agent's environment, and the forms in which a program may print them."""

import base64
import functools
import json
import os
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus, unquote

from talon_reference.credentials import github_token, tokens_from_file

SHORTEST = 8
"""Masking a shorter value would destroy ordinary words."""
_SECRET_NAME = re.compile(
    r"(SECRETS?|TOKEN|PASSWORDS?|PASSWD|PASSPHRASE|MNEMONIC|APIKEY|_KEY)(_|$)"
    r"|(^|_)(KEYS?|PAT|PASS|SK|AUTH|CREDENTIALS?|COOKIE|DSN|WEBHOOK(_URL)?)$",
    re.IGNORECASE,
)
_ABOUT_A_SECRET = re.compile(
    r"^GIT_CONFIG_KEY_|^GIT_SSL_KEY$"
    r"|(SECRETS?|TOKEN|PASSWORD|KEY)_(\w+_)?(FILE|PATH|DIR|URL|ENDPOINT|NAME|TYPE|MODE|LIMIT)$",
    re.IGNORECASE,
)
# A line of a key's body, or a long run of such characters in a file of credentials.
_PART = re.compile(r"^[A-Za-z0-9+/=]{16,}$|^[A-Za-z0-9+/]{8,}=+$|[\w+/=-]{32,}", re.MULTILINE)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/]+)@")


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _ABOUT_A_SECRET.search(name)


def password_in(value: str) -> str | None:
    found = _URL_PASSWORD.search(value)
    return found[1] if found else None


def held_forms() -> frozenset[str]:
    """Every form of every secret, without white space."""
    return _forms_in(tuple(os.environ.items()), (github_token() or "", *tokens_from_file()))


@functools.lru_cache(maxsize=1)
def _forms_in(variables: tuple[tuple[str, str], ...], tokens: tuple[str, ...]) -> frozenset[str]:
    secrets = set(tokens)
    for name, value in variables:
        if is_secret_name(name):
            secrets.add(value.strip())
        if password := password_in(value):
            secrets |= {password, unquote(password)}
    forms = [form for secret in secrets if len(secret) >= SHORTEST for form in _forms_of(secret)]
    # A secret of many lines may be shown in part, or with a logger's prefix before each line.
    texts = (secret.replace("\\n", "\n").replace("\r", "") for secret in secrets)
    forms += [part for text in texts if "\n" in text for part in _PART.findall(text)]
    return frozenset("".join(form.split()) for form in forms)


def _forms_of(secret: str) -> Iterator[str]:
    data, in_json = os.fsencode(secret), json.dumps(secret)[1:-1]
    yield from (secret, in_json, in_json.replace("/", r"\/"), data.hex(), data.hex().upper())
    yield from (quote(data), quote(data, safe=""), quote_plus(data))
    # Inside a longer text, base64 depends on where it begins. The characters at either end
    # depend on its neighbours too.
    for offset, mixed in ((0, 0), (1, 2), (2, 3)):
        whole_characters = (offset + len(data)) * 8 // 6
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(bytes(offset) + data).decode()[mixed:whole_characters]
