"""The commands `record` and `stamp`."""

from argparse import Namespace

from ..common.errors import LlmgateError, count, one_line
from ..common.files import relative
from ..recording.manual_stamp import stamp_by_hand
from ..recording.recipe import Recipe, read_recipe
from ..recording.record import make_recording


def record(options: Namespace) -> int:
    if options.concurrency < 1:
        raise LlmgateError("--concurrency must be 1 or more")
    recipe = read_recipe(options.recipe)
    if recipe.keys.replay:
        return _record_with_replay(recipe, options)
    cases, resumed, crashes = make_recording(
        recipe, concurrency=options.concurrency, missing=options.missing, fresh=options.fresh
    )
    earlier = f", {resumed:,} of them in an earlier run" if resumed else ""
    lines = [f"Recorded {count(cases, 'case')}{earlier}."]
    if crashes:
        lines.append(
            f"Warning: the app crashed on {count(len(crashes), 'case')}, which no gate will pass:"
        )
        lines += [f"  case {name}: {problem}" for name, problem in list(crashes.items())[:5]]
        lines.append("Run it again to ask for those alone.")
    lines.append(f"Commit {relative(recipe.cases)} and {relative(recipe.stamp)}.")
    print("\n".join(map(one_line, lines)))
    return 0


def _record_with_replay(recipe: Recipe, options: Namespace) -> int:
    from ..recording.replay.record import record_with_replay

    made = record_with_replay(recipe, concurrency=options.concurrency, fresh=options.fresh)
    lines = [
        f"Recorded {count(made.cases, 'case')} with {count(made.new_calls, 'new call')}. "
        f"{recipe.calls.name} holds {count(made.stored_calls, 'call')}.",
        *(f"Warning: {warning}." for warning in made.warnings),
        f"Commit {', '.join(map(relative, made.files))}." if made.files else "Nothing changed.",
    ]
    print("\n".join(map(one_line, lines)), flush=True)
    if made.crash:
        raise made.crash
    return 0


def stamp(options: Namespace) -> int:
    recipe = read_recipe(options.recipe)
    stamp_by_hand(recipe, options.reason)
    print(f"Stamped. Commit {relative(recipe.stamp)}.")
    return 0
