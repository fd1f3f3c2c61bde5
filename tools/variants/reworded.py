"""Other private file names, another rhythm and other words."""

import re

EDITS = {
    # Private file names. Only the suffix `.exit` is promised.
    "jobs/launch.py": {"{job_id}.{nonce}.{kind}": "run-{nonce}.{kind}", ".dispatch.json": ".owner"},
    "jobs/registry.py": {'with_suffix(".lock")': 'with_name(".mutex")', '"talon_jobs"': '"work"'},
    "jobs/pause.py": {"dispatch.paused": "HALT"},
    "operator/sealed.py": {"intent.key": "secret"},
    "operator/intents.py": {'.intent"': '.wish"', '"intents"': '"wishes"'},
    # Rhythm.
    "checks/gate.py": {
        "_POLL_S = 30": "_POLL_S = 23",
        "_RETRY_S = 30": "_RETRY_S = 11",
        "_SETTLING_S = 60": "_SETTLING_S = 130",
    },
    "pipeline/stages.py": {"_POLL_S = 5": "_POLL_S = 13"},
    "operator/worker.py": {
        "_LEASE_S = 30": "_LEASE_S = 45",
        "_ROUND_S = 4": "_ROUND_S = 7",
        "_PRUNE_S = 60": "_PRUNE_S = 50",
    },
    "jobs/stop.py": {
        "SIGTERM, 2": "SIGTERM, 4",
        "_FIRST_POLL_S = 0.02": "_FIRST_POLL_S = 0.1",
    },
    "jobs/wedged.py": {"EVICT_AFTER_S = 60 * 60": "EVICT_AFTER_S = 85 * 60"},
}
# Every message that uses one of these words reads otherwise.
_WORDING = {
    " cannot be ": " can't be ",
    " is not ": " isn't ",
    "there is no ": "found no ",
    " must be ": " has to be ",
    " was not ": " wasn't ",
    " needs ": " requires ",
    "has stopped": "is down",
    "is running": "is under way",
    "Talon is ready.": "All set.",
    "never appeared": "missing",
    "none, so all count": "nothing",
    "an earlier attempt": "previous work",
    "so dispatch": "hence dispatch",
    "You will be woken when it ends.": "Wait for the wake.",
}


def _reworded(literal):
    sentence = literal[0]
    for old, new in _WORDING.items():
        sentence = sentence.replace(old, new)
    return sentence


def reword(source):
    return re.sub(r'"[^"\n]*"', _reworded, source)
