"""Tell equal requests of one case apart, by the task or thread of the app that sent each.

worker/tasks.py gives each task a number. Only a `function` app has them.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ..worker.shared_numbers import new_file, shared_numbers
from .calls import Call, Request

_PORTS = 1 << 16


class Senders:
    """The parent's end of the table that has, for each port of the app, who last sent through it."""

    def __init__(self) -> None:
        self.path = new_file(_PORTS)
        self._by_port = shared_numbers(self.path)

    def take(self, port: int) -> str:
        number, self._by_port[port] = self._by_port[port], 0
        return sender_named(number)


def sender_named(number: int) -> str:
    """The task's place, and after the colon the names of its functions, each as a hash."""
    return f"{number >> 32:x}:{number & 0xFFFFFFFF:x}" if number else ""


def own_call(equal: Sequence[Call], sender: str) -> int:
    """The index of the first that this sender made, even if its functions have other names now."""
    stored, place = [call.sender for call in equal], sender.partition(":")[0]
    unlikeness = [(each != sender, each.partition(":")[0] != place) for each in stored]
    return unlikeness.index(min(unlikeness))


def without_needless_senders(calls: list[Call], key: Callable[[Request], bytes]) -> list[Call]:
    """A sender is stored only where it tells two requests apart."""
    senders = defaultdict(set)
    if len({call.sender for call in calls}) > 1:
        for call in calls:
            senders[key(call.request)].add(call.sender)
    return [
        call if senders and len(senders[key(call.request)]) > 1 else replace(call, sender="")
        for call in calls
    ]
