"""A watchdog that ends the process groups that Osprey leaves behind when it is killed.

It runs as a script, with the standard library alone. Each line of its input is the number of a
group, which is sent once when the group starts and again when it has ended.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time

_GRACE_SECONDS = 0.25  # A program gets this long to exit by itself, now that its input is closed.


def kill_group(leader: int) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/f", "/t", "/pid", str(leader)], capture_output=True)
        else:
            os.killpg(leader, signal.SIGKILL)


if __name__ == "__main__":
    leaders: set[int] = set()
    for line in sys.stdin:
        leaders ^= {int(line)}
    time.sleep(_GRACE_SECONDS)
    for each in leaders:
        kill_group(each)
