"""An object whose keys are taken one by one, so that a key which nobody took is noticed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ...common.errors import LlmgateError
from ...common.jsontext import clip, parse, show
from .model import UnknownShape

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[ -]")
# Keys that many shapes have, and that hold neither the answer nor a call.
_METADATA = frozenset(
    """
    id uuid name type object index status state phase model provider timestamp created time date
    usage token_usage cost metadata meta logprobs annotations citations signature extras caller
    created_by cache_control provider_options provider_metadata provider_specific_fields
    provider_details provider_name extra_content service_tier system_fingerprint thought_signature
    """.split()  # noqa: SIM905
)


@lru_cache(maxsize=4096)
def snake(key: str) -> str:
    """`tool_calls`, whether an SDK spells it `toolCalls` or `ToolCalls`."""
    return _WORD_START.sub("_", key).lower()


def by_snake_key(value: dict[str, Any]) -> dict[str, Any]:
    return {snake(key): item for key, item in value.items()}


def is_metadata(key: str) -> bool:
    return key in _METADATA or key.endswith(("_id", "_at"))


def holds_nothing(value: Any) -> bool:
    """Whether there is no room in it for text or a call."""
    return not (value and isinstance(value, str | list | dict))


def data_in(written: Any) -> Any:
    """A call's arguments as data, or as they are if they were cut off."""
    with suppress(LlmgateError):
        return parse(written) if isinstance(written, str) else written
    return written


class Fields:
    """Keys are asked for in snake case. A null counts as absent."""

    def __init__(self, source: Any, under: str = "") -> None:
        if not isinstance(source, dict):
            place = f" under `{under}`" if under else ""
            raise UnknownShape(f"{show(source)}{place} is not an object")
        self.source = source
        self._keys: dict[str, str] = {}
        self._allowed: set[str] = set()
        for key, value in source.items():
            if value is not None and self._keys.setdefault(snake(key), key) != key:
                raise UnknownShape(f"`{self._keys[snake(key)]}` and `{key}` are one key, twice")

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def peek(self, key: str) -> Any:
        return self.source[self._keys[key]] if key in self._keys else None

    def word(self, key: str) -> str:
        """The text under a key that says what the object is, such as `type`; else ""."""
        value = self.peek(key)
        return value if isinstance(value, str) else ""

    def take(self, key: str) -> Any:
        return self.source[self._keys.pop(key)] if key in self._keys else None

    def take_one(self, *keys: str) -> Any:
        """The value under whichever of these keys holds something. A second one is left untaken."""
        present = [key for key in keys if key in self._keys]
        filled = [key for key in present if not holds_nothing(self.peek(key))]
        return self.take((filled or present or keys)[0])

    def take_all(self) -> dict[str, Any]:
        """The whole object, for another reader."""
        self._keys.clear()
        return self.source

    def text(self, *keys: str) -> str | None:
        value = self.take_one(*keys)
        if value is None or isinstance(value, str):
            return value
        raise UnknownShape(f"`{keys[0]}` is {show(value)}, not text")

    def items(self, key: str) -> list[Any]:
        value = self.take(key)
        if isinstance(value, list):
            return value
        if holds_nothing(value):
            return []
        raise UnknownShape(f"`{key}` is {show(value)}, not a list")

    def inner(self, key: str) -> "Fields":
        return Fields(self.take(key) or {}, key)

    def allow(self, keys: str) -> None:
        """Name this shape's own metadata, in one text with spaces between the keys."""
        self._allowed.update(keys.split())

    def rest(self) -> Iterator[tuple[str, Any]]:
        """Take all that is left, and give what could hold text or a call."""
        while self._keys:
            key = self._keys.pop(next(iter(self._keys)))
            if not holds_nothing(self.source[key]):
                yield key, self.source[key]

    def metadata(self) -> Iterator[tuple[str, Any]]:
        """As `rest`, but any key that is not known to be metadata raises UnknownShape."""
        for key, value in self.rest():
            if not (snake(key) in self._allowed or is_metadata(snake(key)) or _are_figures(value)):
                raise unknown_key(key, value)
            yield key, value


def unknown_key(key: str, value: Any) -> UnknownShape:
    return UnknownShape(f"the key `{clip(key, 60)}` is not known, and holds {show(value, 60)}")


def _are_figures(value: Any) -> bool:
    """Counts, flags or token ids at any depth, under a key of some server's own."""
    if isinstance(value, dict | list):
        return all(map(_are_figures, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, str)
