"""The requests of a live run that wait for their replies, and why the app gave up on some."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING

from .calls import Request

if TYPE_CHECKING:
    from .exchange import Forwarded

_SOON = 0.5  # Seconds.


@dataclass(eq=False)
class Sent:
    """A request that was forwarded, and whose reply the app has not got yet."""

    is_awaited: Callable[[], bool]
    sender: int
    reply: "asyncio.Future[Forwarded]" = field(default_factory=asyncio.Future)
    raced: bool = False  # The app was waiting for an equal request at the same time.
    retried: bool = False  # The app gave up on it, and sent it again.
    cancelled: bool = False  # The app gave up on it because of another reply.
    _watched_until: float = 0

    def watch(self) -> None:
        """The app is about to get another reply. If it hangs up soon, that was why, and no time-out."""
        if self.is_awaited():
            loop = asyncio.get_running_loop()
            self._watched_until = loop.time() + 2 * _SOON
            loop.call_later(_SOON, self.look)

    def look(self) -> None:
        is_soon = asyncio.get_running_loop().time() < self._watched_until
        self.cancelled |= is_soon and not self.is_awaited()


class InFlight:
    """Those of one case. Equal requests have the same key."""

    def __init__(self) -> None:
        self._by_key: defaultdict[bytes, list[Sent]] = defaultdict(list)

    def add(self, key: bytes, sent: Sent, request: Request) -> Sent | None:
        """Returns an equal request whose reply this one is to share.

        If no sender tells two apart, a replay may give either reply to either. So a look-up is
        made only once. A model is asked each time, since its replies are meant to differ.
        """
        others = self._by_key[key]
        if given_up := [other for other in others if not (other.is_awaited() or other.retried)]:
            given_up[0].retried = True
        twins = [other for other in others if other.is_awaited() and other.sender == sent.sender]
        others.append(sent)
        if twins and request.method in ("GET", "HEAD"):
            return twins[0]
        for twin in twins:
            twin.raced = sent.raced = True
        return None

    def remove(self, key: bytes, sent: Sent) -> None:
        self._by_key[key].remove(sent)
        sent.look()

    def note_another_reply(self) -> None:
        for sent in chain.from_iterable(self._by_key.values()):
            sent.watch()
