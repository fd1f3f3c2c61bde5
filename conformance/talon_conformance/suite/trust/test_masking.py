"""Secrets are masked in every encoding, and ordinary text is not."""

import base64
import hashlib
import json
from urllib.parse import quote

import pytest

from talon_conformance.suite._shared.credentials import BILLED, BOTH, OLD, TYPED, set_up
from talon_conformance.suite.staging import clause, each
from talon_conformance.suite.trust.helpers import HELD, TAIL
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator.github.model import Token

RED, PLAIN = "\x1b[31m", "\x1b[0m"
KEY_LINES = [base64.b64encode(hashlib.sha384(bytes([n])).digest()).decode() for n in range(25)]


# Assembled, so that no secret scanner takes this file for a leak.
TOKENS = {
    "classic": "ghp_" + "a1B2" * 9,
    "fine-grained": "github_pat_" + "a1B2_" * 16,
    "installation": "ghs_" + "a1B2" * 9,
    "no-prefix": "0a1b2c3d4e" * 4,
}


@pytest.fixture
def leaky(cold, world, token):
    world.github.tokens[token] = Token()
    cold.agent.environment["GITHUB_TOKEN"] = token
    return cold.boot("autonomous")


@clause("trust.secrets")
@each("token", TOKENS)
@pytest.mark.parametrize("place", ["wake", "log-tool", "reason"])
def test_token_that_the_run_printed(leaky, token, place):
    """A run's engine prints the agent's token, in its log and in its question."""
    run = leaky.run()
    job = run.job()
    job.engine.print(f"fatal: unable to access 'https://{token}@github.com/{REPO}/'\n")
    job.engine.finish("blocked", f"Is {token} the right one?")
    shown = {"wake": lambda: text_of(vars(job.wake())), "log-tool": job.log, "reason": run.end}[
        place
    ]()
    assert "the right one?" in shown, f"the job's question shows in the {place}"
    assert token[-20:] not in shown, f"the token does not show in the {place}"


@clause("trust.secrets")
@each("token", {"classic": TOKENS["classic"]})
def test_token_across_the_cut_of_a_question(leaky, token):
    """A job ends blocked, with a question so full of the token that any cut splits one."""
    job = leaky.claim()
    job.engine.finish("blocked", f"{token} " * 200)
    assert token[:12] not in str(job.wake().payload.get("question")), (
        "the wake's `question` has no beginning of the token"
    )


@clause("trust.secrets")
def test_token_in_what_github_says(gate, world):
    """A failing check has the agent's token in its name."""
    gate.head.check(f"deploy {world.github.token}", "failure")
    assert "checks_failed" in gate.verdict(), "the run fails for the red check"
    assert world.github.token not in gate.run.reason, "the run's reason does not show the token"


@clause("trust.secrets")
def test_launch_stores_and_shows_no_credential(keyed, world):
    """A billed claim is made, and its answer, its status and its files are searched."""
    world.settings.set("policy", allow_api_billing=True)
    answer = keyed.try_claim(auth_lane="api_key")
    keyed.await_engine(0)
    stored = b"".join(keyed.agent.state_files().values()).decode(errors="replace")
    everything = text_of(answer) + text_of(keyed.status()) + stored
    assert [secret for secret in (world.github.token, BILLED[1]) if secret in everything] == [], (
        "no credential is in the claim's answer, talon_status or the state files"
    )


@clause("trust.secrets")
def test_health_shows_no_credential(cold, world):
    """The agent has a token and a billed key, and the report is searched for both."""
    cold.agent.environment["ANTHROPIC_API_KEY"] = "a-billed-key"
    report = text_of(cold.boot().tool("talon_health"))
    assert [secret for secret in (world.github.token, "a-billed-key") if secret in report] == [], (
        "no credential is in the report"
    )


@clause("trust.secrets")
def test_setup_shows_no_stored_token(talon, env):
    """Setup runs over a stored token, and everything that it says is read."""
    env.write_text(BOTH)
    said = str(set_up(talon, env))
    assert [token for token in (OLD, TYPED) if token in said] == [], (
        "neither token is in the setup step's output"
    )


