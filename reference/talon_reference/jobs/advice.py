"""What the agent must do on GitHub before a job's issue can go on."""

from talon_reference.jobs.record import Job


def question_advice(job: Job) -> str:
    if job.summary.disposition != "clarifying" or not job.issue:
        return ""
    return f"Its questions are in a comment on https://github.com/{job.repo}/issues/{job.issue}."


def claim_label_advice(job: Job) -> str:
    """The engine takes its label off as it writes its summary, and refuses an issue that has it."""
    if not job.issue or job.summary.disposition != "unknown" or job.status == "complete":
        return ""
    return (
        f"If {job.repo}#{job.issue} has the label agent-claimed, the engine will exit with "
        '"already claimed". Unless another run works on it, remove that label before you claim or '
        "resume it."
    )
