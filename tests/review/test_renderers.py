"""Each renderer draws every kind of block, and keeps a user's text as text."""

import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from llmgate_nb.common.report import (
    Beside,
    Card,
    Grid,
    Heading,
    Item,
    Listing,
    Note,
    Quote,
    Searchable,
    Span,
    Verbatim,
    marked,
)
from llmgate_nb.common.report.html import as_html
from llmgate_nb.common.report.markdown import markdown_lines
from llmgate_nb.common.report.text import as_plain_text

TEXTS = [
    '"><img src=x> &amp; </p>',
    "**a** | [b](http://c) `d` @e #1 :smile: $f$ \\",
    "::error::x",
    "- a",
    "1. a",
    "# a",
]
BLOCKS = {
    "heading": lambda text: Heading(text, anchor=text),
    "note": Note,
    "span": lambda text: Note(Span(text, "marked", title=text)),
    "code": lambda text: Grid(["head"], [[Span(text, "code")]]),
    "item": Item,
    "label": lambda text: Item("words", text),
    "head": lambda text: Grid([text], [["cell"]]),
    "cell": lambda text: Grid(["head"], [[text]]),
    "listing": lambda text: Listing(["a", "b", "c"], [[text, "b", None]], "{}: {}"),
    "verbatim": lambda text: Verbatim([text]),
    "quote": lambda text: Beside([[Quote("Input", text)]]),
    "card": lambda text: Searchable("Cards", [Card(text, [], kinds=[text])], {}),
    "chip": lambda text: Card("Card", [], [Note(text, "bad")], fold="open"),
}


class Seen(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def through_markdown(blocks):
    return MarkdownIt().enable("table").render("\n".join(markdown_lines(blocks)))


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize("render", [as_html, through_markdown])
def test_text_shows_as_typed_and_adds_no_element(block, render):
    usual = Seen(render([BLOCKS[block]("plain")]))
    for text in TEXTS:
        seen = Seen(render([BLOCKS[block](text)]))
        assert text in seen.text
        assert set(seen.tags) <= set(usual.tags)


@pytest.mark.parametrize("block", BLOCKS)
def test_no_line_in_a_terminal_is_a_command_to_ci(block):
    said = as_plain_text([BLOCKS[block](" ::error::x\n::error::y ##[error]z \x1b[2J")])
    assert "error" in said
    assert not re.search(r"(?m)^\s*::|##\[|\x1b", said)


def test_the_layout_in_a_terminal():
    blocks = [
        Heading("Title"),
        Item("one", "ok"),
        Grid(["name", "n"], [["a", "100"]]),
        Listing(["case", "why", "old", "calls"], [["t1", "short", "Hi", None]], "case {}: {}"),
        Note("First."),
        Note(["Run ", Span("gate", "code")]),
    ]
    assert as_plain_text(blocks) == (
        "Title\n  ok      one\n\n  name    n\n  a     100\n\n"
        "  case t1: short\n    old: Hi\n\nFirst.\nRun `gate`"
    )


def test_marks_that_overlap_have_both_titles():
    pieces = marked("abcde", [(2, 4, "x"), (1, 3, "y")], "marked")
    assert [(piece.text, piece.title) for piece in pieces if piece.style] == [
        ("b", "y"),
        ("c", "x, y"),
        ("d", "x"),
    ]
