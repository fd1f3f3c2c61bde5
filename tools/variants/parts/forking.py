"""Starts a job's wrapper with `fork` and `exec`, in place of `subprocess`."""

import os
import signal


class Popen:
    def __init__(self, argv, *, stdout, pass_fds, cwd, env, umask, **_):
        gate, ours = os.pipe()
        ready, until_exec = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.setsid()
                os.umask(umask)
                os.chdir(cwd)
                for target, source in enumerate((gate, stdout.fileno(), stdout.fileno())):
                    os.dup2(source, target)
                os.set_inheritable(*pass_fds, True)
                for number in (signal.SIGPIPE, signal.SIGXFSZ):
                    signal.signal(number, signal.SIG_DFL)
                os.execve(argv[0], argv, env)
            finally:
                os._exit(127)
        os.close(gate)
        os.close(until_exec)
        os.read(ready, 1)
        os.close(ready)
        self.stdin = open(ours, "wb")  # noqa: SIM115

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stdin.close()
        os.waitpid(self.pid, 0)

    def poll(self):
        pid, status = os.waitpid(self.pid, os.WNOHANG)
        return status if pid else None
