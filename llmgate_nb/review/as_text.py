"""A review for the terminal, and as Markdown."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..common.errors import count, one_line
from ..common.jsontext import clip
from ..gate import github
from ..gate.terminal import aligned
from .output_changes import OutputPair
from .review import Cells, Move, Review, Tone

_SHOWN_CASES = 10
_SHOWN_MOVES = 3  # In each direction.
_LONGEST_TEXT = 300
_SIGNS: dict[Tone, str] = {"good": "✅", "neutral": "⚪", "unsure": "⚠️", "bad": "❌"}
# GitHub allows a comment 65,536 characters. The workflow adds a line at each end.
_MOST_COMMENT_BYTES = 60_000
_SHORTENED = "**This is shortened to fit a comment. The step summary and the page have the rest.**"


class _ShownCase(NamedTuple):
    case: str
    about: str
    old: str
    new: str
    old_calls: str  # Both are empty if neither trace has a tool call.
    new_calls: str


def terminal(review: Review) -> str:
    lines = [f"Gate {review.gate}: {review.ruling()}"]
    lines += [f"  {'WEAKER' if c.weaker else 'ok    '}  {c.words}" for c in review.changes]
    if findings := review.findings():
        lines += ["", *(f"{finding.words}." for finding in findings)]
    lines += [f"Note: {note}" for note in review.notes()]
    if review.outputs:
        lines += [
            "",
            f"Outputs: {review.outputs.changed:,} changed. The new checks were run on both versions.",
        ]
    for number, rows in enumerate(_tables(review)):
        if number:
            lines.append("")
        cells = [("|", *map(one_line, row)) for row in rows]
        lines += aligned(cells, "<<".ljust(len(cells[0]), ">"))
    for title, _, cases in _sections(review):
        lines += ["", title]
        for case, about, old, new, old_calls, new_calls in cases:
            lines += [f"  case {case}, {about}", f"    old: {old}", f"    new: {new}"]
            if old_calls:
                lines += [f"    old calls: {old_calls}", f"    new calls: {new_calls}"]
    return "\n".join(map(one_line, lines))


def markdown(review: Review) -> Iterator[str]:
    yield from _headline(review)
    for change in review.changes:
        yield f"- {'**Weaker:** ' if change.weaker else ''}{github.text(change.words)}"
    if review.outputs:
        changed = count(review.outputs.changed, "output")
        yield f"\n{changed} changed. The new checks were run on both versions.\n"
    for rows in _tables(review):
        yield from github.table(rows)
    for title, head, cases in _sections(review):
        yield f"### {github.text(title)}\n"
        if any(case.old_calls for case in cases):
            head += ("old calls", "new calls")
        yield from github.table([head, *(case[: len(head)] for case in cases)])


def comment(reviews: Sequence[Review]) -> str:
    """If all is too long, each gate keeps just its findings, so that none is crowded out."""
    whole = "\n".join(line for review in reviews for line in markdown(review))
    if len(whole.encode()) <= _MOST_COMMENT_BYTES:
        return whole
    worst_first = sorted(reviews, key=lambda review: -list(_SIGNS).index(review.tone()))
    lines, size = [f"{_SHORTENED}\n"], len(_SHORTENED)
    for line in (line for review in worst_first for line in _headline(review)):
        size += len(line.encode()) + 1
        if size > _MOST_COMMENT_BYTES:
            break
        lines.append(line)
    return "\n".join(lines)


def failed_comment(problem: str) -> str:
    return f"## {_SIGNS['bad']} No review\n\n{github.text(problem)}\n"


def _headline(review: Review) -> Iterator[str]:
    yield f"## {_SIGNS[review.tone()]} Changes to {github.text(review.gate)}\n"
    for tone, words in review.findings():
        yield f"{_SIGNS[tone]} {github.text(words)}\n"
    for note in review.notes():
        yield f"> {github.text(note)}\n"


def _tables(review: Review) -> list[list[Cells]]:
    tables = review.check_table(), review.judge_table(), review.usage_table()
    return [rows for rows in tables if rows]


def _sections(review: Review) -> Iterator[tuple[str, Cells, list[_ShownCase]]]:
    pairs = review.outputs.pairs if review.outputs else []
    for title, found in (
        ("Newly failing", [(pair, pair.broken) for pair in pairs if pair.broken]),
        ("Now passing", [(pair, _as_past(pair.mended)) for pair in pairs if pair.mended]),
    ):
        if found:
            more = f", the first {_SHOWN_CASES}" if len(found) > _SHOWN_CASES else ""
            shown = [_by_checks(pair, reasons) for pair, reasons in found[:_SHOWN_CASES]]
            yield (
                f"{title}: {count(len(found), 'case')}{more}",
                ("case", "check", "old", "new"),
                shown,
            )
    if others := [p for p in pairs if not (p.broken or p.mended) and p.calls_other_tools]:
        more = f", the first {_SHOWN_MOVES}" if others[_SHOWN_MOVES:] else ""
        yield (
            f"Tool calls changed: {count(len(others), 'case')}{more}",
            ("case", "output", "old", "new"),
            [_by_calls(pair) for pair in others[:_SHOWN_MOVES]],
        )
    for advice in review.advice.judges:
        moves = review.moves(advice)
        for word, moved in (
            ("lower", [move for move in moves if move.size < (0, 0)]),
            ("higher", [move for move in reversed(moves) if move.size > (0, 0)]),
        ):
            if moved:
                more = f", the {_SHOWN_MOVES} that moved most" if moved[_SHOWN_MOVES:] else ""
                title = f"Scored {word} by {advice.judge}: {count(len(moved), 'case')}{more}"
                yield (
                    title,
                    ("case", "judge", "old", "new"),
                    [*map(_by_judge, moved[:_SHOWN_MOVES])],
                )


def _as_past(reasons: dict[str, str]) -> dict[str, str]:
    return {check: f"it failed because {reason}" for check, reason in reasons.items()}


def _by_checks(pair: OutputPair, reasons: dict[str, str]) -> _ShownCase:
    return _shown(pair, f"{', '.join(reasons)}: {next(iter(reasons.values()))}")


def _by_calls(pair: OutputPair) -> _ShownCase:
    return _shown(pair, "another output" if pair.is_changed else "the same output")


def _by_judge(move: Move) -> _ShownCase:
    reason = clip(move.after.reason, _LONGEST_TEXT)
    scores = f"scored {move.scores()}"
    return _shown(move.pair, f"{scores}: {reason}" if reason else scores)


def _shown(pair: OutputPair, about: str) -> _ShownCase:
    old, new = (clip(text, _LONGEST_TEXT) for text in (pair.old_text(), pair.new.text()))
    calls = [pair.old.tool_calls() if pair.old else "", pair.new.tool_calls()]
    if any(calls):
        calls = [clip(text, _LONGEST_TEXT) or "none" for text in calls]
    return _ShownCase(pair.new.case.id, about, old, new, *calls)
