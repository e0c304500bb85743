"""Start the app's process so that the processes that it starts can be ended with it."""

import os
import signal
import subprocess
from contextlib import suppress
from typing import Any


def start_group(command: Any, **options: Any) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(command, start_new_session=True, **options)


def end_group(process: "subprocess.Popen[bytes]") -> None:
    if hasattr(os, "killpg"):
        with suppress(OSError):  # All have ended already.
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def end_own_group() -> None:
    """Unlike a normal exit, this does not wait for the app's threads."""
    if hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    os._exit(1)