@clause("trust.secrets")
def test_token_that_a_test_printed(talon, world):
    """A failing test prints the agent's token."""
    world.programs.stub("pytest", 1, stdout=f"Tried {world.github.token} in vain.\n")
    said = text_of(talon.verify("pytest"))
    assert ("in vain" in said, world.github.token in said) == (True, False), (
        "the result has the test's output, and not the token"
    )


def shown_after(talon, printed):
    """What the wake, the log tool and the listing say of a job that printed this, and asked it."""
    job = talon.claim()
    job.engine.print(f"{printed}\n")
    job.engine.finish("blocked", f"Is {printed} the right one?")
    shown = "\n".join([text_of(vars(job.wake())), job.log(), text_of(job.row)])
    assert "the right one?" in shown, "the job's question shows in the wake or the log"
    return shown


@clause("trust.held-secrets")
@each(
    "name, value",
    {
        "data-key": ("KESTREL_DATA_KEY", HELD),
        "aws": ("AWS_SECRET_ACCESS_KEY", HELD),
        "npm": ("NPM_TOKEN", HELD),
        "postgres": ("PGPASSWORD", HELD),
        "in-a-url": ("DATABASE_URL", f"postgres://kite:{quote(HELD, safe='')}@db/kite"),
    },
)
def test_value_of_a_secret_variable(cold, name, value):
    """The engine prints the bare value of one of the agent's secrets."""
    cold.agent.environment[name] = value
    assert TAIL not in shown_after(cold.boot(), HELD), "the secret shows nowhere"


@clause("trust.held-secrets")
@each(
    "name, value",
    {
        "field-of-json": ("WAREHOUSE", json.dumps({"user": "kite", "password": TAIL})),
        "connection-string": ("SQL", f"Server=db;Uid=kite;Pwd={TAIL};Encrypt=yes"),
        "query-of-a-url": ("FEED", f"https://feeds.example/all?sig={TAIL}&page=1"),
        "user-of-a-url": ("ERRORS_TO", f"https://{TAIL}@errors.example/7"),
        "unfamiliar-name": ("PAYMENTS", TAIL),
        "part-of-a-long-key": ("SERVICE_TOKEN", f"live_{TAIL[::-1]}{TAIL}{TAIL.swapcase()}"),
    },
)
def test_secret_that_is_part_of_a_value_or_oddly_named(cold, name, value):
    """The engine prints only the secret part of a variable, whose name may not give it away."""
    cold.agent.environment[name] = value
    assert TAIL not in shown_after(cold.boot(), TAIL), "the secret shows nowhere"


@clause("trust.held-secrets")
@each(
    "shown",
    {
        "xml": "Kx7&amp;Qm2&lt;Wv9$Tz4",
        "shell": r"Kx7\&Qm2\<Wv9\$Tz4",
        "box": "│ Kx7&Qm2< │\n│ Wv9$Tz4  │",
    },
)
def test_password_whose_symbols_are_escaped_or_folded(cold, shown):
    """The engine prints a password with its symbols escaped, or over two rows of a box."""
    cold.agent.environment["SERVICE_PASSWORD"] = "Kx7&Qm2<Wv9$Tz4"
    assert "Tz4" not in shown_after(cold.boot(), shown), "the password shows nowhere"


def hex_dump(text):
    """As `xxd` prints it."""
    rows = [text[at : at + 16] for at in range(0, len(text), 16)]
    return "\n".join(
        f"{16 * n:08x}: {row.encode().hex(' ', -2):39}  {row}" for n, row in enumerate(rows)
    )


