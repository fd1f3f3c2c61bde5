"""The moves that stories are made of. They go by the teller's own notes, never by an answer."""

from typing import Any, get_args

from talon_conformance._explore.moves import Teller, move
from talon_conformance._invariants.ci import CiState, PullAction
from talon_conformance._scenario.stage import Step
from talon_conformance._scenario.steps import (
    agents,
    calls,
    console,
    engine,
    github,
    machine,
    repository,
    settings,
)
from talon_simulator import git_states

STEPS_PER_STORY = 40
YES_OR_NO = (False, True)
Fault = dict[str, Any]
Span = tuple[str, str | None]
"""How long to wait, and in what strides."""


def faults(last: int) -> list[Fault]:
    """One at each of a call's first writes, and as often none."""
    armed = [{"fault": it, "at": at} for it in ("disk_full", "crash") for at in range(1, last + 1)]
    return [*armed, *({} for _ in armed)]


_ISSUES = (1, 2, 3)
_LAUNCHES = (calls.RunPipeline, calls.Claim)
_CI = get_args(CiState)
_ACTIONS = get_args(PullAction)
_LEFTOVERS = (*get_args(repository.Leftover), *get_args(git_states.Operation))
_NTH = (None, 1, 2)
_A_FEW_POLLS = ("4m", "1m")
_SPANS = (("1m", None), _A_FEW_POLLS, ("35m", "5m"), ("3h", "30m"), ("11h", "2h"))
_SPELLS = (0, 1, 2, 4, STEPS_PER_STORY)
_LAST_WORDS = ("", "Event loop is closed\n", "=" * 50 + "\nPROCESSING SUMMARY\n")
_UPSETS = (
    machine.Suspend(by="1d"),
    machine.StepClock(by="3h"),
    machine.StepClock(by="2m", back=True),
    machine.HoldLocks(during="3s"),
    machine.HoldLocks(during="2m"),
    *(machine.FailSync(at=at) for at in (1, 2, 3)),
    machine.FailSync(lasting=True),
    machine.InheritSignals(ignored=["SIGTERM"], blocked=["SIGINT"]),
)
_STATUSES = (502, None, 403, 404, 429)
_PATHS = ("", "pulls", "check-runs", "status", "branches", "rules", "actions")
_OTHER_AGENT, _OTHER_REPO = "Gull", "acme/sail"


