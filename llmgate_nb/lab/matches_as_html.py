"""Marks what a search found, in HTML that has been drawn already."""

import re
from html import unescape

from markupsafe import Markup, escape

from ..workbench_state.search import Query

# All text in the page is escaped, so each < starts one of our own tags.
_TAG = re.compile(r"(<[^>]*>)")
_UNCLOSED = ("<input", "<br", "<col")


def with_matches(html: str, query: Query) -> Markup:
    """Only users' text is marked, which `dir="auto"` tells from ours. Folds with a match open."""
    if not query:
        return Markup(html)
    pieces = _TAG.split(html)
    around: list[int] = []  # The tags that are open, by their place in `pieces`.
    for place, piece in enumerate(pieces):
        if piece.startswith("</"):
            around.pop()
        elif piece.startswith("<"):
            if not piece.startswith(_UNCLOSED):
                around.append(place)
        elif any('dir="auto"' in pieces[n] for n in around) and query.spans(unescape(piece)):
            pieces[place] = _marked(unescape(piece), query)
            for n in around:
                pieces[n] = _opened(pieces[n])
    return Markup("".join(pieces))


def _marked(text: str, query: Query) -> str:
    pieces, done = [], 0
    for start, end in query.spans(text):
        pieces += [
            text[done:start],
            Markup('<mark class="found">{}</mark>').format(text[start:end]),
        ]
        done = end
    return "".join(map(escape, [*pieces, text[done:]]))


def _opened(tag: str) -> str:
    is_folded = tag.startswith("<details") and not tag.endswith(" open>")
    return f"{tag[:-1]} open>" if is_folded and "data-copy" not in tag else tag
