"""A job's wrapper as a Python program, which polls its engine on the real clock."""

import os
import sys
import time

exit_file, *engine = sys.argv[1:]
if not os.read(0, 1):
    sys.exit(125)
no_input = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
pid = os.posix_spawn(engine[0], engine, os.environ, file_actions=no_input, setsigdef=[13, 25])
while (ended := os.waitpid(pid, os.WNOHANG))[0] == 0:
    time.sleep(0.01)
code = os.waitstatus_to_exitcode(ended[1])
with open(exit_file, "w") as file:
    file.write(f'{{"outcome":"exited","code":{code if code >= 0 else 128 - code}}}')
