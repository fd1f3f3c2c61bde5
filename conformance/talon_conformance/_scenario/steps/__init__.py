"""The verbs of a scenario. Each is one model, which acts through the world's own methods."""

from talon_conformance._scenario.stage import Step
from talon_conformance._scenario.steps import calls, engine, expectations, github, machine

VERBS: dict[str, dict[str, type[Step]]] = {
    "do": {
        "advance": machine.Advance,
        "boot": machine.Boot,
        "cancel": calls.Cancel,
        "ci": github.ChangeCi,
        "claim": calls.Claim,
        "crash": machine.Crash,
        "damage": machine.Damage,
        "dispatch": calls.Dispatch,
        "expire-token": github.ExpireToken,
        "finish": engine.Finish,
        "github-fails": github.GitHubFails,
        "kill": engine.Kill,
        "lane": machine.Lane,
        "make-private": github.MakePrivate,
        "open-issue": github.OpenIssue,
        "opt-in": machine.OptIn,
        "pause": calls.Pause,
        "prefer": machine.Prefer,
        "pull": github.ChangePull,
        "recover": machine.Recover,
        "renew-token": github.RenewToken,
        "repair": machine.Repair,
        "repeat": machine.Repeat,
        "resume": calls.Resume,
        "run": calls.RunPipeline,
        "status": calls.Status,
        "wedge": engine.Wedge,
        "work": engine.Work,
    },
    "expect": {
        "dispatched": expectations.ExpectDispatched,
        "engine": expectations.ExpectEngine,
        "health": expectations.ExpectHealth,
        "job": expectations.ExpectJob,
        "run": expectations.ExpectRun,
        "wait": expectations.ExpectWait,
        "wake": expectations.ExpectWake,
    },
}
NAMES = {model: (kind, verb) for kind, verbs in VERBS.items() for verb, model in verbs.items()}
