"""The requests of one case, and the replies that they get."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from ...cases.case import Case
from ...common.jsontext import encode
from .bodies import content_of
from .calls import Call, Incoming, Outgoing, Request, builds_an_index, is_embedding
from .ignoring import Ignoring


class Forwarded(NamedTuple):
    outgoing: Outgoing
    call: Call | None  # None for a failure that another attempt may not meet.
    problem: str = ""


class Forward(Protocol):
    async def __call__(
        self, case: str, incoming: Incoming, request: Request, has_raced: Callable[[], bool]
    ) -> Forwarded: ...


@dataclass(eq=False)
class _InFlight:
    """A request that was forwarded, and has no reply yet."""

    is_awaited: Callable[[], bool]
    raced: bool = False  # The app was waiting for an equal request at the same time.
    retried: bool = False  # The app gave up on it, and sent it again.


class Exchange:
    """Only the server's thread changes it. Without `forward`, no request goes any further."""

    def __init__(
        self,
        case: Case,
        stored: Iterable[Call],
        embeddings: dict[bytes, Call],
        ignoring: Ignoring,
        forward: Forward | None,
    ) -> None:
        """All cases share `embeddings`, and add to them."""
        self._case, self._embeddings = case, embeddings
        self._ignoring, self._forward = ignoring, forward
        self._stored: defaultdict[bytes, deque[Call]] = defaultdict(deque)
        for call in stored:
            self._stored[ignoring.key(call.request)].append(call)
        self._used: defaultdict[bytes, list[Call]] = defaultdict(list)
        self._abandoned: defaultdict[bytes, deque[Call]] = defaultdict(deque)
        self._in_flight: defaultdict[bytes, list[_InFlight]] = defaultdict(list)
        self.missed: list[Request] = []
        self.failures: dict[bytes, str] = {}  # Those that no later attempt made good.
        self.forwarded = 0

    def used(self) -> list[Call]:
        """Sorted, since parallel calls arrive in any order. A conversation grows, so it stays in order."""
        keys = sorted({*self._used, *self._abandoned}, key=lambda key: (len(key), key))
        return [call for key in keys for call in (*self._used[key], *self._abandoned[key])]

    def unused(self) -> list[Call]:
        return [call for calls in self._stored.values() for call in calls]

    async def answer(
        self, incoming: Incoming, request: Request, is_awaited: Callable[[], bool]
    ) -> Outgoing:
        key = self._ignoring.key(request)
        if (
            not self._stored[key]
            and key in self._embeddings
            and builds_an_index(request, self._case)
        ):
            self._stored[key].append(replace(self._embeddings[key], case=self._case.id))
        # A reply that came too late for one attempt is paid for, so the next attempt gets it.
        if ready := self._stored[key] or self._abandoned[key]:
            self._used[key].append(call := ready.popleft())
            self.failures.pop(key, None)
            return Outgoing(call.status, list(call.headers.items()), content_of(call.reply))
        if self._forward is None:
            self.missed.append(request)
            return refusal("this request has no stored reply; run `llmgate-nb record`")
        sent = self._begin(key, is_awaited)
        outgoing, new, problem = await self._forward(
            self._case.id, incoming, request, lambda: sent.raced
        )
        self._in_flight[key].remove(sent)
        if new is not None:
            self.forwarded += 1
            if is_embedding(request) and new.status == 200:
                self._embeddings.setdefault(key, new)
        if sent.retried:  # What counts is how the later attempt goes.
            return outgoing
        if new is None:
            self.failures[key] = problem
        elif is_awaited():
            self._used[key].append(replace(new, raced=sent.raced))
            self.failures.pop(key, None)
        else:  # In a gate the reply comes at once, so the app would not do what it did now.
            self._abandoned[key].append(new)
            self.failures[key] = f"the app stopped waiting for {request}, which took {new.ms:,} ms"
        return outgoing

    def _begin(self, key: bytes, is_awaited: Callable[[], bool]) -> _InFlight:
        sent, others = _InFlight(is_awaited), self._in_flight[key]
        for other in others:
            if other.is_awaited():
                other.raced = sent.raced = True
        if given_up := [other for other in others if not (other.is_awaited() or other.retried)]:
            given_up[0].retried = True
        others.append(sent)
        return sent


def refusal(message: str, status: int = 400) -> Outgoing:
    """SDKs show this message, and do not retry a 400."""
    content = encode({"error": {"message": f"llmgate-nb: {message}", "type": "llmgate_nb"}})
    return Outgoing(status, [("Content-Type", "application/json")], content)
