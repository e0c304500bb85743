"""What one recording's calls lack of another's. A gate cannot miss a call that is no longer stored."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from ...common.errors import count, some
from ...common.jsontext import clip, fingerprint, leaves
from .calls import STARTUP, Call, CaseCalls, Request, has_a_new_reply, is_embedding, is_model_call
from .differences import from_nearest, shown
from .matching import Ignoring

Calls = Mapping[str, CaseCalls]


def vanished_calls(old: Calls, new: Calls) -> Iterator[str]:
    """A sentence for each kind of call that cases in both recordings no longer make."""
    # An index that is built on first use moves to whichever case comes first.
    embedded = {
        fingerprint(call.request)
        for case in new.values()
        for call in case.calls
        if is_embedding(call.request)
    }
    cases: defaultdict[tuple[str, ...], dict[str, Request]] = defaultdict(dict)
    for name in (name for name in old if name in new):
        for call in _vanished(old[name].calls, new[name].calls):
            if fingerprint(call.request) not in embedded:
                cases[_kind(call.request)].setdefault(name, call.request)
    for names in cases.values():
        request = next(iter(names.values()))
        opening = _opening(request)
        quoted = f' ("{clip(" ".join(opening.split()), 60)}")' if opening else ""
        yield f"{request}{quoted} is no longer made {_on(names)}"


def changed_arguments(old: Calls, new: Calls) -> Iterator[str]:
    """A sentence for each function that gets other arguments, though the models said the same."""
    cases: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
    for name in (name for name in old if name in new):
        before, now = old[name].calls, new[name].calls
        requests = [call.request for call in before]
        for call in now:
            if call.request.is_function and call.request not in requests:
                found = from_nearest(call.request, before, Ignoring([]))
                if found and not has_a_new_reply(before, now):
                    cases[call.request.path].setdefault(name, shown(found[:1], ("was", "now")))
    for function, names in cases.items():
        example = " ".join(" ".join(next(iter(names.values()))).split())
        yield f"{function} gets other arguments {_on(names)}, such as {example}"


def _vanished(old: list[Call], new: list[Call]) -> list[Call]:
    """A request that was edited has not vanished, nor has a turn that an agent no longer needs."""
    left, gone = Counter(fingerprint(call.request) for call in new), []
    for call in old:
        key = fingerprint(call.request)
        left[key] -= 1
        gone += [call] if left[key] < 0 and not call.during_function else []
    if max(left.values(), default=0) <= 0:  # It makes no other request, so chance has no part.
        return gone
    before, now = _steps(old), _steps(new)
    kinds = [kind for kind in before if len(now[kind]) < len(before[kind])]
    return [
        call
        for call in gone
        if (kind := _kind(call.request)) in kinds and _step(call.request) not in now[kind]
    ]


def _steps(calls: list[Call]) -> defaultdict[tuple[str, ...], set[str]]:
    steps = defaultdict(set)
    for call in calls:
        steps[_kind(call.request)].add(_step(call.request))
    return steps


def _kind(request: Request) -> tuple[str, ...]:
    """Whatever model or object the path names."""
    if request.is_function:
        return (request.path,)
    if is_model_call(request) and not is_embedding(request):
        return ("a model",)
    return request.service, request.method, re.sub(r"/[^/]*\d[^/]*", "/*", request.path)


def _step(request: Request) -> str:
    """The turns of one conversation begin alike, and a guardrail's request begins otherwise."""
    return _opening(request) or fingerprint(request)


def _opening(request: Request) -> str:
    texts = leaves(request.json) if is_model_call(request) else ()
    return next((text for text in texts if " " in text), "")


def _on(cases: Iterable[str]) -> str:
    if not (names := [name for name in cases if name != STARTUP]):
        return "while the app is imported"
    return f"on {count(len(names), 'case')} ({some(names)})"
