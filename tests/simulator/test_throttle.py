"""The simulated dispatcher drops an admitted signal where Sovereign's would."""

from kestrel_sdk.signals import RateLimit, Signal, SignalMode, SourceRegistration, Status

from talon_simulator._host.simulated import throttle


def verdicts(monkeypatch, times_s, limit, key=None):
    mode, judge, found = SignalMode.COGNITION, throttle.Throttle(), []
    source = SourceRegistration("s", dict, mode, frozenset({mode}), rate_limit=limit)
    for now in times_s:
        with monkeypatch.context() as patch:
            patch.setattr(throttle.time, "monotonic", lambda now=now: now)
            found.append(judge.verdict(Signal("s", "k", mode, {}, "did", dedupe_key=key), source))
    return found


def test_rate_limit(monkeypatch):
    found = verdicts(monkeypatch, (0, 1, 2, 61, 200), RateLimit(per_minute=2, per_hour=3))
    assert [it is Status.OK for it in found] == [True, True, False, True, False]


def test_same_key_within_the_window(monkeypatch):
    found = verdicts(monkeypatch, (0, 4, 6), RateLimit(), key="same")
    assert found == [Status.OK, Status.COALESCED, Status.OK]
