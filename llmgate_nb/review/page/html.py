"""The page's elements. Users' text only ever becomes the text of an element, which is escaped."""

import base64
from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from ...cases.conversation import transcript
from ...common.errors import count
from ...common.files import read_text
from ..output_changes import Output, OutputPair
from ..review import Cells, Move, Review, Tone
from .words import Piece, changed_words

_SIGNS: dict[Tone, str] = {"good": "✓", "neutral": "=", "unsure": "!", "bad": "✕"}
Moves = Sequence[tuple[str, Move]]  # Each with its judge's id.


def page(reviews: Sequence[Review]) -> str:
    style, script = (read_text(Path(__file__).with_name(n), n) for n in ("page.css", "page.js"))
    script_hash = base64.b64encode(sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script_hash}'"
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        Element("meta", {"http-equiv": "Content-Security-Policy", "content": policy}),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("title", f"Review of {', '.join(review.gate for review in reviews)}"),
        _tag("style", style),
    )
    outputs = [article for review in reviews for article in _outputs(review, len(reviews) > 1)]
    body = _tag("body", *map(_summary, reviews), _search(outputs), _tag("script", script))
    return "<!doctype html>\n" + tostring(
        _tag("html", head, body, lang="en"), "unicode", method="html"
    )


def _tag(name: str, /, *content: Element | str, kind: str = "", **attributes: str) -> Element:
    element = Element(name, attributes | ({"class": kind} if kind else {}))
    for part in content:
        if isinstance(part, Element):
            element.append(part)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + part
        else:
            element.text = (element.text or "") + part
    return element


def _marked(name: str, tone: Tone, *content: Element | str) -> Element:
    return _tag(name, _tag("b", _SIGNS[tone], kind="sign"), " ", *content, kind=tone)


def _summary(review: Review) -> Element:
    parts = [
        _tag("h1", f"Changes to {review.gate}"),
        _tag("ul", *(_marked("li", *finding) for finding in review.findings()), kind="findings"),
        *(_tag("p", note, kind="note") for note in review.notes()),
    ]
    tables = review.judge_table(), review.check_table(), review.usage_table()
    parts.append(_tag("div", *(_table(rows) for rows in tables if rows), kind="tables"))
    if review.changes:
        changes = (
            _marked("li", "unsure", f"Weaker: {words}") if weaker else _tag("li", words)
            for weaker, words in review.changes
        )
        parts += [_tag("h2", "Changes to the gate"), _tag("ul", *changes)]
    return _tag("section", *parts)


def _table(rows: Sequence[Cells]) -> Element:
    head, *others = rows
    return _tag(
        "table",
        _tag("tr", *(_tag("th", cell) for cell in head)),
        *(_tag("tr", *(_tag("td", cell) for cell in row)) for row in others),
    )


def _search(articles: Sequence[Element]) -> Element:
    if not articles:
        return _tag("section", _tag("h2", "No output changed"))
    filters = {"": "All", "worse": "Got worse", "better": "Got better", "new": "New cases"}
    options = (_tag("option", words, value=value) for value, words in filters.items())
    bar = _tag(
        "div",
        _tag("h2", count(len(articles), "changed or new output")),
        _tag("label", "Search ", _tag("input", type="search", id="search")),
        _tag("label", "Show ", _tag("select", *options, id="filter")),
        _tag("output", id="shown"),
        kind="bar",
    )
    return _tag("section", bar, *articles)


def _outputs(review: Review, names_gate: bool) -> Iterator[Element]:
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
        if (
            pair.is_changed
            or not pair.old
            or pair.broken
            or pair.mended
            or own
            or pair.calls_other_tools
        ):
            yield _article(pair, own, f"{review.gate}: " if names_gate else "")


def _article(pair: OutputPair, moves: Moves, prefix: str) -> Element:
    old, new = pair.old_text(), pair.new.text()
    before, after = _compared(pair, old, new)
    chips = [_marked("span", "bad", f"now fails {check}") for check in pair.broken]
    chips += [_marked("span", "good", f"now passes {check}") for check in pair.mended]
    tones: set[Tone] = set()
    for judge, move in moves:
        tone: Tone = "unsure" if move.size < (0, 0) else "good"
        chips.append(_marked("span", tone, f"{judge}: {move.scores()}"))
        tones.add(tone)
    if pair.calls_other_tools:
        chips.append(_tag("span", "its tool calls changed"))
    if pair.is_changed and _is_comparable(pair) and old == new:
        chips.append(_tag("span", "it differs only in a part that is masked or not shown"))
    is_worse = bool(pair.broken) or "unsure" in tones
    is_better = not is_worse and (bool(pair.mended) or "good" in tones)
    kinds = {"worse": is_worse, "better": is_better, "new": not pair.old}
    old_reasons = [*pair.mended.items(), *((judge, move.before.reason) for judge, move in moves)]
    new_reasons = [*pair.broken.items(), *((judge, move.after.reason) for judge, move in moves)]
    sides = _side("Before", before, "del", old_reasons), _side("After", after, "ins", new_reasons)
    return _tag(
        "article",
        _tag("header", _tag("h3", f"{prefix}{pair.new.case.id}"), *chips),
        *_input(pair),
        _tag("div", *sides, kind="sides"),
        *_traces(pair),
        kind=" ".join(name for name, applies in kinds.items() if applies),
    )


def _is_comparable(pair: OutputPair) -> bool:
    return pair.old is not None and not (pair.old.is_hidden or pair.new.is_hidden)


def _compared(pair: OutputPair, old: str, new: str) -> tuple[Sequence[Piece], Sequence[Piece]]:
    if _is_comparable(pair):
        return changed_words(old, new)
    return [Piece(old, False)], [Piece(new, False)]


def _traces(pair: OutputPair) -> Iterator[Element]:
    """Folded, unless the tool calls changed."""
    old, new = pair.old.trace() if pair.old else "", pair.new.trace()
    if old or new:
        before, after = _compared(pair, old, new)
        sides = _side("Before", before, "del", ()), _side("After", after, "ins", ())
        details = _tag("details", _tag("summary", "Trace"), _tag("div", *sides, kind="sides"))
        if pair.calls_other_tools:
            details.set("open", "")
        yield details


def _input(pair: OutputPair) -> Iterator[Element]:
    def words(output: Output) -> str:
        return "" if output.case.input is None else transcript(output.case.input)

    shown_by = pair.old if pair.old and pair.old.is_hidden else pair.new
    if pair.old and words(pair.old) != words(pair.new):
        yield _tag("p", pair.old.quoting(words(pair.old)), kind="input old", dir="auto")
    if words(pair.new):
        yield _tag("p", shown_by.quoting(words(pair.new)), kind="input", dir="auto")


def _side(
    title: str, pieces: Sequence[Piece], mark: str, reasons: Sequence[tuple[str, str]]
) -> Element:
    text = (_tag(mark, text) if is_changed else text for text, is_changed in pieces)
    # Broken JSON fails every check for one reason, which is said once.
    said_by = defaultdict(list)
    for name, reason in reasons:
        said_by[reason].append(name)
    said = (
        _tag("p", _tag("b", ", ".join(names)), f": {reason}", kind="reason")
        for reason, names in said_by.items()
        if reason
    )
    return _tag("div", _tag("h4", title), _tag("p", *text, kind="text", dir="auto"), *said)
