"""Stream cases from files."""

import glob
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from pathlib import Path

from ..common.errors import LlmgateError
from ..common.files import StrPath, naming, relative
from ..common.jsontext import show
from .case import Case, RowNumber
from .columns import Columns
from .rows import READERS, FileReader, NumberedRows, RowError, advice_for, json_lines, json_list
from .variants import with_variant_in_id

Patterns = StrPath | Sequence[StrPath]


def find_files(patterns: Patterns, folder: Path) -> dict[str, Path]:
    """The files that paths and globs name, each under its name as seen from `folder`."""
    files = {}
    for pattern in map(str, patterns if isinstance(patterns, list | tuple) else [patterns]):
        name = relative(pattern, folder) if Path(pattern).is_absolute() else pattern
        with naming(name):
            literal = (folder / pattern).exists()
        found = [pattern] if literal else glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
        if not found:
            problem = "no file matches" if glob.has_magic(pattern) else "no such file"
            raise LlmgateError(f"{name}: {problem}")
        for match in sorted(found):
            files[relative(folder / match, folder)] = folder / match
    if not files:
        raise LlmgateError("no file of cases is named")
    return files


def read_cases(
    files: Mapping[str, Path],
    mapped: Mapping[str, str],
    *,
    labels: bool = False,
    outputs: bool = True,
    readers: Mapping[str, FileReader] = READERS,
) -> Iterator[Case]:
    """The cases of all the files, in order. The gate leaves `labels` off, and so cannot read one."""
    seen: set[int] = set()
    for name in files:
        yield from read_one(files, name, mapped, readers, seen, labels=labels, outputs=outputs)


def read_one(
    files: Mapping[str, Path],
    name: str,
    mapped: Mapping[str, str],
    readers: Mapping[str, FileReader],
    seen: set[int],
    *,
    labels: bool,
    outputs: bool = True,
    variants: bool = False,
) -> Iterator[Case]:
    """The cases of the file that has this name."""
    path = files[name]
    reader = readers.get(path.suffix.lower())
    if reader is None or path.is_dir():
        usual = f"cases are read from {', '.join(readers)} files"
        raise LlmgateError(f"{name}: {advice_for(path) or usual}")
    keyed = READERS.get(path.suffix.lower())
    survey = partial(all_names, keyed, path) if keyed in (json_lines, json_list) else None
    columns = Columns(mapped, labels=labels, outputs=outputs, survey=survey)
    prefix = f"{name}:" if len(files) > 1 else ""
    with naming(name):
        rows = reader(path, columns)
        yield from to_cases(rows, columns, name, prefix=prefix, seen=seen, variants=variants)


def lines_of(
    files: Mapping[str, Path], mapped: Mapping[str, str], ids: set[str]
) -> dict[str, tuple[Path, int]]:
    """The file and the line on which each of these cases starts."""
    place = Path(), 0

    def noting(path: Path, columns: Columns) -> NumberedRows:
        nonlocal place
        for line, row in READERS[path.suffix.lower()](path, columns):
            place = path, line
            yield line, row

    cases = read_cases(files, mapped, readers=dict.fromkeys(READERS, noting))
    return {case.id: place for case in cases if case.id in ids}


def to_cases(
    rows: Iterable[tuple[int, dict[str, object]]],
    columns: Columns,
    name: str,
    *,
    prefix: str = "",
    seen: set[int],
    before: int | None = None,
    variants: bool = False,
) -> Iterator[Case]:
    """Cases from the rows of one source, or of a part with so many rows `before` it.

    `seen` gathers a hash of each id. With `variants`, each variant may use an id once.
    """
    number, blank, as_int = 0, blake2b(digest_size=8).copy, int.from_bytes
    try:
        for number, (line, row) in enumerate(rows, (before or 0) + 1):
            try:
                case = columns.case(row, number, prefix)
            except LlmgateError as error:
                raise RowError(line, error) from None
            (hasher := blank()).update((with_variant_in_id(case) if variants else case).id.encode())
            mark = as_int(hasher.digest())
            if mark in seen:
                origin = ", this row's number," if isinstance(case.id, RowNumber) else ""
                raise RowError(
                    line, f"the id {show(str(case.id))}{origin} is repeated; give each case its own"
                )
            seen.add(mark)
            yield case
        if not number:
            raise LlmgateError("there are no cases in it")
        if before is None:
            columns.finish()
    except LlmgateError as error:
        place = f"{name}:{error.line}" if isinstance(error, RowError) else name
        raise LlmgateError(f"{place}: {error}") from None


def all_names(reader: FileReader, path: Path) -> set[str]:
    """Every key in a file. A bad row is for the real reading to report."""
    names: set[str] = set()
    with suppress(LlmgateError):
        for _, row in reader(path, Columns({}, labels=False)):
            names.update(row)
    return names
