"""The setup step: GitHub credentials for the project's `.env`."""

import io
import re
from datetime import datetime
from pathlib import Path

from dotenv.parser import parse_stream
from kestrel_sdk.features.contributions import SetupFlow, SetupStepContext, SetupStepRegistration

from talon_reference import files

TOKEN, REVIEWER = "GITHUB_TOKEN", "GITHUB_HUMAN_REVIEWER"


def setup_step(owner: str) -> SetupStepRegistration:
    return SetupStepRegistration(owner, "talon", _step, order=700)


def _step(context: SetupStepContext) -> None:
    path = (context.project_dir / ".env").resolve()
    content = path.read_bytes() if path.exists() else b""
    bindings = list(parse_stream(io.StringIO(content.decode("utf-8-sig", "surrogateescape"))))
    current = {binding.key: binding.value or "" for binding in bindings}
    if context.flow == SetupFlow.CHECK:
        if current.get(REVIEWER) and not current.get(TOKEN):
            context.block(f"{path} sets {REVIEWER} but not {TOKEN}")
        return
    token = context.prompter.secret("GitHub token for Talon (blank keeps the current one)").strip()
    if not (token or current.get(TOKEN)):
        return
    reviewer = context.prompter.text("GitHub user who reviews", default=current.get(REVIEWER, ""))
    typed = {TOKEN: token, REVIEWER: reviewer.strip()}
    changes = {key: value for key, value in typed.items() if value and value != current.get(key)}
    invalid = [key for key, value in changes.items() if not re.fullmatch(r"[\w@./,+-]+", value)]
    if invalid:
        context.block(f"{invalid[0]} holds a space or another character that GitHub never uses")
    elif changes:
        kept = "".join(each.original.string for each in bindings if each.key not in changes)
        newline = "\r\n" if "\r\n" in kept else "\n"
        if kept and not kept.endswith("\n"):
            kept += newline
        text = kept + "".join(f"{key}={value}{newline}" for key, value in changes.items())
        if path.exists():
            files.write_atomically(_backup_path(path), content)
        files.write_atomically(path, text.encode(errors="surrogateescape"))
        context.record(f"Wrote {' and '.join(changes)} to {path}")


def _backup_path(path: Path) -> Path:
    backup = path.with_name(f"{path.name}.backup-{datetime.now():%Y%m%d-%H%M%S}")
    while backup.exists():
        backup = backup.with_name(f"{backup.name}+")
    return backup
