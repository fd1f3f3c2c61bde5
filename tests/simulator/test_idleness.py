"""What the kernel's account of a thread does, and does not, prove."""

import subprocess
import sys

# In a process of its own, where no other thread runs. The moment is short, so it takes many tries.
REAPING = """
import os, subprocess, threading
from talon_simulator._host.time.own_threads import OwnThreads
from talon_simulator._kernel import processes

wrong = 0
for _ in range(1500):
    threads, reaped = OwnThreads(), []
    child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
    waiter = threading.Thread(target=lambda: reaped.append(child.wait()))
    waiter.start()
    while not threads.all_asleep():
        pass
    processes.inspect(child.pid)
    child.stdin.close()
    while processes.alive(child.pid):
        pass
    wrong += threads.all_asleep() and not reaped
    waiter.join()
print(wrong)
"""


def test_thread_that_is_reaping_a_child_is_not_asleep():
    done = subprocess.run([sys.executable, "-c", REAPING], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("0\n", "")


# A wrapper whose child has ended wakes just after the census has seen it asleep.
WAKING = """
import os, signal, subprocess, sys
from talon_simulator._kernel.census import Census
from talon_simulator._kernel.real_timers import RealTimers, Sleepers

WRAPPER = '''
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
os.waitid(os.P_PID, os.fork() or os._exit(0), os.WEXITED | os.WNOWAIT)
print(flush=True)
signal.sigtimedwait([signal.SIGUSR1], 9)
print(flush=True)
while True:
    pass
'''

class Slow(Census):
    def still(self, with_hosts=()):
        while (found := super().still()) is None:
            pass
        wrapper.send_signal(signal.SIGUSR1)
        wrapper.stdout.readline()
        return found

wrapper = subprocess.Popen([sys.executable, "-c", WRAPPER], stdout=subprocess.PIPE)
wrapper.stdout.readline()
census = Slow(RealTimers(Sleepers(), 60))
census.reapers.add(os.getpid())
print(census.idle() is None)
wrapper.kill()
"""


def test_process_that_wakes_while_it_is_examined_holds_time():
    done = subprocess.run([sys.executable, "-c", WAKING], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("True\n", "")
