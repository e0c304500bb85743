"""What every judge has, and what it gives back."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct

from ..cases.case import Case
from ..common.jsontext import fingerprint
from ..common.spec import Spec, Word, to_keys

Finite = Annotated[float, Meta(ge=-1e308, le=1e308)]


Share = Annotated[float, Meta(gt=0, le=1)]
STATUSES = ("ok", "error", "refused", "cut-off", "unreadable")


class Judgement(Struct, frozen=True, kw_only=True):
    """One answer of a judge. Any status but "ok" is a failure, which has no score."""

    status: str = "ok"
    score: float | None = None
    choice: str | None = None
    reason: str = ""
    details: Any = None
    prompt: Any = None
    reply: str | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


# Takes the case, the repeat (from 0) and the variant.
Asker = Callable[[Case, int, str], Judgement]


class Judge(Spec, frozen=True, kw_only=True, tag_field="type"):
    """The base of all judges. A case passes when its score is at least `threshold`."""

    threshold: Finite = 0.5
    why: str = ""

    # Fields that cannot change an answer, and so are not part of its key.
    _unkeyed: ClassVar[tuple[str, ...]] = ("id", "threshold", "why")
    _concurrency: ClassVar[int] = 1
    _variants: ClassVar[tuple[str, ...]] = ("",)

    def _key(self) -> str:
        """Defaults are left out, so that a new optional field keeps stored judgements valid."""
        return fingerprint({k: v for k, v in to_keys(self).items() if k not in self._unkeyed})

    def _needs(self) -> tuple[str, ...]:
        """The columns without which it cannot judge a case."""
        return ("output",)

    def _lacks(self, case: Case) -> bool:
        """An empty output is an output, but an empty cell of any other column is a missing one."""
        return case.output is None or any(
            case.get(c) in (None, "", []) for c in self._needs() if c != "output"
        )

    @abstractmethod
    def _content(self, case: Case) -> Any:
        """All that the judge sees of a case."""

    @abstractmethod
    def _open(self, may_retry: Callable[[], bool]) -> AbstractContextManager[Asker]:
        """Gets ready to judge. Not called when every judgement is stored, so those need no key."""


class NamedJudge(Judge, frozen=True):
    """Apart from Judge only so that `id` can be the first positional argument."""

    id: Word
