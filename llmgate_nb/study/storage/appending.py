"""Files that only grow, and that other notebooks read meanwhile."""

from pathlib import Path

from ...common.json_lines import append_lines as append_lines


def file_state(path: Path) -> tuple[int, int] | None:
    """It changes when the file does."""
    if not path.exists():
        return None
    stat = path.stat()
    return stat.st_mtime_ns, stat.st_size
