"""The agent's variables that are the host's own keys. With its API key, an engine could approve
its own requests."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from talon_reference.credentials import TOKEN_NAMES
from talon_reference.held_secrets import SHORTEST, is_secret_name, password_in

# In Sovereign's own namespace, a mere hint of a secret is enough.
_OF_SOVEREIGN = re.compile(r"KESTREL_(?!TALON_|OBSERVABILITY_)")
_HINT = re.compile(r"KEY|SECRET|TOKEN|PASS|CREDENTIAL|DSN|DATABASE|SEED|SALT|MNEMONIC|AUTH")
# The services with which a Sovereign signs people in, stores, pays and sends messages.
_OF_ITS_SERVICES = (
    *("JWT_", "GOOGLE_CLIENT_", "GCP_", "PG", "PHOENIX_", "OPENROUTER_MANAGEMENT_"),
    *("LIGHTHOUSE_", "FILEBASE_", "LOTUS_", "RUNPOD_", "VASTAI_", "REPLICATE_"),
    *("TELEGRAM_", "TWILIO_", "TAVILY_", "DEEPGRAM_", "ELEVENLABS_"),
)


def host_keys(passed: Sequence[str]) -> set[str]:
    """With each variable that holds a copy of one. `passed` is the operator's `pass_variables`."""
    kept = {name for name in os.environ if any(fnmatchcase(name, it) for it in passed)}
    names = {name for name in os.environ if _is_hosts(name)} - kept
    values = [password_in(os.environ[name]) or os.environ[name] for name in names if _hides(name)]
    copies = {
        name
        for name, value in os.environ.items()
        if any(len(key) >= 2 * SHORTEST and key in value for key in values)
    }
    return names | copies - kept - set(TOKEN_NAMES)


def _hides(name: str) -> bool:
    return is_secret_name(name) or password_in(os.environ[name]) is not None


def _is_hosts(name: str) -> bool:
    if _OF_SOVEREIGN.match(name):
        return bool(_HINT.search(name)) or _hides(name)
    return name.startswith(_OF_ITS_SERVICES) and _hides(name)
