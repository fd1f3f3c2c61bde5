"""What the kernel's account of a thread does, and does not, prove."""

import subprocess
import sys

# In a process of its own, where no other thread runs. The moment is short, so it takes many tries.
REAPING = """
import os, subprocess, threading
from talon_simulator._host.own_threads import OwnThreads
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
