"""The state machine that invents stories. It chooses by its own notes and never by what the
target did, so one seed tells the same stories to every target."""

import functools
from collections.abc import Callable
from typing import Any, Protocol, get_args

import hypothesis
from hypothesis import stateful
from hypothesis import strategies as st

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
# Of ten or more, hypothesis pads the first ones with its simplest step.
_STORIES_PER_SEED = 9


class Player(Protocol):
    def begin(self) -> None: ...
    def play(self, step: Step) -> None: ...
    def end(self) -> None: ...


def _one_of(*values: Any) -> st.SearchStrategy[Any]:
    return st.sampled_from(values)


_ISSUES = _one_of(1, 2, 3)
_CI = _one_of(*get_args(CiState))
_ACTIONS = _one_of(*get_args(PullAction))
_LEFTOVERS = _one_of(*get_args(repository.Leftover), *get_args(git_states.Operation))
_NTH = _one_of(None, 1, 2)
_FAULTS = st.one_of(
    st.just({}),
    st.fixed_dictionaries({"fault": _one_of("disk_full", "crash"), "at": _one_of(*range(1, 13))}),
)
_EARLY_FAULTS = st.one_of(
    st.just({}),
    st.fixed_dictionaries({"fault": _one_of("disk_full", "crash"), "at": _one_of(1, 2, 3, 4)}),
)
_SPANS = _one_of(("1m", None), ("4m", "1m"), ("35m", "5m"), ("3h", "30m"), ("11h", "2h"))
_LAST_WORDS = ("", "Event loop is closed\n", "=" * 50 + "\nPROCESSING SUMMARY\n")
_OTHER_AGENT, _OTHER_REPO = "Gull", "acme/sail"
_has_engine = stateful.precondition(lambda self: self.working)


