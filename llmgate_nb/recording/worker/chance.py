"""What the app draws with `uuid4` and `random`, such that a replay can draw the same.

Each function of each task has a series of its own, so that a new draw elsewhere shifts nothing.
A running function of the recipe's `functions` draws for real.
"""

import random
import uuid
from collections.abc import Callable
from hashlib import sha256
from types import CodeType
from typing import Any

from .callers import caller, is_users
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

    def method_for(self, real: Callable[..., Any], code: CodeType, is_seeded: bool) -> Any:
        """A library draws only now and then, as for a pause before a retry, so it keeps the real one."""
        name = real.__name__
        if name in ("seed", "getstate", "setstate"):
            self._has_own_seed |= is_seeded
            return real
        if self._has_own_seed or is_inside_a_function() or not is_users(code.co_filename):
            return real
        if (place := _place(code)) not in self._series:
            self._series.setdefault(place, random.Random(f"{self._chance.seed} {place}"))
        return getattr(self._series[place], name)

    def _watch_uuid4(self) -> None:
        real = uuid.uuid4

        def uuid4() -> uuid.UUID:
            if is_inside_a_function():
                return real()
            code, chance = caller().f_code, self._chance
            place = _place(code)
            place = f"{place} {next_number(place)}"
            if place in chance.ids:
                value = uuid.UUID(chance.ids[place])
            elif chance.salt:  # Another try of the case must not order again under a new id.
                value = uuid.UUID(
                    bytes=sha256(f"{chance.salt} {place}".encode()).digest()[:16], version=4
                )
            else:  # Any other id is new in each run, as it may name a file or a row.
                value = real()
            self._drawn.append(Drawn(place, value.hex, is_users(code.co_filename)))
            return value

        uuid.uuid4 = uuid4


class _Drawing:
    """In place of one of the functions of `random`. Like that, it is not bound by a class that holds it."""

    def __init__(self, draws: Draws, real: Callable[..., Any]) -> None:
        self._draws, self._real, self.__module__ = draws, real, random.__name__

    def __reduce__(self) -> str:
        """It is copied and pickled by its name."""
        return self._real.__name__

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        is_seeded = any(value is not None for value in (*arguments, *keywords.values()))
        method = self._draws.method_for(self._real, caller().f_code, is_seeded)
        return method(*arguments, **keywords)


def _place(code: CodeType) -> str:
    """A comprehension is a function of its own only in some versions of Python."""
    function, task = code.co_qualname.partition(".<locals>")[0], current_task()
    return f"{function} in {task:x}" if task else function
