"""The base of checks that answer yes when they find nothing wrong."""

from abc import abstractmethod
from typing import Any, ClassVar

from ..common.errors import some
from ..common.jsontext import show
from .base import Ask, Check
from .view import View


class UnwantedText(Check, frozen=True, kw_only=True):
    _sought: ClassVar[str]

    @abstractmethod
    def _find(self, view: View) -> list[str]:
        """The offending pieces of the text."""

    def _ask(self, value: Any) -> Ask:
        return lambda view: not self._find(view)

    def _reason(self, view: View, value: Any) -> str:
        if self.negate:
            return f"{view.name} holds no {self._sought}: {view.quoted()}"
        found = some(show(piece, 60) for piece in dict.fromkeys(self._find(view)))
        return f"{view.name} holds a {self._sought}: {found}"