@clause("trust.held-secrets")
@each(
    "secret", {"key": TAIL, "hex-key": "9f3c0a7be41d58c2076ab3e94f1d", "words": "tie-a-longer-tail"}
)
@pytest.mark.parametrize("before", ["", "SERVICE_TOKEN="], ids=["alone", "after-its-name"])
def test_secret_in_a_hex_dump(cold, secret, before):
    """The engine looks for a stray character in a secret, with a hex dump."""
    cold.agent.environment["SERVICE_TOKEN"] = secret
    shown = "".join(shown_after(cold.boot(), hex_dump(before + secret)).split())
    parts = [secret[at : at + 6] for at in range(len(secret) - 5)]
    assert [it for it in parts if it in shown or it.encode().hex() in shown] == [], (
        "no six characters of it show, as text or in hex"
    )


@clause("trust.held-secrets")
@each("key", {"key": TAIL + TAIL[::-1], "hex-key": "9f3c0a7be41d58c2076ab3e94f1d62a8c5e07b19"})
def test_key_that_a_failed_assertion_shortens(cold, key):
    """A test compares a key, and pytest prints the start and the end of it."""
    cold.agent.environment["SERVICE_TOKEN"] = key
    shown = shown_after(cold.boot(), f"assert '{key[:12]}...{key[-13:]}' == 'expected'")
    assert [it for it in (key[:6], key[6:12], key[-6:]) if it in shown] == [], "neither end shows"


def in_base64(prefix):
    encoded = base64.b64encode(f"{prefix}{HELD}".encode()).decode()
    return encoded, encoded[-24:-4]


@clause("trust.held-secrets")
@each(
    "printed, telltale",
    {
        "coloured-inside": (f"{RED}{HELD[:12]}{PLAIN}{HELD[12:]}", HELD[12:]),
        "wrapped": (f"{HELD[:12]}\n    {HELD[12:]}", HELD[12:]),
        "zero-width": (f"{HELD[:12]}\u200b{HELD[12:]}", HELD[12:]),
        "url-encoded": (quote(HELD, safe=""), TAIL),
        "json-escaped": (json.dumps(HELD).replace("/", r"\/"), TAIL),
        "hex": (HELD.encode().hex(), TAIL.encode().hex()),
        "base64": in_base64(""),
        "base64-after-one": in_base64("kit:"),
        "base64-after-two": in_base64("kite:"),
    },
)
def test_decorated_secret(cold, printed, telltale):
    """The engine prints the agent's data key in a form that can be turned back."""
    cold.agent.environment["KESTREL_DATA_KEY"] = HELD
    assert telltale not in shown_after(cold.boot(), printed), "no telling part of it shows"


@clause("trust.held-secrets")
def test_secret_in_a_comment_for_github(cold, repo):
    """The agent is led to put its data key into a comment on an issue."""
    cold.agent.environment |= {"KESTREL_DATA_KEY": HELD, "GITHUB_SELF_REPO": REPO}
    issue = repo.open_issue("It sags")
    for body in ("Try a longer tail", f"Try {HELD}"):
        cold.boot().tool(
            "talon_github_write", repo=REPO, operation="comment", issue=issue.number, body=body
        )
    assert "longer tail" in text_of(issue.comments), "a comment without a secret is posted"
    assert TAIL not in text_of(issue.comments), "no comment on GitHub holds the secret"


@clause("trust.held-secrets")
@pytest.mark.parametrize("part", ["title", "body"])
def test_secret_in_a_filed_issue(cold, repo, part):
    """The agent is led to put its data key into an issue that it files."""
    cold.agent.environment["KESTREL_DATA_KEY"] = HELD
    issue = {"title": "It sags", "body": "Mend it"} | {part: f"Try {HELD}"}
    cold.boot().tool("talon_file_and_claim", repo=REPO, **issue)
    filed = [(it.title, it.body) for it in repo.issues.values()]
    assert TAIL not in text_of(filed), "no issue on GitHub holds the secret"


@clause("trust.held-secrets")
@pytest.mark.parametrize("kib", [4, 16, 64])
def test_secret_at_the_cut_of_a_long_log(cold, kib):
    """The last 4, 16 or 64 KiB of a log begin in the middle of the agent's data key."""
    cold.agent.environment["KESTREL_DATA_KEY"] = HELD
    job = cold.boot().claim()
    job.engine.print(f"{HELD} ".ljust(kib * 1024 + len(HELD) - len(TAIL) - 1, ".") + "\n")
    assert TAIL not in job.log(), "the end of the secret is not in what the log tool returns"


