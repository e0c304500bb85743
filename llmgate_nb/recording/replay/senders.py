"""Tell equal requests of one case apart, by the task or thread of the app that sent each.

worker/tasks.py gives each task a number. Only a `function` app has them.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ..worker.messages import new_file, shared_numbers
from .calls import Call, Request

_MOST_PORTS = 1 << 16


class Senders:
    """The parent's end of the table that has, for each port of the app, who last sent through it."""

    def __init__(self) -> None:
        self.path = new_file(_MOST_PORTS)
        self._by_port = shared_numbers(self.path)

    def take(self, port: int) -> int:
        number, self._by_port[port] = self._by_port[port], 0
        return number


def own_call(equal: Sequence[Call], sender: int) -> int:
    """The index of the first that this sender made, or else 0."""
    return next((index for index, call in enumerate(equal) if call.sender == sender), 0)


def without_needless_senders(calls: list[Call], key: Callable[[Request], bytes]) -> list[Call]:
    """A sender is stored only where it tells two requests apart."""
    senders = defaultdict(set)
    if len({call.sender for call in calls}) > 1:
        for call in calls:
            senders[key(call.request)].add(call.sender)
    return [
        call if senders and len(senders[key(call.request)]) > 1 else replace(call, sender=0)
        for call in calls
    ]
