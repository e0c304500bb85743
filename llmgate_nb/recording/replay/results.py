"""What a played case amounts to: a row of the recording, or an error for its author."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...cases.conversation import CACHE_COLUMNS, is_cut_off
from ...common.errors import LlmgateError, some
from ...common.files import relative
from ...common.jsontext import Row, encode
from ..project_files import project_top
from ..recipe import Recipe
from ..rows import answered, crashed
from ..runner import Played, safe_error, when
from ..worker.messages import VERBS, Effect
from .calls import Call, builds_an_index, written_usage
from .matching import Ignoring

_MOST_EFFECTS = 10


def row_of(played: Played, recipe: Recipe) -> Row:
    """Time and tokens are those of the stored calls, so they are the same on every replay."""
    if played.attempt.answer is None:
        return crashed(played.case, played.attempt.problem)
    answer = Ignoring(recipe.replay.ignore_in_outputs).masked(played.attempt.answer)
    calls = played.traffic.calls
    usage = _usage(calls, Ignoring(recipe.replay.ignore))
    # An app that counts its own input tokens may not have counted the cached ones.
    own = {*answer, *CACHE_COLUMNS} if "input_tokens" in answer else set(answer)
    measured = {name: cell for name, cell in usage.items() if name not in own}
    ms = sum(call.ms for call in calls if not builds_an_index(call.request, played.case))
    return answered(played.case, answer | measured, ms)


def paid_calls(calls: Iterable[Call]) -> list[Call]:
    """Each GET of a stored response repeats its tokens, which were paid for once."""
    paid, seen = [], set()
    for call in calls:
        name = call.usage.id if call.usage else None
        if not (name and name in seen and call.request.method == "GET"):
            paid.append(call)
        seen.add(name)
    return paid


def _usage(calls: Sequence[Call], ignoring: Ignoring) -> Row:
    """From the counts that were stored with the calls, so that a new reader changes no old row."""
    calls = paid_calls(calls)
    if len({call.usage.finish_reason for call in calls if call.usage}) > 1:
        calls = ignoring.by_length(calls)
    written = written_usage(calls)
    if not written:
        return {}
    reasons = [usage.finish_reason for usage in written]
    columns: Row = {
        "model": ", ".join(sorted({usage.model for usage in written if usage.model})) or None,
        "finish_reason": next(filter(is_cut_off, reasons), reasons[-1]),
    }
    for name in ("input_tokens", "output_tokens"):
        counts = [getattr(usage, name) for usage in written]
        columns[name] = None if None in counts else sum(counts)
    for name in CACHE_COLUMNS:
        columns[name] = sum(getattr(usage, name) for usage in written) or None
    return {name: cell for name, cell in columns.items() if cell is not None}


def require_calls(recipe: Recipe, run: Iterable[Played], so: str = "") -> None:
    """A run that stores nothing, or never calls a listed function, is not testing what it seems to."""
    requests = [call.request for played in run for call in played.traffic.calls]
    if not requests:
        raise safe_error(
            f"the app made no call to the recipe's `services` or `functions`{so}",
            [
                "It may be hiding an error, answering from a cache on disk, or calling its model",
                "at an address that it does not read from those variables.",
            ],
        )
    called = {request.path for request in requests if request.is_function}
    if unused := [spec for spec in recipe.replay.functions if spec not in called]:
        raise LlmgateError(
            f"no case called {some(unused)}, of the recipe's `functions`{so}. "
            "Correct the name, add an input that needs it, or take it off the list"
        )


def require_no_effects(recipe: Recipe, run: Iterable[Played]) -> None:
    """After a request with no stored reply, what the app does is only its way of failing."""
    found: dict[tuple[str, str], tuple[Effect, Played]] = {}
    functions = list(recipe.replay.functions)
    for played in run:
        for effect in (
            () if played.traffic.missed or played.traffic.outdated else played.attempt.effects
        ):
            found.setdefault((effect.kind, effect.target), (effect, played))
            functions += [effect.function] if effect.function else []
    if not found:
        return
    effects = [effect for effect, _ in found.values()]
    details = [
        f"It tried to {_deed(effect)} {when(played)}{_place(effect)}."
        for effect, played in list(found.values())[:_MOST_EFFECTS]
    ]
    if len(functions) > len(recipe.replay.functions):
        details += [
            "To have that happen only in a live run, put this under `replay` in the recipe:",
            f"  functions: {_listed(dict.fromkeys(functions))}",
        ]
    details += [
        "To let it happen in every run, gates too, put this under `replay` in the recipe:",
        f"  allow: {_allowing(recipe, effects)}",
    ]
    if any(effect.kind == "connections" for effect in effects):
        details.append("For an HTTP service, name the variable with its address under `services`.")
    raise safe_error(
        f"the app was stopped before it could {some(map(_deed, effects), 3)}, "
        "since a replay would do that again each time.",
        details,
    )


def _deed(effect: Effect) -> str:
    target = relative(effect.target) if effect.kind == "files" else effect.target
    return f"{VERBS[effect.kind]} {target}"


def _place(effect: Effect) -> str:
    return f", at {relative(effect.line)}" if effect.line else ""


def _allowing(recipe: Recipe, effects: list[Effect]) -> str:
    """The recipe's `allow` with these added, on one line."""
    keys = []
    for kind in VERBS:
        new = [effect.target for effect in effects if effect.kind == kind]
        new = _as_the_recipe_names_them(new, recipe) if kind == "files" else new
        if listed := dict.fromkeys([*getattr(recipe.replay.allow, kind), *new]):
            keys.append(f"{kind}: {_listed(listed)}")
    return f"{{{', '.join(keys)}}}"


def _as_the_recipe_names_them(files: list[str], recipe: Recipe) -> list[str]:
    """Several files in one folder of the project, such as one for each case, go by that folder."""
    top, names = project_top(recipe), []
    siblings = Counter(Path(file).parent for file in files)
    for path in map(Path, files):
        is_folder = siblings[path.parent] > 1 and top in path.parent.parents
        path = path.parent if is_folder else path
        if path.is_relative_to(top):
            names.append(relative(path, recipe.folder.resolve()) + ("/" if is_folder else ""))
        elif path.is_relative_to(home := Path.home().resolve()):
            names.append(f"~/{path.relative_to(home).as_posix()}")
        else:
            names.append(path.as_posix())
    return names


def _listed(words: Iterable[str]) -> str:
    return f"[{', '.join(map(as_yaml, words))}]"


def as_yaml(word: str) -> str:
    """As it is written in a list or a mapping on one line."""
    is_plain = re.fullmatch(r"[\w./~-]+(?::[A-Za-z_][\w.]*)?", word)
    return word if is_plain else encode(word).decode()
