"""Stored files carry a `format` number, so that a newer one is refused and never misread."""

import re
from typing import TypeVar

import msgspec

from .errors import LlmgateError
from .jsontext import parse

T = TypeVar("T")


def require_known_format(found: int, newest: int, where: object) -> None:
    if found > newest:
        raise LlmgateError(
            f"{where}: format {found} is newer than this llmgate-nb reads; upgrade llmgate-nb"
        )


def merge_conflict(text: str) -> str | None:
    """A plainer cause than the parser's, if a text that is not JSON has git's marks in it."""
    marked = re.search("(?m)^(?:<{7}|[|]{7}|={7}|>{7})", text)
    return "a merge conflict is unresolved" if marked else None


def read_stored(text: str, kind: type[T], newest: int, where: object, what: str) -> T:
    """The record in a JSON text. In an error, `where` names the file and `what` its content."""

    def damaged(error: object) -> LlmgateError:
        return LlmgateError(f"{where}: not {what} ({error}); fix or remove it")

    try:
        stored = parse(text)
    except LlmgateError as error:
        raise damaged(merge_conflict(text) or error) from None
    # The format comes first, since a newer one may have fields that `kind` lacks.
    if isinstance(stored, dict) and type(stored.get("format")) is int:
        require_known_format(stored["format"], newest, where)
    try:
        return msgspec.convert(stored, kind)
    except msgspec.ValidationError as error:
        raise damaged(error) from None
