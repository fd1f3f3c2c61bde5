"""Traces signals by their effect on simulated programs, whoever sent them.

A host's `os.kill` is traced as it is called, which also shows an attempt that hits nobody. All
other ways to signal, such as the shell's `kill`, show only here.
"""

import signal
from collections import defaultdict

from talon_simulator._kernel.scheduler import Scheduler
from talon_simulator._protocol.messages import SignalSent
from talon_simulator.events import Signalled
from talon_simulator.programs.puppet import Puppet
from talon_simulator.trace import Trace


class SignalEffects:
    def __init__(self, scheduler: Scheduler, trace: Trace) -> None:
        self._scheduler = scheduler
        self._trace = trace
        self._watched: list[Puppet] = []
        self._groups: set[int] = set()
        """Of jobs and other programs, but not a host's own."""
        self._stopped: set[int] = set()
        self._explained: set[tuple[int, int]] = set()
        # First, so that a signal comes before the death that it causes.
        scheduler.when_quiet.insert(0, self._record)
        scheduler.after_signal.insert(0, self._record)

    def watch(self, puppet: Puppet) -> None:
        self._watched.append(puppet)
        if all(puppet.pgid != host.pid for host in self._scheduler.hosts):
            self._groups.add(puppet.pgid)

    def sent_by_a_host(self, agent: str, sent: SignalSent) -> None:
        # What a feature does with helpers of its own is no matter of the contract.
        is_program = sent.pid in self._scheduler.puppets or sent.group in self._groups
        if sent.to_own_child and not is_program:
            return
        name = signal.Signals(sent.number).name
        self._trace.record(Signalled(agent=agent, pid=sent.pid, signal=name, group=sent.to_group))
        if sent.group:
            self.explain(sent.group, sent.number)

    def explain(self, group: int, number: int) -> None:
        """The world or a host has sent this to the group or a process in it, so it is known.

        The whole group is covered, as a wrapper may pass the signal on.
        """
        self._explained.add((group, number))

    def _record(self) -> None:
        hit: dict[tuple[int, signal.Signals], list[Puppet]] = defaultdict(list)
        for puppet in self._watched:
            for number in self._received_by(puppet):
                if (puppet.pgid, number) not in self._explained:
                    hit[puppet.pgid, number].append(puppet)
        hosts = {host.pid for host in self._scheduler.hosts}
        for (group, number), puppets in hit.items():
            members = [each for each in self._watched if each.pgid == group]
            is_whole = puppets == members and group not in hosts
            for pid in [group] if is_whole else [each.pid for each in puppets]:
                self._trace.record(Signalled(agent="", pid=pid, signal=number.name, group=is_whole))
        self._watched = [puppet for puppet in self._watched if not puppet.ended]
        # A stopped process shows a signal only once it is continued.
        waiting = {each.pgid for each in self._watched if each.pid in self._stopped}
        self._explained = {each for each in self._explained if each[0] in waiting}

    def _received_by(self, puppet: Puppet) -> list[signal.Signals]:
        """Since the last look. Two signals cannot be caught, and show in the process's state."""
        received = puppet.take_caught_signals()
        process = self._scheduler.last_look.get(puppet.pid)
        if process is None or not process.stopped:
            self._stopped.discard(puppet.pid)
        elif puppet.pid not in self._stopped:
            self._stopped.add(puppet.pid)
            received.append(signal.SIGSTOP)
        if puppet.ended and not puppet.reported_its_end:
            received.append(signal.SIGKILL)
        return list(dict.fromkeys(received))
