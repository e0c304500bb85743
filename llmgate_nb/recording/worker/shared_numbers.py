"""Whole numbers in a file that both the app's process and its parent map, and read with no message."""

import mmap
import os
from pathlib import Path
from tempfile import mkstemp


def new_file(count: int) -> str:
    """With that many zeros. The caller removes it."""
    descriptor, path = mkstemp(prefix="llmgate-shared-")
    os.truncate(descriptor, 8 * count)
    os.close(descriptor)
    return path


def shared_numbers(path: str) -> memoryview:
    with Path(path).open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
