"""Generated requests, each wrong in at least one way."""

import json
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from talon_conformance.operating import API, CLAIM, Operator
from talon_simulator.console import Login

JUNK = (
    st.none() | st.booleans() | st.floats() | st.integers(max_value=0) | st.text().map("?{}".format)
)
JUNK |= st.lists(st.text(), max_size=2) | st.just({"a": 1})
BODIES = st.one_of(
    st.binary(),
    st.sampled_from([b"[" * 4000, b" " * 5000 + json.dumps(CLAIM).encode(), b"1e999"]),
    st.builds(lambda key, value: CLAIM | {key: value}, st.sampled_from([*CLAIM, "repo"]), JUNK)
    .map(json.dumps)
    .map(str.encode),
    st.sampled_from(list(CLAIM)).map(
        lambda key: json.dumps({k: v for k, v in CLAIM.items() if k != key}).encode()
    ),
)
WORD = st.text(min_size=1).map(lambda text: quote(f"x{text}", safe=""))
PATHS = st.one_of(
    st.tuples(st.just("GET"), WORD.map("/runs/{}".format)),
    st.tuples(
        st.just("GET"),
        (WORD | st.integers(101) | st.integers(max_value=0)).map("/runs?limit={}".format),
    ),
    st.tuples(st.just("GET"), WORD.map("/runs?cursor={}".format)),
    st.tuples(st.just("GET"), WORD.map("/runs/RUN/logs?lines={}".format)),
    st.tuples(st.just("GET"), WORD.map("/runs?outcome={}".format)),
    st.tuples(st.just("GET"), (WORD | st.integers(1)).map("/runs/RUN/log?page={}".format)),
    st.tuples(st.just("GET"), WORD.map("/runs/RUN/artifacts/{}".format)),
    st.tuples(st.just("POST"), WORD.map("/runs/RUN/controls/{}".format)),
    st.tuples(st.just("POST"), WORD.map("/runs/{}/controls/cancel".format)),
    st.tuples(st.sampled_from(["PUT", "DELETE"]), st.just("/runs/RUN")),
)
SOUND = st.sampled_from(
    [("POST", "/runs", json.dumps(CLAIM).encode()), ("POST", "/runs/RUN/controls/cancel", b"{}")]
)
HEADERS = st.sampled_from(
    [
        *({"idempotency-key": key} for key in ("", "a b", "k" * 999)),
        {"content-type": "text/plain"},
        *(
            Login(**changes).headers()
            for changes in (
                {"actions": ()},
                {"capabilities": ()},
                {"boundaries": ()},
                {"age_s": 9999},
            )
        ),
        Login(tenant="globex").headers(),
    ]
)
REQUESTS = st.one_of(
    st.tuples(st.just("POST"), st.just("/runs"), BODIES, st.just({})),
    PATHS.map(lambda request: (*request, b"{}", {})),
    st.builds(lambda request, headers: (*request, headers), SOUND, HEADERS),
)


@pytest.fixture
def run(talon):
    return Operator(talon.world).boot().launch()


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=400,
    suppress_health_check=list(HealthCheck),
)
@given(REQUESTS)
def test_bad_request_gets_its_4xx_and_changes_nothing(run, sent):
    method, path, body, headers = sent
    operator, before = run.operator, run.operator.files()
    path = API + path.replace("/RUN", f"/{run.id}")
    response = operator.console.request(method, path, operator.headers() | headers, body)
    assert 400 <= response.status < 500, response.text
    assert response.json["detail"]
    assert (operator.files(), operator.listed(), run.state) == (before, [run.id], "running")