class Stories(stateful.RuleBasedStateMachine):
    def __init__(self, player: Player) -> None:
        super().__init__()
        self.play: Callable[[Step], None] = player.play
        self.working: list[int] = []
        """The issues on which an engine probably runs."""
        self.finished: list[int] = []
        self.paused = self.damaged = self.rejects_pushes = False
        self.has_company = self.has_console = False
        self._player = player
        player.begin()

    def teardown(self) -> None:
        self._player.end()

    def _pick(self, choice: int, *, ends: bool = False) -> int:
        index = choice % len(self.working)
        return self.working.pop(index) if ends else self.working[index]

    def _start(self, step: calls.Claim | calls.RunPipeline) -> None:
        self.play(step)
        if not self.paused and step.issue not in self.working:
            self.working.append(step.issue)

    @stateful.initialize(kind=_one_of(calls.RunPipeline, calls.Claim))
    def begin(self, kind: Any) -> None:
        self.play(agents.Boot(mode="autonomous"))
        self._start(kind(issue=1))

    @stateful.rule(issue=_ISSUES, fault=_FAULTS)
    def claim(self, issue: int, fault: dict[str, Any]) -> None:
        self._start(calls.Claim(issue=issue, **fault))

    @stateful.rule(issue=_ISSUES)
    def run(self, issue: int) -> None:
        self._start(calls.RunPipeline(issue=issue))

    @_has_engine
    @stateful.rule(choice=_ISSUES, ci=_CI)
    def complete(self, choice: int, ci: CiState) -> None:
        self.finished.append(self._pick(choice, ends=True))
        self.play(engine.Finish(issue=self.finished[-1], ci=ci))

    @stateful.rule(issue=_ISSUES, ci=_CI)
    def run_to_ci(self, issue: int, ci: CiState) -> None:
        """Three steps in a row, which chance alone seldom lines up."""
        self.run(issue)
        if issue in self.working:
            self.complete(self.working.index(issue), ci)
            self.wait(("4m", "1m"))

    @_has_engine
    @stateful.rule(
        choice=_ISSUES, status=_one_of("blocked", "clarifying", "failed"), leaks=st.booleans()
    )
    def give_up(self, choice: int, status: Any, leaks: bool) -> None:
        issue = self._pick(choice, ends=True)
        self.play(engine.Finish(issue=issue, status=status, detail="Why?", quotes_token=leaks))

    @_has_engine
    @stateful.rule(choice=_ISSUES, kind=_one_of(repository.Work, engine.Wedge, engine.Kill))
    def direct(self, choice: int, kind: Any) -> None:
        self.play(kind(issue=self._pick(choice, ends=kind is not repository.Work)))

    @_has_engine
    @stateful.rule(choice=_ISSUES, leaves=_LEFTOVERS)
    def work_untidily(self, choice: int, leaves: Any) -> None:
        self.play(repository.Work(issue=self._pick(choice), leaves=leaves))

    @_has_engine
    @stateful.rule(choice=_ISSUES, leaves=_LEFTOVERS, span=_SPANS, discards=st.booleans())
    def die_and_claim_again(
        self, choice: int, leaves: Any, span: tuple[str, str | None], discards: bool
    ) -> None:
        """Five steps in a row. Unless its work is discarded, the issue may stay blocked."""
        issue = self._pick(choice, ends=True)
        self.play(repository.Work(issue=issue, leaves=leaves))
        self.play(engine.Kill(issue=issue))
        self.wait(span)
        self.claim(issue, {})
        if discards:
            self.play(repository.DiscardWork(issue=issue))
            self.claim(issue, {})

    @stateful.rule(issue=_one_of(None, 1, 2, 3), refreshes=st.booleans())
    def verify(self, issue: int | None, refreshes: bool) -> None:
        if refreshes:
            self.play(repository.Refresh())
        self.play(repository.Verify(issue=issue))

    @stateful.rule()
    def close_or_open_the_remote(self) -> None:
        self.play((repository.AcceptPushes if self.rejects_pushes else repository.RejectPushes)())
        self.rejects_pushes = not self.rejects_pushes

    @stateful.rule(
        step=_one_of(
            machine.Suspend(by="1d"),
            machine.StepClock(by="3h"),
            machine.StepClock(by="2m", back=True),
            machine.HoldLocks(during="3s"),
            machine.HoldLocks(during="2m"),
            *(machine.FailSync(at=at) for at in (1, 2, 3)),
            machine.FailSync(lasting=True),
            machine.InheritSignals(ignored=["SIGTERM"], blocked=["SIGINT"]),
        )
    )
    def upset_the_machine(self, step: Step) -> None:
        self.play(step)

    @stateful.rule(issue=_ISSUES, fault=_FAULTS)
    def cancel(self, issue: int, fault: dict[str, Any]) -> None:
        self.play(calls.Cancel(issue=issue, **fault))
        self.working = [other for other in self.working if other != issue]

    @stateful.rule(fault=_EARLY_FAULTS)
    def look(self, fault: dict[str, Any]) -> None:
        self.play(calls.Status(**fault))

    @stateful.rule(fault=_EARLY_FAULTS)
    def pause_or_resume(self, fault: dict[str, Any]) -> None:
        self.play((calls.Resume if self.paused else calls.Pause)(**fault))
        self.paused = not self.paused

    @stateful.precondition(lambda self: self.finished)
    @stateful.rule(state=_CI, nth=_NTH)
    def push(self, state: CiState, nth: int | None) -> None:
        self.play(github.ChangeCi(issue=self.finished[-1], nth=nth, state=state))

    @stateful.precondition(lambda self: self.finished)
    @stateful.rule(action=_ACTIONS, nth=_NTH, deletes=st.booleans())
    def change_pull(self, action: PullAction, nth: int | None, deletes: bool) -> None:
        issue = self.finished[-1]
        self.play(github.ChangePull(issue=issue, nth=nth, action=action, delete_branch=deletes))

    @stateful.rule(issue=_ISSUES, ci=_CI, action=_ACTIONS, deletes=st.booleans())
    def change_pull_at_ci(self, issue: int, ci: CiState, action: PullAction, deletes: bool) -> None:
        """It matters only while a run waits for that pull request, which chance seldom hits."""
        self.run_to_ci(issue, "in_progress")
        if self.finished:
            self.push(ci, None)
            self.change_pull(action, None, deletes)
            self.wait(("4m", "1m"))

    @stateful.rule(span=_SPANS)
    def outlive_the_token(self, span: tuple[str, str | None]) -> None:
        self.play(github.ExpireToken())
        self.wait(span)
        self.play(github.RenewToken())
        self.restart(None)

    @stateful.rule(
        status=_one_of(502, None, 403, 404, 429),
        path=_one_of("", "pulls", "check-runs", "status", "branches", "rules", "actions"),
        times=_one_of(1, 3, 100),
    )
    def break_github(self, status: int | None, path: str, times: int) -> None:
        self.play(github.GitHubFails(status=status, path=path, times=times))

    @stateful.rule(how=_one_of("cut-short", "emptied", "zeroed"))
    def damage_or_repair(self, how: Any) -> None:
        self.play(machine.Repair() if self.damaged else machine.Damage(how=how))
        self.damaged = not self.damaged

    @stateful.rule(down_for=_one_of(None, "4m", "11h"))
    def restart(self, down_for: str | None) -> None:
        self.play(agents.Crash())
        if down_for:
            self.play(machine.Advance(by=down_for))
        self.play(agents.Boot())

    @_has_engine
    @stateful.rule(choice=_ISSUES, code=_one_of(0, 1, 137), text=_one_of(*_LAST_WORDS))
    def end_untidily(self, choice: int, code: int, text: str) -> None:
        issue = self._pick(choice, ends=True)
        self.play(engine.Finish(issue=issue, code=code, then_prints=text))

    @_has_engine
    @stateful.rule(choice=_ISSUES, code=_one_of(0, 1), text=_one_of(*_LAST_WORDS[1:]))
    def end_without_a_summary(self, choice: int, code: int, text: str) -> None:
        issue = self._pick(choice, ends=True)
        self.play(engine.Print(issue=issue, text=text))
        self.play(engine.Exit(issue=issue, code=code))

    @stateful.rule(
        issue=_ISSUES, kind=_one_of(calls.RunPipeline, calls.Claim), is_other=st.booleans()
    )
    def work_elsewhere(self, issue: int, kind: Any, is_other: bool) -> None:
        """The same numbers in a second repository, by the first agent or a second one."""
        if not self.has_company:
            self.has_company = True
            self.play(repository.AddRepository(name=_OTHER_REPO))
            self.play(agents.AddAgent(name=_OTHER_AGENT))
            self.play(agents.Boot(agent=_OTHER_AGENT, mode="autonomous"))
        agent = {"agent": _OTHER_AGENT} if is_other else {}
        self.play(kind(issue=issue, repo=_OTHER_REPO, **agent))

    @stateful.rule(issue=_one_of(4, 5), action=_one_of(None, "pause", "cancel"))
    def operate(self, issue: int, action: Any) -> None:
        if not self.has_console:
            self.has_console = True
            self.play(console.BootConsole(workers=8))
        self.play(console.Launch(issue=issue))
        if action:
            self.play(console.Control(action=action))

    @stateful.rule(
        setting=_one_of(("dispatcher", _OTHER_AGENT), ("allow_background_jobs", False)),
        issue=_ISSUES,
    )
    def forbid_for_a_while(self, setting: tuple[str, Any], issue: int) -> None:
        self.play(settings.SetSetting(table="policy", key=setting[0], value=setting[1]))
        self.play(calls.RunPipeline(issue=issue))
        self.play(settings.SetSetting(table="policy", key=setting[0]))

    @stateful.rule(path=_one_of("pulls", "check-runs"), during=_one_of("2m", "40m"))
    def limit_the_rate(self, path: str, during: str) -> None:
        headers = {"retry-after": "60"}
        self.play(github.GitHubFails(status=403, path=path, during=during, headers=headers))

    @stateful.rule()
    def restart_in_good_order(self) -> None:
        self.play(agents.Stop())
        self.play(agents.Upgrade())

    @stateful.rule(span=_SPANS)
    def wait(self, span: tuple[str, str | None]) -> None:
        self.play(machine.Advance(by=span[0], stride=span[1]))


def tell_stories(player: Player, seed: str, kind: type[Stories] = Stories) -> None:
    settings = hypothesis.settings(
        # Not the default profile, which on a CI machine would ignore the seed.
        hypothesis.settings.get_profile("default"),
        max_examples=_STORIES_PER_SEED,
        stateful_step_count=STEPS_PER_STORY,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    factory: Any = hypothesis.seed(seed)(functools.partial(kind, player))
    stateful.run_state_machine_as_test(factory, settings=settings)
