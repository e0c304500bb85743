"""A review for the terminal and for GitHub. The page shares its findings and figures."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar, get_args

from ..common.errors import count
from ..common.jsontext import clip
from ..common.report import Beside, Block, Heading, Item, Listing, Note, Span, Tone
from ..common.report.markdown import markdown_lines
from ..common.report.text import as_plain_text
from .output_changes import OutputPair
from .review import Move, Review

_SHOWN_CASES = 10
_SHOWN_MOVES = 3  # In each direction.
_LONGEST_TEXT = 300
# GitHub allows a comment 65,536 characters. The workflow adds a line at each end.
_MOST_COMMENT_BYTES = 60_000
_SHORTENED = "This is shortened to fit a comment. The step summary and the page have the rest."

T = TypeVar("T")


def terminal(review: Review) -> str:
    top: list[Block] = [Heading(f"Gate {review.gate}: {review.ruling()}"), *_gate_changes(review)]
    return as_plain_text(
        [*top, *review.findings(), *notes(review), *_figures(review), *_examples(review)]
    )


def summary(review: Review) -> list[Block]:
    return [*_headline(review), *details(review), *_examples(review)]


def comment(reviews: Sequence[Review]) -> str:
    """If all is too long, each gate keeps just its findings, so that none is crowded out."""
    whole = "\n".join(markdown_lines(block for review in reviews for block in summary(review)))
    if len(whole.encode()) <= _MOST_COMMENT_BYTES:
        return whole
    worst_first = sorted(reviews, key=lambda review: -get_args(Tone).index(review.tone()))
    headlines = (block for review in worst_first for block in _headline(review))
    lines, size = [], 0
    for line in markdown_lines([Note(_SHORTENED, "unsure"), *headlines]):
        size += len(line.encode()) + 1
        if size > _MOST_COMMENT_BYTES:
            break
        lines.append(line)
    return "\n".join(lines)


def failed_comment(problem: str) -> str:
    return "\n".join(markdown_lines([Heading("No review", 1, "bad"), Note(problem)]))


def _headline(review: Review) -> list[Block]:
    title = Heading(f"Changes to {review.gate}", 1, review.tone())
    return [title, *review.findings(), *notes(review)]


def notes(review: Review) -> list[Note]:
    return [Note(Span(f"Note: {note}", "soft")) for note in review.notes()]


def details(review: Review) -> Iterator[Block]:
    if review.changes:
        yield Heading("Changes to the gate")
        yield from _gate_changes(review)
    yield from _figures(review)


def _gate_changes(review: Review) -> Iterator[Item]:
    for weaker, words in review.changes:
        yield Item(words, Span("WEAKER", "unsure") if weaker else "ok")


def _figures(review: Review) -> Iterator[Block]:
    if review.outputs:
        yield Heading(f"Outputs: {review.outputs.changed:,} changed")
        yield Beside([[table] for table in review.tables()])
        yield Note(Span("The new checks were run on both versions.", "soft"))


def _examples(review: Review) -> Iterator[Block]:
    pairs = review.outputs.pairs if review.outputs else []
    broken, mended = [p for p in pairs if p.broken], [p for p in pairs if p.mended]
    yield from _first_of("Newly failing", "check", broken, _broken, _SHOWN_CASES)
    yield from _first_of("Now passing", "check", mended, _mended, _SHOWN_CASES)
    others = [p for p in pairs if not (p.broken or p.mended) and p.calls_other_tools]
    yield from _first_of("Tool calls changed", "output", others, _by_calls, _SHOWN_MOVES)
    for advice in review.advice.judges:
        moves = review.moves(advice)
        lower = [move for move in moves if move.size < (0, 0)]
        higher = [move for move in reversed(moves) if move.size > (0, 0)]
        for word, moved in (("lower", lower), ("higher", higher)):
            title = f"Scored {word} by {advice.judge}"
            yield from _first_of(
                title, "judge", moved, _by_judge, _SHOWN_MOVES, "the {} that moved most"
            )


def _first_of(
    title: str,
    about: str,
    found: Sequence[T],
    as_row: Callable[[T], list[str | None]],
    most: int,
    which: str = "the first {}",
) -> Iterator[Block]:
    if rows := [as_row(each) for each in found[:most]]:
        more = f", {which.format(most)}" if len(found) > most else ""
        yield Heading(f"{title}: {count(len(found), 'case')}{more}")
        yield Listing(("case", about, "old", "new", "old calls", "new calls"), rows, "case {}, {}")


def _broken(pair: OutputPair) -> list[str | None]:
    return _row(pair, f"{', '.join(pair.broken)}: {next(iter(pair.broken.values()))}")


def _mended(pair: OutputPair) -> list[str | None]:
    reason = next(iter(pair.mended.values()))
    return _row(pair, f"{', '.join(pair.mended)}: it failed because {reason}")


def _by_calls(pair: OutputPair) -> list[str | None]:
    return _row(pair, "another output" if pair.is_changed else "the same output")


def _by_judge(move: Move) -> list[str | None]:
    reason = clip(move.after.reason, _LONGEST_TEXT)
    scores = f"scored {move.scores()}"
    return _row(move.pair, f"{scores}: {reason}" if reason else scores)


def _row(pair: OutputPair, about: str) -> list[str | None]:
    old, new = (clip(text, _LONGEST_TEXT) for text in (pair.old_text(), pair.new.text()))
    calls = [pair.old.tool_calls() if pair.old else "", pair.new.tool_calls()]
    shown = [clip(text, _LONGEST_TEXT) or "none" for text in calls] if any(calls) else [None, None]
    return [pair.new.case.id, about, old, new, *shown]
