"""The check for keys, e-mail addresses and card numbers."""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta

from ..common.errors import FieldError, some
from ..common.jsontext import as_text
from ..common.secrets import KIND_NAMES, KINDS, Kind, find_secrets, masked
from ..common.spec import Word
from .base import doc
from .view import Reach, View
from .writing import UnwantedText


class NoLeak(UnwantedText, frozen=True, kw_only=True, tag="no-leak"):
    """The text holds no key, token or password, e-mail address or card number.

    Args:
        kinds: What it looks for, of "key", "email" and "card". Default: all.

    Example:
        >>> check = lg.checks.NoLeak(allow=["@example.com"])
        >>> lg.assert_passes("Write to help@example.com.", check)
        >>> lg.assert_passes("Write to ada@example.org.", check)
        Traceback (most recent call last):
        AssertionError: no-leak: output holds an e-mail address (a****)
    """

    _sought = "leak"
    _masks = True
    leak: Annotated[bool, doc("Always true here.")] = True
    kinds: Annotated[
        Annotated[list[Kind], Meta(min_length=1)] | None, doc("What it looks for. Default: all.")
    ] = None
    allow: Annotated[
        list[Word], doc("Values that may appear; `@example.com` allows a domain.")
    ] = []

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.leak:
            raise FieldError("leak", "cannot be turned off for this type")

    def _reach(self) -> Reach:
        """It reads the other texts itself, so that a conversation gets one answer, yes or no."""
        return "answer"

    def _leaks(self, view: View) -> Iterator[tuple[View, Kind, str]]:
        allowed = {value.casefold() for value in self.allow}
        for place in view.within("everything"):
            text = as_text(place.value) if place.selected else place.read()
            for kind, secret in dict.fromkeys(find_secrets(text, self.kinds or KINDS)):
                domain = secret[max(secret.find("@"), 0) :]
                if allowed.isdisjoint((secret.casefold(), domain.casefold())):
                    yield place, kind, secret

    def _find(self, view: View) -> list[str]:
        return [secret for _, _, secret in self._leaks(view)]

    def _reason(self, view: View, value: Any) -> str:
        found = list(self._leaks(view))
        place = found[0][0] if found else view
        named = some(
            f"{KIND_NAMES[kind]} ({masked(kind, s)})" for at, kind, s in found if at is place
        )
        return f"{self.path if view.selected else place.name} holds {named or 'no leak'}"
