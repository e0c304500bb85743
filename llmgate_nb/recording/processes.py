"""The app's processes: start them so that none outlives ours, and tell whether they are at work.

Run as a program, this file is the guard that ends them if our process is killed.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

Process = subprocess.Popen[bytes]
CAN_TELL_IF_BUSY = Path("/proc/thread-self/children").exists()
_groups: set[int] = set()
_lock = Lock()


def start_group(command: Any, **options: Any) -> Process:
    """The programs that it starts, as a shell does, can be ended with it."""
    with _lock:
        guard = _guard(os.getpid())
        process = subprocess.Popen(command, start_new_session=True, **options)
        _groups.add(process.pid)
        _tell(guard)
    return process


def end_group(process: Process) -> None:
    """Any thread may call this, more than once."""
    with _lock:
        if process.pid in _groups:
            _kill(process.pid)
            _groups.remove(process.pid)
            _tell(_guard(os.getpid()))
    process.wait()


def is_busy(pid: int) -> bool:
    """Whether a thread of the process, or of one that it started, is running or waits for a core."""
    with suppress(OSError):  # It has ended.
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                state = (thread / "stat").read_bytes().rpartition(b") ")[2][:1]
                children = (thread / "children").read_bytes().split()
                if state in (b"R", b"D") or any(is_busy(int(child)) for child in children):
                    return True
    return False


@cache
def _guard(parent: int) -> Process:
    """One for each of our processes, as a fork must not share it."""
    return subprocess.Popen(
        [sys.executable, "-I", "-S", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )


def _tell(guard: Process) -> None:
    assert guard.stdin
    with suppress(OSError):
        guard.stdin.write(f"{' '.join(map(str, _groups))}\n".encode())


def _kill(group: int) -> None:
    with suppress(OSError):  # All have ended already.
        if hasattr(os, "killpg"):
            os.killpg(group, signal.SIGKILL)
        else:
            os.kill(group, signal.SIGTERM)


if __name__ == "__main__":
    running = ""
    for line in sys.stdin:  # It ends with the parent, however that ends.
        running = line
    for number in running.split():
        _kill(int(number))
