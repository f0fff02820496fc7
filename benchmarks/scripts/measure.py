"""Run a command, then print its seconds, CPU seconds and peak megabytes as the last line.

A child's peak starts at its parent's, so the parent has to be as small as this.
"""

import os
import sys
import time

start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes, end="")
sys.exit(os.waitstatus_to_exitcode(status))
