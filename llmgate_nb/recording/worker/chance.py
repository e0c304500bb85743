"""What the app draws with `uuid4` and `random`, such that a replay can draw the same.

Each function of each task has a series of its own, so that a new draw elsewhere shifts nothing.
A running function of the recipe's `functions` draws for real.
"""

import inspect
import random
import uuid
from collections.abc import Callable
from types import CodeType
from typing import Any

from .importing import is_users
from .messages import Chance, Drawn
from .running import is_inside_a_function
from .tasks import current_task, next_number


class Draws:
    def __init__(self) -> None:
        self._chance, self._drawn = Chance(""), list[Drawn]()
        self._series: dict[str, random.Random] = {}
        self._has_own_seed = False
        self._watch_uuid4()
        for name in random.__all__:
            if isinstance(getattr(real := getattr(random, name), "__self__", None), random.Random):
                setattr(random, name, _Drawing(self, real))

    def begin(self, chance: Chance) -> None:
        self._chance, self._series = chance, {}

    def take(self) -> list[Drawn]:
        """The ids since the last call. Other threads may be adding to them."""
        return [self._drawn.pop(0) for _ in range(len(self._drawn))]

    def method_for(self, real: Callable[..., Any], caller: CodeType, is_seeded: bool) -> Any:
        """A library draws only now and then, as for a pause before a retry, so it keeps the real one."""
        name = real.__name__
        if name in ("seed", "getstate", "setstate"):
            self._has_own_seed |= is_seeded
            return real
        if self._has_own_seed or is_inside_a_function() or not is_users(caller.co_filename):
            return real
        if (place := _place(caller)) not in self._series:
            self._series.setdefault(place, random.Random(f"{self._chance.seed} {place}"))
        return getattr(self._series[place], name)

    def _watch_uuid4(self) -> None:
        real = uuid.uuid4

        def uuid4() -> uuid.UUID:
            if is_inside_a_function():
                return real()
            caller, chance = _caller(), self._chance
            place = _place(caller)
            place = f"{place} {next_number(place)}"
            if chance.is_live:  # Another try of the case must not order again under a new id.
                bits = random.Random(f"{chance.seed} {place}").getrandbits(128)
                value = uuid.UUID(int=bits, version=4)
            else:  # Any other id is new in each run, as it may name a file or a row.
                value = uuid.UUID(chance.ids[place]) if place in chance.ids else real()
            self._drawn.append(Drawn(place, value.hex, is_users(caller.co_filename)))
            return value

        uuid.uuid4 = uuid4


class _Drawing:
    """In place of one of the functions of `random`. Like that, it is not bound by a class that holds it."""

    def __init__(self, draws: Draws, real: Callable[..., Any]) -> None:
        self._draws, self._real = draws, real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        is_seeded = any(value is not None for value in (*arguments, *keywords.values()))
        return self._draws.method_for(self._real, _caller(), is_seeded)(*arguments, **keywords)


def _caller() -> CodeType:
    """The innermost code outside this file."""
    frame = inspect.currentframe()
    assert frame
    while frame.f_back and frame.f_code.co_filename == __file__:
        frame = frame.f_back
    return frame.f_code


def _place(caller: CodeType) -> str:
    """A comprehension is a function of its own only in some versions of Python."""
    return f"{caller.co_qualname.partition('.<locals>')[0]}{current_task().place}"
