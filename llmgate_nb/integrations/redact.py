"""Put every text of a case through the user's function, before anything stores or judges it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from ..cases.case import ROLES, TEXT_ROLES, Case
from ..common.errors import LlmgateError
from ..common.jsontext import NotJson, as_text, fingerprint, parse

Redact = Callable[[str], str]


def redacted(case: Case, redact: Redact) -> Case:
    def text(old: str) -> str:
        try:
            new = redact(str(old))
        except Exception as error:  # Its message may quote the text.
            raise LlmgateError(f"`redact` crashed with {type(error).__name__}") from None
        if not isinstance(new, str):
            raise LlmgateError(f"`redact` must return text, not a {type(new).__name__}")
        return new

    def cell(value: Any) -> Any:
        if isinstance(value, dict):
            return {text(key): cell(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(cell, value))
        if not isinstance(value, str):
            return value
        # JSON's escapes would hide a name or an address from it.
        if "\\" in value and value.lstrip().startswith(("{", "[")):
            with suppress(NotJson):
                if (inner := cell(parsed := parse(value))) != parsed:
                    return as_text(inner)
        return text(value)

    def name(old: str) -> str:
        """Redacted ids would all be alike, so one that holds something becomes a hash."""
        return old if text(old) == old else f"r-{fingerprint(str(old))[:12]}"

    cells = {role: cell(getattr(case, role)) for role in TEXT_ROLES}
    for role in ROLES:
        if ROLES[role].holds == "name" and (old := getattr(case, role)):
            cells[role] = name(old)
    extra = {key: cell(value) for key, value in case.extra.items()}
    return replace(case, **cells, extra=extra, traffic=case.traffic and case.traffic.changed(cell))
