"""NAME.stamp.json: what a recording was made from, and whether that still holds."""

import codecs
import shlex
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..checks.base import Check
from ..checks.python import Python
from ..common import modules
from ..common.errors import LlmgateError, some
from ..common.files import naming, read_text, relative, write_atomically
from ..common.formats import read_stored
from ..common.jsontext import encode, fingerprint
from .recipe import Recipe

FORMAT: Final = 1


class Stamp(Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: int
    recipe: str
    inputs: dict[str, str]
    sources: dict[str, str]
    cases: str = ""
    # Of the other hashes. Git can merge two stamps line by line into one that no run made.
    whole: str = ""
    reason: str = ""  # Why it was stamped by hand.


def file_hash(path: Path) -> str:
    """The same whatever line ends and byte-order mark a checkout or an editor gave the file."""
    digest = blake2b(digest_size=12)
    with naming(path.name), path.open("rb") as file:
        digest.update(file.readline().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"))
        while lines := file.read(1 << 20) + file.readline():
            digest.update(lines.replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def code_hashes(checks: Iterable[Check], folder: Path) -> dict[str, str]:
    """For each `python` check's value, a hash of its module."""
    return {
        check.value: file_hash(found[1])
        for check in checks
        if isinstance(check, Python) and (found := modules.find(check.value, folder))
    }


def origins(recipe: Recipe) -> Stamp:
    """A stamp that lacks the cases. With replay, the gate itself tests all but the sources."""
    if recipe.keys.replay:
        return Stamp(format=FORMAT, recipe="", inputs={}, sources=_hashes(recipe.source_files()))
    inputs, sources = _hashes(recipe.input_files()), _hashes(recipe.source_files())
    return Stamp(format=FORMAT, recipe=file_hash(recipe.path), inputs=inputs, sources=sources)


def _hashes(files: dict[str, Path]) -> dict[str, str]:
    return {name: file_hash(files[name]) for name in sorted(files)}


def _completed(stamp: Stamp, recipe: Recipe) -> Stamp:
    cases = "" if recipe.keys.replay else file_hash(recipe.cases)
    whole = fingerprint([stamp.recipe, stamp.inputs, stamp.sources, cases])
    return replace(stamp, cases=cases, whole=whole)


def write_stamp(recipe: Recipe, made_from: Stamp, reason: str = "") -> None:
    stamp = replace(_completed(made_from, recipe), reason=reason)
    write_atomically(recipe.stamp, msgspec.json.format(encode(stamp)).decode() + "\n")


def read_stamp(recipe: Recipe) -> Stamp:
    name = recipe.stamp.name
    if not recipe.stamp.exists():
        raise LlmgateError(f"{name} is missing")
    return read_stored(read_text(recipe.stamp, name), Stamp, FORMAT, name, "a stamp")


def record_command(recipe: Recipe) -> str:
    path = shlex.quote(relative(recipe.path))
    if recipe.names_an_app:
        return f"llmgate-nb record {path}"
    return f"llmgate-nb stamp {path} --reason TEXT, once you have recorded again"


def require_fresh(recipe: Recipe) -> Stamp:
    if recipe.keys.replay and not recipe.keys.sources:
        return origins(recipe)
    try:
        then, now = read_stamp(recipe), _completed(origins(recipe), recipe)
        before, after = (
            {recipe.path.name: s.recipe, **s.inputs, **s.sources, recipe.keys.cases: s.cases}
            for s in (then, now)
        )
        how = dict.fromkeys(before, "removed") | dict.fromkeys(after, "added")
        how |= dict.fromkeys(before.keys() & after.keys(), "changed")
        changes = [f"{name} was {how[name]}" for name in how if before.get(name) != after.get(name)]
        if changes or then.whole != now.whole:
            raise LlmgateError(
                some(changes) or f"{recipe.stamp.name} was merged from two recordings"
            )
    except LlmgateError as error:
        # Replay cannot see what a source changes, so its stored replies may be out of date.
        flag = " --fresh" if recipe.keys.replay else ""
        raise LlmgateError(
            f"the recording is stale: {error}. Run: {record_command(recipe)}{flag}"
        ) from None
    return then
