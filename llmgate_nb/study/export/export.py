"""The steps of an export, in order. They write nothing; the result does."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import UNSET
from msgspec.structs import replace

from ...cases.case import Case
from ...cases.loaded import Cases
from ...checks.arguments import with_file_read
from ...checks.base import Check
from ...checks.examples import try_examples
from ...checks.python import Python, check_function
from ...common import modules, progress
from ...common.errors import LlmgateError, count, some
from ...common.files import StrPath, relative
from ...gate import file as gate_file
from ...gate.counting import decide
from ...gate.engine import Engine
from ...judges.base import NamedJudge
from ...judges.python import External, Function, is_importable
from ...statistics.outcomes import only_checks, outcomes
from ...statistics.scores import Scores
from ...statistics.stability import judge_stability
from .. import advisory
from ..strength import Strength
from . import case_file, repeatability
from .examples import with_examples
from .on_failures import OnFailures, require_valid, settle
from .report import Export


def prepare(
    path: Path,
    offered: Iterable[Check],
    loaded: Cases,
    corrected: Cases,
    judged: Sequence[Scores],
    *,
    cases: StrPath | None,
    recipe: StrPath | None,
    on_failures: OnFailures | Mapping[str, OnFailures] | None,
) -> Export:
    if path.suffix not in (".yaml", ".yml") or path.stem.endswith(".advisory"):
        raise LlmgateError(f"{path}: name the gate file NAME.gate.yaml")
    name = gate_file.stem(path)
    given = only_checks(offered)
    if not given:
        raise LlmgateError("there are no checks to export; a gate that checks nothing cannot pass")
    require_valid(on_failures, given)
    checks = [with_file_read(check) for check in given]
    roots = [root for c in checks if isinstance(c, Python) and (root := _home(c, path))]
    for check in checks:
        try_examples(check)
    source = case_file.choose(path, loaded, corrected, cases)
    recipe = case_file.recipe_of(path, source, recipe)
    _refuse_warnings(checks, source.cases)

    progress.report(0.1)
    flipped = repeatability.flips(checks, source.cases, roots)
    demoted = [replace(c, why=_demotion(c, flipped[c.id])) for c in checks if c.id in flipped]
    kept = [check for check in checks if check.id not in flipped]
    if not kept:
        raise LlmgateError(
            f"no gate was written: every check flipped between two runs ({some(sorted(flipped))})"
        )
    progress.report(0.6)
    today = decide(name, kept, source.cases)
    if today.error:
        raise LlmgateError(f"no gate was written: {today.error}")

    from_files = {check.id for check in given if getattr(check, "value_file", None)}
    results = outcomes(checks, source.cases)
    kept = [
        check for check in with_examples(checks, results, from_files) if check.id not in flipped
    ]
    kept = [
        replace(c, min_cases=max(1, sum(case.output is not None for case, _ in results[c.id])))
        if c.when and c.min_cases == 1
        else c
        for c in kept
    ]
    settled = settle(kept, results, {r.id for r in today.checks if r.status != "pass"}, on_failures)
    final = [entry.check for entry in settled]
    for check in final:
        try_examples(check)
    verdict = decide(name, final, source.cases)
    if verdict.error:
        raise LlmgateError(f"no gate was written: {verdict.error}")

    progress.report(0.8)
    strength = Strength(final, corrected)
    header = gate_file.Header(
        format=gate_file.FORMAT,
        name=name,
        cases=source.patterns[0] if len(source.patterns) == 1 else source.patterns,
        recording=recipe,
        columns=dict(source.columns),
        min_cases=len(source.cases),
    )
    judges = [_advising(scores) for scores in judged]
    advice = advisory.Advisory(
        advisory.AdvisoryHeader(format=advisory.FORMAT, name=name, gate=path.name),
        judges,
        _filed(demoted, given, path),
    )
    text = gate_file.gate_text(header, _filed(final, given, path))
    return Export(path, text, source, verdict, strength, settled, advice)


def _refuse_warnings(checks: Sequence[Check], cases: Sequence[Case]) -> None:
    """With `value_from`, each case brings its own argument, so the check must see them all."""
    for check in checks:
        engine = Engine([check])
        for case in cases if getattr(check, "value_from", None) else ():
            engine.results(case)
        if warnings := engine.evaluators[0].warnings:
            raise LlmgateError(
                f"no gate was written: check `{check.id}`: its value {min(warnings)}"
            )


def _home(check: Python, gate: Path) -> Path | None:
    """Where the gate will import the function from, unless it is installed."""
    found = modules.find(check.value, gate.parent)
    here = Path(getattr(sys.modules.get(check_function(check).__module__), "__file__", None) or "")
    if found and found[1].resolve() == here.resolve():
        return found[0]
    if found or "site-packages" not in here.parts:
        raise LlmgateError(
            f"check `{check.id}`: {relative(gate)} could not import {check.value}; its module must be {modules.WHERE}"
        )
    return None


def _demotion(check: Check, cases: list[str]) -> str:
    where = f"{count(len(cases), 'case')} between two runs ({some(cases, 3)})"
    return f"Demoted: it flipped on {where}. {check.why}".strip()


def _filed(checks: Sequence[Check], given: Sequence[Check], gate: Path) -> list[Check]:
    """Checks that came with a `value_file` name it again, now as seen from the gate."""
    files = {check.id: getattr(check, "value_file", None) for check in given}
    return [
        replace(check, value=UNSET, value_file=relative(file, gate.parent))
        if (file := files[check.id])
        else check
        for check in checks
    ]


def _advising(scores: Scores) -> NamedJudge:
    judge = scores.judge
    why = f"{judge.why} {judge_stability(scores)}".strip()
    if isinstance(judge, Function) and not is_importable(judge):
        return External(
            judge.id, value=judge.value, version=judge.version, threshold=judge.threshold, why=why
        )
    return replace(judge, why=why)
