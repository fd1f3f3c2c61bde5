"""The setup step, which puts the engine's GitHub credentials into the project's `.env`."""

import io
import uuid
from typing import Any

from dotenv.parser import parse_stream
from kestrel_sdk.features.contributions import (
    SetupFlow,
    SetupStepRegistration,
    normalize_setup_flow,
)

from . import files

TOKEN, REVIEWER = "GITHUB_TOKEN", "GITHUB_HUMAN_REVIEWER"


def registrations(owner: str = "talon_third") -> tuple[SetupStepRegistration, ...]:
    return (SetupStepRegistration(owner, "talon", step),)


def step(context: Any) -> None:
    path = context.project_dir / ".env"
    old = path.read_bytes() if path.exists() else None
    text = (old or b"").decode("utf-8-sig", errors="surrogateescape")
    stored = {entry.key: entry.value for entry in parse_stream(io.StringIO(text))}
    if normalize_setup_flow(context.flow) is SetupFlow.CHECK:
        if stored.get(REVIEWER) and not stored.get(TOKEN):
            context.block(f"{REVIEWER} is set, but {TOKEN} is not")
        return
    answers = {
        TOKEN: context.prompter.secret("GitHub token for Talon (blank keeps the stored one)"),
        REVIEWER: context.prompter.text("Reviewer on GitHub", default=stored.get(REVIEWER) or ""),
    }
    changes = {
        key: value
        for key, answer in answers.items()
        if (value := answer.strip()) and value != stored.get(key)
    }
    if not changes:
        return
    if old is not None:
        files.replace(path.with_name(f".env.backup-{uuid.uuid4().hex[:8]}"), old)
    files.replace(path.resolve(), edited(text, changes).encode(errors="surrogateescape"))
    context.record(f"Wrote {' and '.join(changes)} to {path}")


def edited(text: str, changes: dict[str, str]) -> str:
    entries = parse_stream(io.StringIO(text))
    kept = "".join(entry.original.string for entry in entries if entry.key not in changes)
    if kept and not kept.endswith("\n"):
        kept += "\n"
    for key, value in changes.items():
        escaped = value.replace("\\", "\\\\").replace("'", "\\'")
        kept += f"{key}='{escaped}'\n"
    return kept
