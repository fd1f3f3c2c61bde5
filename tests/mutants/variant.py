"""`python -m mutants.variant [CLAUSE...]`: a feature that differs in all that is free must pass."""

import re
import sys

from mutants.judge import PACKAGE, edited_copy
from talon_conformance._report import text
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import Selection
from talon_conformance.cli import common

# A stand-in for the few names of httpx that the client uses, over urllib.
_OVER_URLLIB = """
import asyncio, json, urllib.error, urllib.request
from types import SimpleNamespace

HTTPError = OSError


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_):
        return None


class Response:
    def __init__(self, raw, method):
        self.status_code, self.headers, self.content = raw.status, raw.headers, raw.read()
        self.reason_phrase, self.request = raw.reason, SimpleNamespace(method=method)
        self.is_success, self.is_server_error = 200 <= raw.status < 300, raw.status >= 500

    def json(self):
        return json.loads(self.content)


class AsyncClient:
    def __init__(self, base_url, headers, **_):
        self._base, self._headers = base_url, headers

    async def aclose(self):
        pass

    async def request(self, method, path, json=None):
        return await asyncio.to_thread(self._send, method, self._base + path, json)

    def _send(self, method, url, body):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(url, data, self._headers, method=method)
        try:
            raw = urllib.request.build_opener(_NoRedirect).open(request, timeout=30)
        except urllib.error.HTTPError as refusal:
            raw = refusal
        if raw.status in (301, 307) and raw.headers["location"].startswith(self._base + "/"):
            return self._send(method, raw.headers["location"], body)
        return Response(raw, method)
"""
_EDITS = {
    "github/client.py": {"import httpx": "from talon_reference import wire as httpx"},
    # Private file names. Only the suffix `.exit` is promised.
    "jobs/launch.py": {"{job_id}.{nonce}.{kind}": "run-{nonce}.{kind}", ".dispatch.json": ".owner"},
    "jobs/registry.py": {"jobs.lock": ".mutex"},
    "jobs/pause.py": {"dispatch.paused": "HALT"},
    "coordinator.py": {'state / "talon_jobs"': 'state / "work"'},
    "operator/sealed.py": {"intent.key": "secret"},
    "operator/intents.py": {'.intent"': '.wish"', '"intents"': '"wishes"'},
    # Rhythm.
    "checks/gate.py": {
        "_POLL_S = 60": "_POLL_S = 23",
        "_RETRY_S = 30": "_RETRY_S = 11",
        "_SETTLING_S = 60": "_SETTLING_S = 130",
    },
    "pipeline/stages.py": {"_POLL_S = 5": "_POLL_S = 13"},
    "operator/worker.py": {
        "_LEASE_S = 30": "_LEASE_S = 45",
        "_ROUND_S = 4": "_ROUND_S = 7",
        "_PRUNE_S = 60": "_PRUNE_S = 50",
    },
    "jobs/supervisor.py": {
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


def sources():
    found = {str(path.relative_to(PACKAGE)): path.read_text() for path in PACKAGE.rglob("*.py")}
    for name, edits in _EDITS.items():
        for old, new in edits.items():
            assert old in found[name], f"{name} no longer holds {old}"
            found[name] = found[name].replace(old, new)
    reworded = {name: _reword_strings(source) for name, source in found.items()}
    return reworded | {"wire.py": _OVER_URLLIB}


def _reword_strings(source):
    return re.sub(r'"[^"\n]*"', _reworded, source)


def main():
    selection = Selection.of(clauses=sys.argv[1:])
    selected = selection.among(runner.all_cases())
    with edited_copy(sources()) as target:
        options = RunOptions(target=target, selection=selection)
        workers = common.default_workers(len(selected), "simulated")
        report = runner.run(options, selected, workers=workers, strict=True)
    text.show(common.console(), report)
    sys.exit(report.exit_code())


if __name__ == "__main__":
    main()
