"""Starts the engine, and tells from files alone how it is doing. See docs/implementing/jobs.md."""

import fcntl
import json
import re
import subprocess
import uuid
from pathlib import Path
from typing import Any

# A shell records the exit code in the file $0, since the agent may be down when the engine ends.
WRAPPER = '"$@"; echo $? >"$0"'
HEADER = f"{'=' * 50}\nPROCESSING SUMMARY\n{'=' * 50}\n"


class Jobs:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def read(self) -> dict[str, dict[str, Any]]:
        registry = self.directory / "jobs.json"
        return json.loads(registry.read_bytes()) if registry.exists() else {}

    def start(self, argv: list[str], cwd: Path, **facts: Any) -> str:
        self.directory.mkdir(mode=0o700, exist_ok=True)
        job_id = uuid.uuid4().hex
        stem = self.directory / job_id
        with open(f"{stem}.identity", "w") as identity, open(f"{stem}.log", "ab") as log:
            # The job inherits this lock. Once our copy is closed, it lasts as long as the job.
            fcntl.flock(identity, fcntl.LOCK_EX)
            wrapper = subprocess.Popen(
                ["sh", "-c", WRAPPER, f"{stem}.exit", *argv],
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[identity.fileno()],
                start_new_session=True,  # a process group of its own
            )
        draft = self.directory / "jobs.draft"
        draft.write_text(json.dumps(self.read() | {job_id: {**facts, "pgid": wrapper.pid}}))
        draft.replace(self.directory / "jobs.json")
        return job_id

    def status(self, job_id: str) -> str:
        with (self.directory / f"{job_id}.identity").open() as identity:
            try:
                fcntl.flock(identity, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return "running"
        exit_file = self.directory / f"{job_id}.exit"
        if not exit_file.exists():
            return "finished_unknown"
        return "complete" if exit_file.read_bytes() == b"0\n" else "failed"

    def ending(self, job_id: str) -> dict[str, str]:
        """From the last summary. It does not yet check the rules of docs/implementing/engine.md."""
        log = (self.directory / f"{job_id}.log").read_text("utf-8", errors="replace")
        summary = log.rpartition(HEADER)[2] if HEADER in log else ""
        word = re.search(r"^  #\d+: (completed|clarifying|blocked|failed)$", summary, re.MULTILINE)
        question = " ".join(summary.partition("\n    Blocked: ")[2].split())
        return {"disposition": word[1] if word else "unknown", "question": question}
