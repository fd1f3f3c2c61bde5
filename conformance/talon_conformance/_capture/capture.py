"""Puts the scenario together."""

from datetime import datetime
from pathlib import Path

from talon_conformance._capture import answers, configuration, evidence, selection
from talon_conformance._capture.draft import Draft
from talon_conformance._capture.jobs import JobSteps
from talon_conformance._project.project import TOKEN_NAMES, AgentFiles, Project
from talon_conformance._scenario.file import Scenario
from talon_conformance._scenario.steps import calls, expectations, github
from talon_conformance.errors import BadInput

_NEVER_IN_FILES = (
    "Which release ran, and when an agent was restarted or upgraded.",
    "Grants, schedules, and every launch that was refused.",
    "The state of each checkout, and whether its work was pushed.",
)


def capture(
    project: Project,
    agents: list[AgentFiles],
    *,
    ids: list[str],
    since: datetime | None,
    until: datetime | None,
    saved_answers: list[Path],
) -> Scenario:
    """Its warnings, which hold real names, are for the terminal."""
    if not agents:
        raise BadInput(f"{project.roster_path}: no agent is on this machine")
    draft, saved = Draft(), answers.read(saved_answers)
    draft.warnings += [f"{path}: this saved answer has nothing to replay" for path in saved.unused]
    past = [job for agent in agents for job in evidence.jobs_of(agent)]
    chosen = selection.select(past, ids, since, until)
    claims = [job for job in chosen if job.issue is not None]
    if len(claims) < len(past):
        others = f"{len(chosen) - len(claims)} selected but not claims"
        draft.unknowns.append(
            f"The jobs that are left out: {len(past) - len(chosen)} not selected, and {others}."
        )
    involved = list({job.agent.name: job.agent for job in claims}.values()) or [_scanning(agents)]
    configuration.configure(draft, project, involved)
    if claims:
        draft.unknowns.append(
            "When each engine ended. The scenario uses the time when the feature noticed."
        )
        JobSteps(draft, claims, saved).add_to_draft()
    else:
        draft.steps[:0] = draft.todays_settings
        _add_a_dispatch(draft, project, involved[0])
    return _scenario(draft)


def _scanning(agents: list[AgentFiles]) -> AgentFiles:
    return next((agent for agent in agents if agent.scan_repos), agents[0])


def _add_a_dispatch(draft: Draft, project: Project, agent: AgentFiles) -> None:
    """Where no job ran, the outage may be just that."""
    if not (registry := agent.jobs_directory / "jobs.json").exists():
        draft.warnings.append(f"{registry}: not found, so the scenario plays a daily dispatch")
    draft.steps += [github.OpenIssue(), calls.Dispatch()]
    if configuration.mode_of(agent) is None:
        draft.suggestions.append(("pipeline_mode is not set", "definition.absence-visible"))
        draft.steps.append(expectations.ExpectHealth(mentions="pipeline_mode"))
    elif configuration.token_name(project) in TOKEN_NAMES[1:]:
        draft.suggestions.append(("The token is not in GITHUB_TOKEN", "host.obstacles-named"))
        draft.steps.append(expectations.ExpectDispatchedOrNamed(mentions=TOKEN_NAMES[0]))
    else:
        draft.suggestions.append(("The daily dispatch started no job", "definition.at-ready"))
        draft.steps.append(expectations.ExpectDispatched())


def _scenario(draft: Draft) -> Scenario:
    suggestions = draft.suggestions or [("Nothing in the files looks wrong", "job.status")]
    account = [
        "Captured from a Sovereign project. Names, numbers and log text are placeholders.",
        "The `expect` steps are suggestions, based on these findings:",
        *(f"- {said} ({clause})." for said, clause in suggestions),
        "What the project's files do not record:",
        *(f"- {it}" for it in dict.fromkeys([*draft.unknowns, *_NEVER_IN_FILES])),
    ]
    title, clauses = suggestions[-1][0], list(dict.fromkeys(it for _, it in reversed(suggestions)))
    return Scenario(title, clauses, draft.steps, "\n".join(account), warnings=draft.warnings)
