"""The requests of one case, and the replies that they get."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from ...common.jsontext import encode
from .bodies import content_of
from .calls import Call, Incoming, Outgoing, Request
from .ignoring import Ignoring


class Forwarded(NamedTuple):
    outgoing: Outgoing
    call: Call | None  # None for a failure that another attempt may not meet.
    problem: str = ""


class Forward(Protocol):
    async def __call__(self, case: str, incoming: Incoming, request: Request) -> Forwarded: ...


class Exchange:
    """Only the server's thread changes it. Without `forward`, no request goes any further."""

    def __init__(
        self, case: str, stored: Iterable[Call], ignoring: Ignoring, forward: Forward | None
    ) -> None:
        self._case, self._ignoring, self._forward = case, ignoring, forward
        self._stored: defaultdict[bytes, deque[Call]] = defaultdict(deque)
        for call in stored:
            self._stored[ignoring.key(call.request)].append(call)
        self._used: defaultdict[bytes, list[Call]] = defaultdict(list)
        self._abandoned: defaultdict[bytes, list[Call]] = defaultdict(list)
        self._waiting: Counter[bytes] = Counter()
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
        if self._stored[key]:
            self._used[key].append(call := self._stored[key].popleft())
            return Outgoing(call.status, list(call.headers.items()), content_of(call.reply))
        if self._forward is None:
            self.missed.append(request)
            return refusal("this request has no stored reply; run `llmgate-nb record`")
        raced = self._waiting[key] > 0
        self._waiting[key] += 1
        outgoing, new, problem = await self._forward(self._case, incoming, request)
        self._waiting[key] -= 1
        if new is None:
            self.failures[key] = problem
            return outgoing
        self.failures.pop(key, None)
        self.forwarded += 1
        if is_awaited():
            self._used[key].append(replace(new, raced=raced or self._waiting[key] > 0))
        else:  # The app has timed out, and uses the reply to its next attempt.
            self._abandoned[key].append(new)
        return outgoing


def refusal(message: str, status: int = 400) -> Outgoing:
    """SDKs show this message, and do not retry a 400."""
    content = encode({"error": {"message": f"llmgate-nb: {message}", "type": "llmgate_nb"}})
    return Outgoing(status, [("Content-Type", "application/json")], content)
