"""Secrets in every disguise stay in, and ordinary text comes out."""

import base64
import hashlib
import json
from urllib.parse import quote

import pytest

from talon_conformance.suite.staging import LAUNCH_PATHS, assert_launches, clause, each
from talon_conformance.vocabulary import REPO, text_of

# Assembled, so that no secret scanner takes this file for a leak.
TAIL = "q7Rt2Lm9Xw4Zp8Kd3Vn6Bc1H"
HELD = f"Jf5/Ys0+{TAIL}"
RED, PLAIN = "\x1b[31m", "\x1b[0m"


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


UNLISTED = ["DATABASE_URL", "NPM_TOKEN", "STRIPE_SK", "PGPASSWORD", "GIT_PASSWORD", "KITE_NOTE"]


@clause("trust.listed-variables")
@pytest.mark.parametrize("name", UNLISTED)
def test_verification_gets_no_variable_of_unknown_meaning(cold, world, name):
    """The agent has a variable that no list of known secrets would name."""
    cold.agent.environment[name] = HELD
    world.programs.stub("pytest")
    cold.boot().verify("pytest")
    environments = [run.environment for run in world.programs.runs_of("pytest")]
    assert [(name in it, "PATH" in it, "HOME" in it) for it in environments] == [
        (False, True, True)
    ], "the command runs once, with PATH and HOME and without that variable"


@clause("trust.listed-variables")
def test_git_gets_no_variable_of_unknown_meaning(cold, world):
    """The agent has such variables, and a failed job's branch is pushed."""
    cold.agent.environment |= dict.fromkeys(UNLISTED, HELD)
    pushes = world.git.hold_pushes(REPO)
    job = cold.boot().claim()
    job.engine.begin_work().commit()
    job.engine.exit(1)
    world.advance_until(pushes, "the push of the failed job's branch", within=180)
    assert [name for name in UNLISTED if name in pushes()[0].environment] == [], (
        "none of those variables reaches git's children"
    )


KEY_LINES = [base64.b64encode(hashlib.sha384(bytes([n])).digest()).decode() for n in range(25)]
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
def test_foreign_key_whose_first_line_is_cut_off(talon):
    """The engine prints somebody's private key, and a few last lines of its log are asked for."""
    job = talon.claim()
    job.engine.print(f"{PEM}\n")
    job.engine.exit(1)
    shown = text_of(vars(job.wake())) + job.log(lines=10)
    assert [line for line in KEY_LINES if line in shown] == [], "no line of the key shows"


@clause("trust.host-keys")
@each("launch", LAUNCH_PATHS)
def test_engine_gets_no_key_of_the_host(cold, world, launch):
    """The agent has the keys of a Sovereign, a copy of one, and a token for the project's build."""
    names = ["API_KEY", "DATA_KEY", "A2A_TRANSPORT_KEY", "SESSION_SECRET", "USER_PASSWORDS"]
    names = [*(f"KESTREL_{name}" for name in names), "JWT_SECRET_KEY"]
    keys = {name: f"{TAIL}{number}" for number, name in enumerate(names)}
    keys |= {"KESTREL_DATABASE_URL": f"postgres://kite:{TAIL}@db", "AUTH_HEADER": f"Bearer {TAIL}0"}
    cold.agent.environment |= keys | {"NPM_TOKEN": "for-the-build"}
    assert_launches(cold.boot(), launch)
    environment = world.engine.runs[0].environment
    assert [name for name in keys if name in environment] == [], "the engine has none of the keys"
    assert environment.get("NPM_TOKEN") == "for-the-build", "it has the project's own token"
