"""A review as one page, with every changed output beside the old one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

import regex
from rapidfuzz.distance import Levenshtein

from ..cases.conversation import transcript
from ..common.errors import count
from ..common.report import (
    Beside,
    Block,
    Card,
    Heading,
    Note,
    Quote,
    Searchable,
    Span,
    Style,
    Words,
    marked,
)
from ..common.report.html import as_page
from .output_changes import Output, OutputPair
from .report import details, notes
from .review import Move, Review

_FILTERS = {"worse": "Got worse", "better": "Got better", "new": "New cases"}
# A word with the white space before it. Chinese and Japanese go by the character.
_WORD = regex.compile(r"\s*+(?:[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]++|\X)|\s++", regex.V1)
Moves = Sequence[tuple[str, Move]]  # Each with its judge's id.


def page(reviews: Sequence[Review]) -> str:
    blocks = [block for review in reviews for block in _summary(review)]
    if cards := [card for review in reviews for card in _outputs(review, len(reviews) > 1)]:
        blocks.append(Searchable(count(len(cards), "changed or new output"), cards, _FILTERS))
    else:
        blocks.append(Heading("No output changed"))
    return as_page(f"Review of {', '.join(review.gate for review in reviews)}", blocks)


def _summary(review: Review) -> list[Block]:
    first, *others = review.findings() or [Note(review.ruling().capitalize())]
    top = Note(Span(f"Changes to {review.gate}", "soft")), Heading(first.words, 1, first.tone)
    return [*top, *others, *notes(review), *details(review)]


def _outputs(review: Review, names_gate: bool) -> Iterator[Card]:
    """Those that newly fail a check come first, and then those that the judges like least."""
    moves = defaultdict(list)
    for advice in review.advice.judges:
        for move in review.moves(advice):
            moves[move.pair.new.case.id].append((advice.judge, move))

    def rank(pair: OutputPair) -> tuple[bool, float, bool]:
        fall = sum(move.size[0] for _, move in moves[pair.new.case.id])
        return not pair.broken, fall, bool(pair.mended)

    for pair in sorted(review.outputs.pairs if review.outputs else [], key=rank):
        own = moves[pair.new.case.id]
        is_other = pair.is_changed or not pair.old or pair.calls_other_tools
        if is_other or pair.broken or pair.mended or own:
            yield _card(pair, own, f"{review.gate}: " if names_gate else "")


def _card(pair: OutputPair, moves: Moves, prefix: str) -> Card:
    old, new = pair.old_text(), pair.new.text()
    chips = [Note(f"now fails {check}", "bad") for check in pair.broken]
    chips += [Note(f"now passes {check}", "good") for check in pair.mended]
    for judge, move in moves:
        chips.append(Note(f"{judge}: {move.scores()}", "unsure" if move.size < (0, 0) else "good"))
    if pair.calls_other_tools:
        chips.append(Note("its tool calls changed"))
    if pair.is_changed and _is_comparable(pair) and old == new:
        chips.append(Note("it differs only in a part that is masked or not shown"))
    tones = {chip.tone for chip in chips}
    kinds = [] if pair.old else ["new"]
    if "bad" in tones or "unsure" in tones:
        kinds.append("worse")
    elif "good" in tones:
        kinds.append("better")
    old_reasons = [*pair.mended.items(), *((judge, move.before.reason) for judge, move in moves)]
    new_reasons = [*pair.broken.items(), *((judge, move.after.reason) for judge, move in moves)]
    before, after = _compared(pair, old, new)
    sides = Beside([[before, *_reasons(old_reasons)], [after, *_reasons(new_reasons)]])
    blocks: list[Block] = [*_input(pair), sides, *_traces(pair)]
    return Card(f"{prefix}{pair.new.case.id}", blocks, chips, kinds=kinds)


def _is_comparable(pair: OutputPair) -> bool:
    return pair.old is not None and not (pair.old.is_hidden or pair.new.is_hidden)


def _compared(pair: OutputPair, old: str, new: str) -> tuple[Quote, Quote]:
    sides: Sequence[Words] = changed_words(old, new) if _is_comparable(pair) else (old, new)
    return Quote("Before", sides[0]), Quote("After", sides[1])


def _traces(pair: OutputPair) -> Iterator[Card]:
    """Folded, unless the tool calls changed."""
    old, new = pair.old.trace() if pair.old else "", pair.new.trace()
    if old or new:
        sides = Beside([[side] for side in _compared(pair, old, new)])
        yield Card("Trace", [sides], fold="open" if pair.calls_other_tools else "closed")


def _input(pair: OutputPair) -> Iterator[Quote]:
    def words(output: Output) -> str:
        return "" if output.case.input is None else transcript(output.case.input)

    shown_by = pair.old if pair.old and pair.old.is_hidden else pair.new
    if pair.old and words(pair.old) != words(pair.new):
        yield Quote("Old input", pair.old.quoting(words(pair.old)))
    if words(pair.new):
        yield Quote("Input", shown_by.quoting(words(pair.new)))


def _reasons(reasons: Sequence[tuple[str, str]]) -> Iterator[Note]:
    """Broken JSON fails every check for one reason, which is said once."""
    said_by = defaultdict(list)
    for name, reason in reasons:
        said_by[reason].append(name)
    for reason, names in said_by.items():
        if reason:
            yield Note([Span(", ".join(names), "strong"), Span(f": {reason}", "soft")])


def changed_words(old: str, new: str) -> tuple[list[Span], list[Span]]:
    """Each text in pieces that join up to it again."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    kept = Levenshtein.opcodes(before, after).as_matching_blocks()
    return (
        _marked_between(before, [(run.a, run.a + run.size) for run in kept], "removed"),
        _marked_between(after, [(run.b, run.b + run.size) for run in kept], "added"),
    )


def _marked_between(words: list[str], kept: list[tuple[int, int]], style: Style) -> list[Span]:
    """`kept` has the runs of words that did not change. The last is empty, and at the end."""
    offsets, changed, done = [0, *accumulate(map(len, words))], [], 0
    for start, end in kept:
        changed.append((offsets[done], offsets[start], ""))
        done = end
    return marked("".join(words), changed, style)
