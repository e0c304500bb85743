"""The commands `record` and `stamp`."""

import subprocess
import sys
from argparse import Namespace

from ..common.errors import LlmgateError, count, details_of, one_line, quoted, some
from ..common.files import relative
from ..recording.kept_rows import can_keep_rows
from ..recording.manual_stamp import stamp_by_hand
from ..recording.recipe import Recipe, read_recipe
from ..recording.record import make_recording
from ..recording.variants import require_room, variables_of


def record(options: Namespace) -> int:
    if options.concurrency < 1:
        raise LlmgateError("--concurrency must be 1 or more")
    recipe = read_recipe(options.recipe)
    if options.variants:
        return _record_variants(recipe, options)
    if options.variant is not None:
        return _record_variant(recipe.for_variant(options.variant), options)
    return _record(recipe, options, missing=options.missing)


def _record_variants(recipe: Recipe, options: Namespace) -> int:
    """One that fails does not stop the others."""
    if not recipe.keys.variants:
        raise LlmgateError(
            f"{recipe.path.name} has no `variants`; add some, such as variants: {{small: {{model: NAME}}}}"
        )
    variants, failed = list(map(recipe.for_variant, recipe.keys.variants)), []
    for variant in variants:
        print(f"Variant {variant.variant}:", flush=True)
        if _record_apart(variant, options):
            failed.append(str(variant.variant))
    if failed:
        raise LlmgateError(
            f"recording failed for {some(failed)}; fix that and run this again, and the replies so far are reused"
        )
    files = [relative(variant.cases) for variant in variants]
    print(one_line(f"Compare them in a notebook: lg.Study(FOLDER, {files!r}).leaderboard()"))
    return 0


def _record_apart(variant: Recipe, options: Namespace) -> int:
    """A `function` gets a new process, since a module may read its variables only once."""
    if variant.keys.function and not variant.keys.replay:
        command = [sys.executable, "-P", "-m", "llmgate_nb", "record", str(variant.path.absolute())]
        command += [f"--variant={variant.variant}", f"--concurrency={options.concurrency}"]
        command += [f"--{flag}" for flag in ("missing", "fresh") if getattr(options, flag)]
        with subprocess.Popen(command) as process:
            try:
                return process.wait()
            finally:
                process.wait()  # After Ctrl-C, it is still keeping the calls in flight.
    try:
        return _record_variant(variant, options)
    except LlmgateError as error:
        print(one_line(f"ERROR: {error}"), *quoted(details_of(error)), sep="\n", file=sys.stderr)
        return 2


def _record_variant(variant: Recipe, options: Namespace) -> int:
    require_room(variant)
    missing = options.missing or (not options.fresh and can_keep_rows(variant))
    with variables_of(variant):
        return _record(variant, options, missing=missing)


def _record(recipe: Recipe, options: Namespace, *, missing: bool) -> int:
    if recipe.keys.replay:
        return _record_with_replay(recipe, options)
    cases, resumed, crashes = make_recording(
        recipe, concurrency=options.concurrency, missing=missing, fresh=options.fresh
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
