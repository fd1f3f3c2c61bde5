"""The secrets in the agent's environment, and the forms in which a program may print them."""

import base64
import functools
import itertools
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

from talon_reference import fingerprints
from talon_reference.credentials import TOKEN_NAMES, tokens_from_file

SHORTEST = 8
"""Masking a shorter value would destroy ordinary words."""
_SHORTEST_START = 6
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
_HEX_KEY = re.compile(r"[0-9a-fA-F]{24,}")
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/]+)@")
_URL_TOKEN = re.compile(r"://(\w{16,}):?@")
# In JSON, a connection string or a URL's query.
_FIELD = re.compile(
    r"(?:pass(?:word|wd)?|pwd|secret|token|key|sig(?:nature)?)(?:\"\s*:\s*\"|=)([^\s\"';&,]+)",
    re.IGNORECASE,
)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _ABOUT_A_SECRET.search(name)


def password_in(value: str) -> str | None:
    found = _URL_PASSWORD.search(value)
    return found[1] if found else None


@dataclass(frozen=True)
class _Parts:
    """A program may show a secret cut short, or over the rows of a hex dump."""

    signs: frozenset[str]
    """Parts that are too long to be in a text by chance."""
    short: frozenset[str]
    """Parts that count once a sign is there."""

    @classmethod
    def of_key(cls, key: str) -> "_Parts":
        return cls(frozenset(_windows(key, 10, 3)), frozenset(_windows(key, 6)))

    @classmethod
    def in_hex(cls, secret: str) -> "_Parts":
        digits = os.fsencode(secret).hex()
        cases = (digits, digits.upper())
        signs = [window for it in cases for window in _windows(it, 12, 8)]
        short = [window for it in cases for window in _windows(it, 8, 2)]
        return cls(frozenset(signs), frozenset([*short, *_windows(secret, 6)]))


def _windows(text: str, width: int, step: int = 1) -> list[str]:
    return [text[at : at + width] for at in range(0, len(text) - width, step)] + [text[-width:]]


@dataclass(frozen=True, eq=False)
class HeldSecrets:
    forms: frozenset[str]
    """Every form of every secret, without white space."""
    escaped: tuple[re.Pattern[str], ...]
    """For each secret with symbols, which every language escapes in a way of its own."""
    parts: tuple[_Parts, ...]
    former: fingerprints.Fingerprints
    """Of the secrets that engines were given, and that the agent no longer has."""

    def found_in(self, squeezed: str) -> set[str]:
        has = squeezed.__contains__
        found = set(filter(has, self.forms))
        for pattern in self.escaped:
            found.update(pattern.findall(squeezed))
        for parts in self.parts:
            if any(map(has, parts.signs)):
                found.update(filter(has, parts.short))
        return found | self.former.found_in(squeezed)

    def begun_at_end_of(self, squeezed: str) -> int:
        """How many of its last characters are the start of a form, if too many for chance."""
        last = squeezed[-_SHORTEST_START:]
        lengths = (
            length
            for form in self.forms
            if last in form
            for length in range(_SHORTEST_START, len(form))
            if form.endswith(last, 0, length) and squeezed.endswith(form[:length])
        )
        return max(lengths, default=0)


def held_forms() -> HeldSecrets:
    return _held(_secrets(), fingerprints.known())


def remember_secrets(directory: Path) -> None:
    """Before a launch, since the engine keeps them even if the agent restarts with others."""
    secrets = _secrets()
    fingerprints.add(directory, {*map(_squeezed, secrets), *_lines_of(secrets)})


def _secrets() -> frozenset[str]:
    return _secrets_in(tuple(os.environ.items()), tuple(tokens_from_file()))


@functools.lru_cache(maxsize=1)
def _secrets_in(variables: tuple[tuple[str, str], ...], tokens: tuple[str, ...]) -> frozenset[str]:
    secrets = {*tokens, *(value.strip() for name, value in variables if name in TOKEN_NAMES)}
    for name, value in variables:
        found = {value.strip()} if is_secret_name(name) else set()
        found |= {password_in(value) or "", *_FIELD.findall(value), *_URL_TOKEN.findall(value)}
        if not value.startswith(("/", "did:")):
            found |= set(_random_runs(value))
        # As in `postgres:postgres@`. It is too common a word to mask, and protects nothing.
        stock = {it for it in found if it.isalpha() and f"{name} {value}".lower().count(it) > 1}
        secrets |= found - stock | set(map(unquote, found - stock))
    return frozenset(secret for secret in secrets if len(secret) >= SHORTEST)


def _random_runs(text: str) -> Iterator[str]:
    """Capitals, small letters and digits alternate more often in a key than in any name."""
    for run in re.findall(r"[A-Za-z0-9]{20,}", text):
        kinds = [(character.isdigit(), character.isupper()) for character in run]
        changes = sum(one != other for one, other in itertools.pairwise(kinds))
        # Every JSON web token begins with the same header.
        if len(set(kinds)) == 3 and changes >= 0.4 * len(run) and not run.startswith("eyJ"):
            yield run


@functools.lru_cache(maxsize=1)
def _held(secrets: frozenset[str], known: fingerprints.Fingerprints) -> HeldSecrets:
    forms = [form for secret in secrets for form in _forms_of(secret)] + _lines_of(secrets)
    squeezed = frozenset(map(_squeezed, forms))
    escaped = filter(None, map(_with_any_escapes, map(_squeezed, secrets)))
    one_liners = [_squeezed(secret) for secret in secrets if len(secret) <= 256]
    keys = [key for it in one_liners for key in (*_random_runs(it), *_HEX_KEY.findall(it))]
    parts = (*map(_Parts.of_key, keys), *map(_Parts.in_hex, one_liners))
    return HeldSecrets(squeezed, tuple(escaped), parts, known.without(squeezed))


def _with_any_escapes(secret: str) -> re.Pattern[str] | None:
    core = re.sub(r"^\W+|\W+$", "", secret, flags=re.ASCII)
    letters = len(re.findall(r"\w", core, re.ASCII))
    if not SHORTEST <= letters < len(secret) <= 128:
        return None
    # An escape such as `&#x26;` has six characters for one.
    pattern = re.sub(r"\W+", lambda it: f".{{1,{6 * len(it[0])}}}?", core, flags=re.ASCII)
    return re.compile(pattern)


def _lines_of(secrets: frozenset[str]) -> list[str]:
    """A secret of many lines may be shown in part, or with a logger's prefix before each line."""
    texts = (secret.replace("\\n", "\n").replace("\r", "") for secret in secrets)
    return [part for text in texts if "\n" in text for part in _PART.findall(text)]


def _squeezed(text: str) -> str:
    return "".join(text.split())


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
