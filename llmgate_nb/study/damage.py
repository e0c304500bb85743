"""Ways in which apps really fail, done to a good output."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from random import Random
from typing import Any, NamedTuple

from ..cases.case import Case
from ..cases.conversation import Call, chat_message, chat_messages, read_calls
from ..checks.view import View
from ..common.errors import LlmgateError
from ..common.jsontext import as_text, fingerprint, parse, same
from .suggest.schema import are_classes

_REFUSAL = "I'm sorry, but I can't help with that."
_STRAY = "unheard_of"
_DIGITS = re.compile(r"\d{1,9}")
_KeyPath = tuple[str, ...]


class _Spot(NamedTuple):
    path: _KeyPath
    holder: Any
    key: Any

    @property
    def value(self) -> Any:
        return self.holder[self.key]


class _Draft:
    """A copy of an output. `data` is its JSON, or its last call's arguments, to edit in place.

    An agent looks things up first, and acts last.
    """

    def __init__(self, case: Case) -> None:
        self.case = case
        whole = View(case, "output", case.output)
        self._view = whole.unfenced()
        self.fenced = self._view is not whole
        self.text = self._view.written or ""
        self._copy = deepcopy(case.output)
        self.call: Call | None = None
        self.data: Any = None
        with suppress(LlmgateError):
            if isinstance(self._copy, str):
                self._copy = parse(self._copy)
            calls = read_calls(self._copy).calls
            self.call = next((call for call in reversed(calls) if call.kind == "function"), None)
        with suppress(LlmgateError):
            data = self.call.arguments() if self.call else self._view.parsed()
            self.data = deepcopy(data) if isinstance(data, dict | list) else None

    def spots(self) -> list[_Spot]:
        return list(_spots(self.data, ()))

    def saying(self, text: str) -> Any:
        """The output with this text for its answer, and no call."""
        conversation = self._view.conversation
        if conversation is None:
            return text
        turns = conversation.turns
        answers = [n for n, turn in enumerate(turns) if turn.role == "assistant"]
        # Where it can, the output keeps its shape, so that a check's `path` still fits it.
        if answers and self.text and not turns[answers[-1]].calls:
            swapped = _swapped(self._copy, turns[answers[-1]].text, text)
            if swapped != self._copy:
                return self._as_given(swapped)
        before = turns[: answers[-1]] if answers else turns
        return [*chat_messages(before), chat_message("assistant", text)]

    def holding(self, data: Any) -> Any:
        if not self.call:
            return self.saying(_fence(as_text(data)) if self.fenced else as_text(data))
        written = self.call.written
        return self._with_call(written, as_text(data) if isinstance(written, str) else data)

    def calling(self, name: str) -> Any:
        return self._with_call(self.call.name, name) if self.call else None

    def _with_call(self, old: Any, new: Any) -> Any:
        """The output with one value of that call replaced; None if that cannot be done."""
        before = deepcopy(self._copy)
        source = self.call.source if self.call else {}
        source.update(
            {key: new for key, value in source.items() if old is not None and value is old}
        )
        return None if same(self._copy, before) else self._as_given(self._copy)

    def _as_given(self, output: Any) -> Any:
        return as_text(output) if isinstance(self.case.output, str) else output


def _swapped(data: Any, old: Any, new: Any) -> Any:
    if isinstance(data, dict):
        return {key: _swapped(item, old, new) for key, item in data.items()}
    if isinstance(data, list):
        return [_swapped(item, old, new) for item in data]
    return new if data == old else data


def _spots(data: Any, path: _KeyPath) -> Iterator[_Spot]:
    if not isinstance(data, dict | list):
        return
    for key in data if isinstance(data, dict) else range(len(data)):
        step = (*path, key if isinstance(key, str) else "*")
        yield _Spot(step, data, key)
        yield from _spots(data[key], step)


def _fence(text: str) -> str:
    return f"```json\n{text}\n```"


class Damage:
    """Each method gives the damaged output, or None where that damage does not apply."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases = cases
        drafts = [_Draft(case) for case in cases]
        texts: dict[_KeyPath, Counter[str]] = defaultdict(Counter)
        seen: Counter[_KeyPath] = Counter()
        self._numbers: dict[_KeyPath, set[float]] = defaultdict(set)
        for draft in drafts:
            seen.update({spot.path for spot in draft.spots()})
            texts[()][draft.text] += draft.data is None
            for spot in draft.spots():
                if isinstance(spot.value, str):
                    texts[spot.path][spot.value] += 1
                elif type(spot.value) in (int, float):
                    self._numbers[spot.path].add(spot.value)
        self._enums = {path for path, values in texts.items() if are_classes(+values)}
        self._always = {path for path, times in seen.items() if times == len(drafts)}

    def kinds(self) -> dict[str, Callable[[_Draft, Random], Any]]:
        return {
            "emptied": lambda draft, _: draft.saying(""),
            "cut off": self._cut,
            "a key dropped": self._drop,
            "a type changed": self._retype,
            "a label outside the enum": self._mislabel,
            "a refusal": lambda draft, _: draft.saying(_REFUSAL),
            "a fence around JSON": self._fence,
            "chatter around JSON": self._chatter,
            "another case's answer": self._swap,
            "a number changed": self._renumber,
            "its calls left out": self._idle,
        }

    def done(self, kind: str, case: Case) -> Any:
        """The same for the same case, whatever the order."""
        return self.kinds()[kind](
            _Draft(case), Random(fingerprint([kind, case.input, case.output]))
        )

    def _cut(self, draft: _Draft, random: Random) -> Any:
        text = as_text(draft.data) if draft.call else draft.text
        cut = text[: int(len(text) * random.uniform(0.4, 0.8))]
        if not cut:
            return None
        return draft.holding(cut) if draft.call else draft.saying(cut)

    def _drop(self, draft: _Draft, random: Random) -> Any:
        """A key that good outputs sometimes lack is optional, and dropping it is no damage."""
        keyed = [
            s
            for s in draft.spots()
            if isinstance(s.key, str) and (draft.call or s.path in self._always)
        ]
        if not keyed:
            return None
        spot = random.choice(keyed)
        del spot.holder[spot.key]
        return draft.holding(draft.data)

    def _retype(self, draft: _Draft, random: Random) -> Any:
        plain = [spot for spot in draft.spots() if isinstance(spot.value, str | int | float)]
        return _edit(draft, plain, random, lambda v: [v] if isinstance(v, str) else as_text(v))

    def _mislabel(self, draft: _Draft, random: Random) -> Any:
        if draft.call:
            return draft.calling(_STRAY)
        if draft.data is None:
            return draft.saying(_STRAY) if () in self._enums else None
        return _edit(
            draft, [s for s in draft.spots() if s.path in self._enums], random, lambda _: _STRAY
        )

    def _fence(self, draft: _Draft, random: Random) -> Any:
        applies = draft.data is not None and not draft.call and not draft.fenced
        return draft.saying(_fence(draft.text)) if applies else None

    def _chatter(self, draft: _Draft, random: Random) -> Any:
        applies = draft.data is not None and not draft.call
        return draft.saying(f"Sure! Here it is:\n{draft.text}\nAnything else?") if applies else None

    def _swap(self, draft: _Draft, random: Random) -> Any:
        case = draft.case
        others = [
            c.output
            for c in self._cases
            if c.output != case.output and (c.input != case.input or case.input is None)
        ]
        return random.choice(others) if others else None

    def _renumber(self, draft: _Draft, random: Random) -> Any:
        """A model's wrong number looks right. So it is one that another good output has, or a near one."""
        if draft.data is None:
            return (
                draft.saying(_near_in(draft.text, random)) if _DIGITS.search(draft.text) else None
            )
        spots = [spot for spot in draft.spots() if _holds_number(spot.value)]
        if not spots:
            return None
        spot = random.choice(spots)
        if isinstance(spot.value, str):
            spot.holder[spot.key] = _near_in(spot.value, random)
        else:
            others = sorted(self._numbers[spot.path] - {spot.value})
            spot.holder[spot.key] = random.choice(others) if others else _near(spot.value)
        return draft.holding(draft.data)

    def _idle(self, draft: _Draft, random: Random) -> Any:
        """The agent says that it is done, and has done nothing."""
        return [chat_message("assistant", draft.text)] if draft.call and draft.text else None


def _holds_number(value: Any) -> bool:
    return bool(_DIGITS.search(value)) if isinstance(value, str) else type(value) in (int, float)


def _near(number: float) -> float:
    if isinstance(number, float) and number:
        return number * 0.9
    return number - 1 if number > 1 else number + 1


def _near_in(text: str, random: Random) -> str:
    """With as many digits, so that a date or an order number keeps its form."""
    found = random.choice(list(_DIGITS.finditer(text)))
    digits = str(_near(int(found[0]))).zfill(len(found[0]))
    return f"{text[: found.start()]}{digits}{text[found.end() :]}"


def _edit(draft: _Draft, spots: list[_Spot], random: Random, change: Callable[[Any], Any]) -> Any:
    if not spots:
        return None
    spot = random.choice(spots)
    spot.holder[spot.key] = change(spot.value)
    return draft.holding(draft.data)
