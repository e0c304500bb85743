"""The recipe's `ignore` and `ignore_in_outputs` patterns."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from ...common.jsontext import as_text, encode_sorted
from .calls import Request

IGNORED = "[ignored]"


class Ignoring:
    """A pattern is looked for inside each text. It may also spell a whole `"key": value`."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]

    def masked(self, value: Any) -> Any:
        if not self._patterns:
            return value
        if isinstance(value, dict):
            return {key: self._member(key, item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.masked, value))
        if isinstance(value, str):
            for pattern in self._patterns:
                value = pattern.sub(IGNORED, value)
        return value

    def counted(self, request: Request) -> dict[str, Any]:
        """What counts of a request."""
        counted: dict[str, Any] = self.masked(msgspec.to_builtins(request))
        return counted | {"service": request.service, "method": request.method}

    def key(self, request: Request) -> bytes:
        """Equal for requests that get the same reply."""
        return encode_sorted(self.counted(request))

    def _member(self, key: str, value: Any) -> Any:
        if not isinstance(value, list | dict):
            written = f'"{value}"' if isinstance(value, str) else as_text(value)
            spellings = (f'"{key}": {written}', f'"{key}":{written}')
            if any(pattern.fullmatch(text) for pattern in self._patterns for text in spellings):
                return IGNORED
        return self.masked(value)
