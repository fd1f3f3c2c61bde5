"""Wraps everything that the reference says. This file is copied into the distorted target.

Each host reads a seed from the file `seed` beside it, and notes in `log` what it distorts.
"""

import contextlib
import copy
import dataclasses
import functools
import json
import logging
import os
import random
import shlex
import subprocess
from pathlib import Path
from types import SimpleNamespace

import httpx
from starlette.responses import Response
from talon_reference.misshapen.values import (
    distorted,
    distorted_options,
    distorted_words,
    odd_error,
    odd_value,
)

from talon_reference import feature, wait_provider, workflows
from talon_reference.pipeline.stages import Stages
from talon_reference.tools import filing

HERE = Path(__file__).parent
# What most cases meet early, and often, must be rare, or nothing later would ever be reached.
_LATE = ("tool", "feature", "github", "gh", "operator")
CHANCES = {
    "tool": 0.25,
    "provider": 0.2,
    "feature": 0.8,
    "configuration": 0.05,
    "stage": 0.3,
    "signal": 0.8,
    "spec": 0.4,
    "log": 0.05,
    "github": 0.5,
    "engine": 0.7,
    "gh": 0.8,
    "operator": 0.3,
    "state": 0.15,
}


@functools.cache
def _random():
    return random.Random((HERE / "seed").read_text())


@functools.cache
def _chosen_channels():
    dice = random.Random(f"channels {(HERE / 'seed').read_text()}")
    return [channel for channel in CHANCES if dice.random() < (0.8 if channel in _LATE else 0.35)]


def strikes(channel):
    if channel not in _chosen_channels() or _random().random() >= CHANCES[channel]:
        return False
    # A case may have made every write fail.
    with contextlib.suppress(OSError), (HERE / "log").open("a") as log:
        print(channel, file=log)
    return True


def _distorted_answer(answer):
    dice = _random()
    if dice.random() < 0.1:
        raise odd_error(dice)
    if not dataclasses.is_dataclass(answer) or dice.random() < 0.1:
        return distorted(answer, dice)
    changed = copy.copy(answer)
    names = [field.name for field in dataclasses.fields(answer)]
    likeliest = [name for name in names if name in ("data", "payload")]
    name = dice.choice(likeliest if dice.random() < 0.75 else names)
    object.__setattr__(changed, name, distorted(getattr(answer, name), dice))
    return changed


def _answering(channel, method):
    @functools.wraps(method)
    async def wrapped(*positional, **named):
        answer = await method(*positional, **named)
        return _distorted_answer(answer) if strikes(channel) else answer

    return wrapped


def _answering_at_once(channel, function):
    def wrapped(*positional, **named):
        answer = function(*positional, **named)
        return _distorted_answer(answer) if strikes(channel) else answer

    return wrapped


def _wrap_answers():
    kind = feature.TalonCoordinatorFeature
    for name in dir(kind):
        if hasattr(getattr(kind, name), "_tool_schema"):
            setattr(kind, name, _answering("tool", getattr(kind, name)))
    provider = wait_provider.WaitProvider
    asked = ("poll", "active_handles", "origin_session_id", "finished_runs", "workspace_readiness")
    for name in asked:
        setattr(provider, name, _answering("provider", getattr(provider, name)))
    for name in ("dispatch", "approval", "watch", "verify_ci", "timeout"):
        setattr(Stages, name, _answering("stage", getattr(Stages, name)))
    kind.get_config = _answering("feature", kind.get_config)
    kind.health = _answering_at_once("feature", kind.health)
    wait_provider.Signal = _answering_at_once("signal", wait_provider.Signal)


def _wrap_configuration():
    kind = feature.TalonCoordinatorFeature
    set_config, schema = kind.set_config, kind.config_schema.fget

    async def forgetful(self, config):
        if not strikes("configuration"):
            await set_config(self, config)

    def odd_schema(self):
        # The SDK reads every property whenever it lists the tools.
        is_due = _random().random() < 0.3 and strikes("configuration")
        return distorted(schema(self), _random()) if is_due else schema(self)

    kind.set_config, kind.config_schema = forgetful, property(odd_schema)


def _wrap_host_calls():
    call = workflows._call

    async def wrapped(host, tool, **arguments):
        if strikes("log"):
            text = _random().choice(("%s", "%d", "%s %s", odd_value(_random(), only_json=True)))
            logging.getLogger(__name__).error(text, odd_value(_random(), only_json=True))
        if arguments and strikes("spec"):
            arguments = {key: distorted(value, _random()) for key, value in arguments.items()}
        return await call(host, tool, **arguments)

    workflows._call = wrapped


def _wrap_github():
    request = httpx.AsyncClient.request

    async def wrapped(self, method, url, *, json=None, **options):
        dice = _random()
        if not strikes("github"):
            return await request(self, method, url, json=json, **options)
        if json is None or dice.random() < 0.3:
            parts = distorted_words(url.replace("?", "/?").split("/"), dice)
            url = "/".join(parts).replace("/?", "?") + dice.choice(("", "", "9" * 5000))
            method = dice.choice((method, method, method, "POST", "HEAD", "x"))
            return await request(self, method, url, json=json, **options)
        junk = dice.choice((b"\xff", b"[" * 100_000, b"[" * 600 + b"]" * 600, b"9" * 5000))
        body = junk if dice.random() < 0.2 else _as_bytes(distorted(json, dice, only_json=True))
        return await request(self, method, url, content=body, **options)

    httpx.AsyncClient.request = wrapped


def _wrap_command_lines():
    start = subprocess.Popen.__init__

    def wrapped(self, args, *positional, **named):
        engine = [at for at, word in enumerate(args) if str(word).endswith("/kestrel-talon")]
        if engine and len(args) > engine[0] + 2 and strikes("engine"):
            args = [*args[: engine[0] + 1], *distorted_options(args[engine[0] + 1 :], _random())]
        start(self, args, *positional, **named)

    def join(words):
        odd = [words[0], *distorted_options(words[1:], _random())] if strikes("gh") else words
        return shlex.join(odd)

    subprocess.Popen.__init__ = wrapped
    filing.shlex = SimpleNamespace(join=join)


def _wrap_operator():
    send = Response.__call__

    async def wrapped(self, *arguments):
        dice = _random()
        if strikes("operator"):
            match dice.randrange(10):
                case 0:
                    raise odd_error(dice)
                case 1:
                    self.status_code = odd_value(dice)
                case 2:
                    self.raw_headers = [(b"content-type", b"text/plain; charset=rot13")]
                case _:
                    self.body = _distorted_document(self.body)
        await send(self, *arguments)

    Response.__call__ = wrapped


def _wrap_state():
    replace = os.replace

    def wrapped(staged, path):
        if not strikes("state"):
            replace(staged, path)
        elif _random().random() < 0.7:
            Path(staged).write_bytes(_distorted_document(Path(staged).read_bytes()))
            replace(staged, path)

    os.replace = wrapped


def _distorted_document(content):
    dice = _random()
    with contextlib.suppress(ValueError):
        if dice.random() < 0.8:
            return _as_bytes(distorted(json.loads(content), dice, only_json=True))
    return dice.choice((b"", b"\xff", content[:-2], b"[" * 100_000, b"talon = 1"))


def _as_bytes(document):
    return json.dumps(document).encode()


def install():
    _wrap_answers()
    _wrap_configuration()
    _wrap_host_calls()
    _wrap_github()
    _wrap_command_lines()
    _wrap_operator()
    _wrap_state()
