"""Marks what a search found, in HTML that has been drawn already."""

import re
from html import unescape

from ..common.report import marked
from ..common.report.html import Html, inline
from ..common.search import Query

# All text in the page is escaped, so each < starts one of our own tags.
_TAG = re.compile(r"(<[^>]*>)")
_UNCLOSED = ("<input", "<br", "<col")


def with_matches(html: str, query: Query) -> Html:
    """Only users' text is marked, which `dir="auto"` tells from ours. Folds with a match open."""
    if not query:
        return Html(html)
    pieces = _TAG.split(html)
    around: list[int] = []  # The tags that are open, by their place in `pieces`.
    for place, piece in enumerate(pieces):
        if piece.startswith("</"):
            around.pop()
        elif piece.startswith("<"):
            if not piece.startswith(_UNCLOSED):
                around.append(place)
        elif any('dir="auto"' in pieces[n] for n in around):
            text = unescape(piece)
            if found := [(start, end, "") for start, end in query.spans(text)]:
                pieces[place] = inline(marked(text, found, "found"))
                for n in around:
                    pieces[n] = _opened(pieces[n])
    return Html("".join(pieces))


def _opened(tag: str) -> str:
    is_folded = tag.startswith("<details") and not tag.endswith(" open>")
    return f"{tag[:-1]} open>" if is_folded and "data-copy" not in tag else tag