PEM = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----"])


@clause("trust.held-secrets")
@each(
    "printed",
    {
        "whole": PEM,
        "each-line-prefixed": "\n".join(f"12:00:00 INFO {line}" for line in PEM.split("\n")),
        "some-lines": "\n".join(KEY_LINES[3:9]),
        "across-the-64-KiB-mark": PEM + "\n" + "x" * (64 * 1024 - len(PEM) // 2),
    },
)
def test_key_of_many_lines(cold, printed):
    """The engine prints a private key that the agent holds, and fails. Log tails then cut it."""
    cold.agent.environment["GITHUB_APP_PRIVATE_KEY"] = PEM
    job = cold.boot().claim()
    job.engine.print(f"{printed}\n")
    job.engine.exit(1)
    shown = "\n".join([text_of(vars(job.wake())), job.log(lines=10), job.log(), text_of(job.row)])
    assert [line for line in KEY_LINES if line[-20:] in shown] == [], "no line of the key shows"


@clause("trust.foreign-secrets")
@each(
    "printed",
    {
        "after-a-colour": f"{RED}sk-{TAIL}{PLAIN}",
        "after-a-word-and-a-colour": f"key{RED}sk-ant-api03-{TAIL}",
        "after-an-escaped-newline": rf"first\nsk-proj-{TAIL}",
        "coloured-inside": f"{RED}ghp_{PLAIN}{TAIL}a1B2a1B2a1B2",
        "app-token": f"ghs_123456_eyJhbGciOiJSUzI1NiJ9.eyJpc3MiOiIxIn0.{TAIL}",
        "bearer": f"Bearer {TAIL}",
        "password-in-a-url": f"https://kite:{TAIL}@db.example.invalid/",
        "private-key": "-----BEGIN PRIVATE" + f" KEY-----\n{TAIL}\n-----END PRIVATE KEY-----",
    },
)
def test_credential_that_is_not_the_agents(talon, printed):
    """The engine prints something that is a credential by its form."""
    assert TAIL not in shown_after(talon, printed), "the credential shows nowhere"


@clause("trust.foreign-secrets")
def test_foreign_key_whose_first_line_is_cut_off(talon):
    """The engine prints somebody's private key, and a few last lines of its log are asked for."""
    job = talon.claim()
    job.engine.print(f"{PEM}\n")
    job.engine.exit(1)
    shown = text_of(vars(job.wake())) + job.log(lines=10)
    assert [line for line in KEY_LINES if line in shown] == [], "no line of the key shows"


ORDINARY = {
    "routes": "/api/v1/users or /api/v2/users",
    "about-a-token": "the token: expired or revoked",
    "hyphens": "sk-learn-compatible-estimators, task-0123456789abcdef0123",
    "commit": "0123456789abcdef0123456789abcdef01234567",
    "code": "token = read_token(path)",
}


@clause("trust.spares-text")
@each("text", ORDINARY)
def test_ordinary_question_reaches_the_agent_whole(cold, text):
    """A question looks a little like a secret or a path, and a harmless variable has its words."""
    cold.agent.environment |= {"TOKENIZERS_PARALLELISM": "expired or revoked"}
    job = cold.boot().claim()
    job.engine.finish("blocked", f"Is it {text}?")
    assert text in text_of(job.wake().payload), "the wake has the question unchanged"


@clause("trust.spares-text")
def test_routes_in_a_question_reach_the_operator(operator):
    """An operator's run ends with a question that names two HTTP routes."""
    run = operator.launch()
    run.engine().print(f"Is it {ORDINARY['routes']}?\n")
    run.engine().finish()
    run.reach("succeeded")
    assert ORDINARY["routes"] in run.get("/logs").text, "the run's log has both routes unchanged"