class Stories(Teller):
    def __init__(self) -> None:
        super().__init__()
        self._working: list[int] = []
        """The issues on which an engine probably runs."""
        self._finished: int | None = None
        self._has_company = self._has_console = False
        self.play(agents.Boot(mode="autonomous"))

    def _start(self, step: calls.Claim | calls.RunPipeline) -> None:
        self.play(step)
        if not self.is_under(calls.Pause) and step.issue not in self._working:
            self._working.append(step.issue)

    def _busy(self, wish: int, *, ends: bool = False) -> int:
        """An issue with an engine. One is started if there is none."""
        if not self._working:
            self._start(_LAUNCHES[len(self.plot) % 2](issue=wish))
        issue = self._working[wish % len(self._working)] if self._working else wish
        if ends:
            self._forget(issue)
        return issue

    def _forget(self, issue: int) -> None:
        self._working = [other for other in self._working if other != issue]

    def _with_pull(self, wish: int) -> int:
        if self._finished is None:
            self.run_to_ci(wish, "in_progress")
        return self._finished or wish

    def _finish(self, issue: int, ci: CiState) -> None:
        self._forget(issue)
        self._finished = issue
        self.play(engine.Finish(issue=issue, ci=ci))

    def _run_until_finished(self, issue: int, ci: CiState) -> None:
        """Alone, so that a lane of any width has room for it."""
        for other in list(self._working):
            self._finish(other, "success")
        self.run(issue)
        self._finish(issue, ci)

    @move(2, issue=_ISSUES, fault=faults(12))
    def claim(self, issue: int, fault: Fault) -> None:
        self._start(calls.Claim(issue=issue, **fault))

    @move(2, issue=_ISSUES)
    def run(self, issue: int) -> None:
        self._start(calls.RunPipeline(issue=issue))

    @move(wish=_ISSUES, ci=_CI)
    def complete(self, wish: int, ci: CiState) -> None:
        self._finish(self._busy(wish), ci)

    @move(3, issue=_ISSUES, ci=_CI)
    def run_to_ci(self, issue: int, ci: CiState) -> None:
        self._run_until_finished(issue, ci)
        self.wait(_A_FEW_POLLS)

    @move(wish=_ISSUES, status=("blocked", "clarifying", "failed"), leaks=YES_OR_NO)
    def give_up(self, wish: int, status: Any, leaks: bool) -> None:
        issue = self._busy(wish, ends=True)
        self.play(engine.Finish(issue=issue, status=status, detail="Why?", quotes_token=leaks))

    @move(2, wish=_ISSUES, kind=(repository.Work, engine.Wedge, engine.Kill))
    def direct(self, wish: int, kind: Any) -> None:
        self.play(kind(issue=self._busy(wish, ends=kind is not repository.Work)))

    @move(wish=_ISSUES, leaves=_LEFTOVERS)
    def work_untidily(self, wish: int, leaves: Any) -> None:
        self.play(repository.Work(issue=self._busy(wish), leaves=leaves))

    @move(wish=_ISSUES, leaves=_LEFTOVERS, span=_SPANS, discards=YES_OR_NO)
    def die_and_claim_again(self, wish: int, leaves: Any, span: Span, discards: bool) -> None:
        """Unless its work is discarded, the issue may stay blocked."""
        issue = self._busy(wish, ends=True)
        self.play(repository.Work(issue=issue, leaves=leaves))
        self.play(engine.Kill(issue=issue))
        self.wait(span)
        self.claim(issue, {})
        if discards:
            self.play(repository.DiscardWork(issue=issue))
            self.claim(issue, {})

    @move(issue=(None, *_ISSUES), refreshes=YES_OR_NO)
    def verify(self, issue: int | None, refreshes: bool) -> None:
        if refreshes:
            self.play(repository.Refresh())
        self.play(repository.Verify(issue=issue))

    @move(moves=_SPELLS[1:])
    def close_the_remote(self, moves: int) -> None:
        self.begin_spell(repository.RejectPushes(), repository.AcceptPushes(), moves)

    @move(2, step=_UPSETS)
    def upset_the_machine(self, step: Step) -> None:
        self.play(step)

    @move(2, wish=_ISSUES, is_busy=(True, True, False), fault=faults(12))
    def cancel(self, wish: int, is_busy: bool, fault: Fault) -> None:
        issue = self._busy(wish) if is_busy else wish
        self.play(calls.Cancel(issue=issue, **fault))
        self._forget(issue)

    @move(fault=faults(4))
    def look(self, fault: Fault) -> None:
        self.play(calls.Status(**fault))

    @move(fault=faults(4), later_fault=faults(4), moves=_SPELLS)
    def pause(self, fault: Fault, later_fault: Fault, moves: int) -> None:
        self.begin_spell(calls.Pause(**fault), calls.Resume(**later_fault), moves)

    @move(wish=_ISSUES, state=_CI, nth=_NTH)
    def push(self, wish: int, state: CiState, nth: int | None) -> None:
        self.play(github.ChangeCi(issue=self._with_pull(wish), nth=nth, state=state))

    @move(wish=_ISSUES, action=_ACTIONS, nth=_NTH, deletes=YES_OR_NO)
    def change_pull(self, wish: int, action: PullAction, nth: int | None, deletes: bool) -> None:
        issue = self._with_pull(wish)
        self.play(github.ChangePull(issue=issue, nth=nth, action=action, delete_branch=deletes))

    @move(issue=_ISSUES, ci=_CI, action=_ACTIONS, deletes=YES_OR_NO)
    def change_pull_at_ci(self, issue: int, ci: CiState, action: PullAction, deletes: bool) -> None:
        """It matters only while a run waits for that pull request, which chance seldom hits."""
        self.run_to_ci(issue, "in_progress")
        self.push(issue, ci, None)
        self.change_pull(issue, action, None, deletes)
        self.wait(_A_FEW_POLLS)

    @move(span=_SPANS)
    def outlive_the_token(self, span: Span) -> None:
        self.play(github.ExpireToken())
        self.wait(span)
        self.play(github.RenewToken())
        self.restart(None)

    @move(status=_STATUSES, path=_PATHS, times=(1, 3, 100))
    def break_github(self, status: int | None, path: str, times: int) -> None:
        self.play(github.GitHubFails(status=status, path=path, times=times))

    @move(path=("pulls", "check-runs"), during=("2m", "40m"))
    def limit_the_rate(self, path: str, during: str) -> None:
        headers = {"retry-after": "60"}
        self.play(github.GitHubFails(status=403, path=path, during=during, headers=headers))

    @move(how=("cut-short", "emptied", "zeroed"), moves=_SPELLS[1:])
    def damage(self, how: Any, moves: int) -> None:
        self.begin_spell(machine.Damage(how=how), machine.Repair(), moves)

    @move(2, down_for=(None, "4m", "11h"))
    def restart(self, down_for: str | None) -> None:
        self.play(agents.Crash())
        if down_for:
            self.play(machine.Advance(by=down_for))
        self.play(agents.Boot())

    @move()
    def restart_in_good_order(self) -> None:
        self.play(agents.Stop())
        self.play(agents.Upgrade())

    @move(wish=_ISSUES, code=(0, 1, 137), text=_LAST_WORDS)
    def end_untidily(self, wish: int, code: int, text: str) -> None:
        self.play(engine.Finish(issue=self._busy(wish, ends=True), code=code, then_prints=text))

    @move(wish=_ISSUES, code=(0, 1), text=_LAST_WORDS[1:])
    def end_without_a_summary(self, wish: int, code: int, text: str) -> None:
        issue = self._busy(wish, ends=True)
        self.play(engine.Print(issue=issue, text=text))
        self.play(engine.Exit(issue=issue, code=code))

    @move(issue=_ISSUES, kind=_LAUNCHES, is_other=YES_OR_NO)
    def work_elsewhere(self, issue: int, kind: Any, is_other: bool) -> None:
        """The same numbers in a second repository, by the first agent or a second one."""
        if not self._has_company:
            self._has_company = True
            self.play(repository.AddRepository(name=_OTHER_REPO))
            self.play(agents.AddAgent(name=_OTHER_AGENT))
            self.play(agents.Boot(agent=_OTHER_AGENT, mode="autonomous"))
        agent = {"agent": _OTHER_AGENT} if is_other else {}
        self.play(kind(issue=issue, repo=_OTHER_REPO, **agent))

    @move(issue=(4, 5), action=(None, "pause", "cancel"))
    def operate(self, issue: int, action: Any) -> None:
        if not self._has_console:
            self._has_console = True
            self.play(console.BootConsole(workers=8))
        self.play(console.Launch(issue=issue))
        if action:
            self.play(console.Control(action=action))

    @move(setting=(("dispatcher", _OTHER_AGENT), ("allow_background_jobs", False)), issue=_ISSUES)
    def forbid_for_a_while(self, setting: tuple[str, Any], issue: int) -> None:
        self.play(settings.SetSetting(table="policy", key=setting[0], value=setting[1]))
        self.play(calls.RunPipeline(issue=issue))
        self.play(settings.SetSetting(table="policy", key=setting[0]))

    @move(2, span=_SPANS)
    def wait(self, span: Span) -> None:
        self.play(machine.Advance(by=span[0], stride=span[1]))
