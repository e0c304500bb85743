"""Changes to a gate's cases and recording that could turn it green without fixing the app."""

from collections.abc import Iterator, Mapping, Sequence

from ..cases.case import ROLES, SAMPLE_OF, Case, sample_of
from ..cases.conversation import CALL_COLUMNS, CALLS_ARE_GIVEN, MODEL_OUTPUTS
from ..cases.references import possible_columns
from ..checks.base import named_columns, other_columns
from ..checks.known_failures import covering, read_known
from ..checks.python import Python
from ..common.errors import count, some
from ..common.jsontext import fingerprint, same
from ..gate.counting import count_results
from ..gate.results import run_checks
from .strictness import Change
from .version import Version

# Cases are matched by their id, and a gate never reads a label.
_SET_BY_INPUTS = [n for n in ROLES if ROLES[n].set_by == "inputs" and n not in ("id", "label")]
_SET_BY_EITHER = [n for n in ROLES if ROLES[n].set_by == "either"]


def case_changes(old: Version, new: Version) -> Iterator[Change]:
    yield from _edited_questions(old, new)
    yield from _added_cases(old, new)
    yield from _newly_excused(old, new)
    if new.stamp and new.stamp.reason and new.stamp != old.stamp:
        yield Change(False, f"The recording was stamped by hand, not recorded: {new.stamp.reason}")
        yield from _unrecorded_sources(old, new)
        if _can_record(new):
            kept = {name: case for name, case in old.cases.items() if name in new.cases}
            yield from _edits(kept, new.cases, ["output", *_columns_read(old, new)], "case")
    if not _can_record(new):
        yield from _edits(_fixed_by_an_edit(old, new), new.cases, _columns_read(old, new), "case")


def _can_record(version: Version) -> bool:
    """Otherwise the team's own tool writes the cases, and we cannot tell its work from an edit."""
    return bool(version.recipe and version.recipe.names_an_app)


def _columns_read(old: Version, new: Version) -> list[str]:
    """Every column but the output that some check's answer depends on."""
    columns = {SAMPLE_OF}
    for check in (*old.checks, *new.checks):
        columns.update(other_columns(check), (column for _, column in named_columns(check)))
        if check.leak or not columns.isdisjoint(CALL_COLUMNS):
            columns.update(CALL_COLUMNS, [CALLS_ARE_GIVEN, MODEL_OUTPUTS])
        if isinstance(check, Python):  # It gets the whole case.
            columns.update(_SET_BY_EITHER)
            columns.update(name for v in (old, new) for c in v.cases.values() for name in c.extra)
    return sorted({column.casefold() for column in columns} - {"id", "output"})


def _edited_questions(old: Version, new: Version) -> Iterator[Change]:
    """What the app is asked and held against. No new recording accounts for a change to these."""
    named = [
        column.casefold()
        for check in old.checks
        for key, name in named_columns(check)
        if key != "column"
        for column in possible_columns(name)
    ]
    # In a recording the passages may be the app's own finds, so there only the inputs' count.
    held = _SET_BY_INPUTS + [name for name in named if name not in ("id", "output", "contexts")]
    given = held + _SET_BY_EITHER
    extras = {n.casefold() for v in (old, new) for case in v.inputs.values() for n in case.extra}
    yield from _edits(old.inputs, new.inputs, [*given, *sorted(extras)], "input")
    if old.inputs:
        gone = old.inputs.keys() - new.inputs.keys()
        now_sampled = set(map(sample_of, new.cases.values()))
        cases = {
            name: case
            for name, case in old.cases.items()
            if gone.isdisjoint((name, case.group, sample_of(case))) and name not in now_sampled
        }
        yield from _edits(cases, new.cases, held, "case")
    else:
        yield from _edits(old.cases, new.cases, given, "case")


def _added_cases(old: Version, new: Version) -> Iterator[Change]:
    added = new.cases.keys() - old.cases.keys()
    if not added:
        return
    yield Change(False, f"Added: {count(len(added), 'case')}")
    if floors := [check for check in new.checks if check.min_pass_rate < 1]:
        results = run_checks(floors, new.cases.values())
        kept = results.among([n for n, name in enumerate(new.cases) if name not in added])
        without, whole = (count_results(floors, r).verdict("").checks for r in (kept, results))
        for before, after in zip(without, whole, strict=True):
            if (before.status, after.status) == ("fail", "pass"):
                yield Change(True, f"Check {after.id} reaches its floor only with the added cases")


def _newly_excused(old: Version, new: Version) -> Iterator[Change]:
    """An entry that was already there may cover a case that nobody has accepted."""
    listed = {entry for check in old.checks for entry in read_known(check.known_failures)}
    checks = [check for check in new.checks if check.known_failures]
    before, after = (run_checks(checks, version.cases.values()) for version in (old, new))
    for check in checks:
        entries = listed.intersection(read_known(check.known_failures))
        accepted = {mark for case in before.failing(check.id) for mark in _marks(case)}
        if ids := [
            case.id
            for case in after.failing(check.id)
            if entries & covering(case)
            and accepted.isdisjoint(_marks(case))
            and not any(known.kind == "case" for known in entries & covering(case))
        ]:
            yield Change(True, f"Check {check.id}: its known failures now excuse {some(ids, 20)}")


def _marks(case: Case) -> list[str]:
    """Two cases that share a mark are the same case, or answers to the same question."""
    marks = [f"id {case.id}"]
    if name := sample_of(case):
        marks.append(f"input {name}")
    if case.input is not None:
        marks.append(fingerprint([case.group, case.input, case.contexts, case.expected]))
    return marks


def _unrecorded_sources(old: Version, new: Version) -> Iterator[Change]:
    if not (old.stamp and new.stamp):
        return
    shared = old.cases.keys() & new.cases.keys()
    is_old = bool(shared) and all(same(old.cases[n].output, new.cases[n].output) for n in shared)
    if _can_record(new) or is_old:
        before, after = old.stamp.sources, new.stamp.sources
        for name in sorted(before | after):
            if before.get(name) != after.get(name):
                yield Change(True, f"{name} changed without a new recording, so it is untested")


def _fixed_by_an_edit(old: Version, new: Version) -> dict[str, Case]:
    """The old cases that failed a check, and now pass it with the very same output."""
    edited = [
        case
        for name, case in old.cases.items()
        if name in new.cases
        and case != new.cases[name]
        and same(case.output, new.cases[name].output)
    ]
    before = run_checks(new.checks, edited)
    after = run_checks(new.checks, (new.cases[case.id] for case in edited))
    fixed: dict[str, Case] = {}
    for check in before:
        still = {case.id for case in after.failing(check)}
        fixed |= {case.id: case for case in before.failing(check) if case.id not in still}
    return fixed


def _edits(
    old: Mapping[str, Case], new: Mapping[str, Case], columns: Sequence[str], noun: str
) -> Iterator[Change]:
    if gone := [name for name in old if name not in new]:
        yield Change(True, f"Removed: {count(len(gone), noun)}: {some(gone, 20)}")
    for column in dict.fromkeys(columns):
        if edited := [
            n for n in old if n in new and not same(old[n].get(column), new[n].get(column))
        ]:
            yield Change(True, f"`{column}` is edited for {some(edited, 20)}")
