"""Checks that hold the output against the case's input and passages."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Container
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any, Literal

from ..cases.conversation import UnknownShape, column_calls, read_if_possible
from ..common.errors import FieldError, count, some
from ..common.jsontext import NotJson, as_text, leaves, parse, show
from ..common.language import (
    BY_CHARACTER,
    LIST_MARK,
    UNSPACED,
    letter_share,
    pattern,
    sentences,
    words,
)
from ..common.spec import Word
from . import find_numbers as numbers
from .base import Ask, Check, doc
from .counts import Count
from .view import Unreadable, View

STEM = 5  # Letters that two forms of one word share, in most languages.
_UNSPACED = rf"{BY_CHARACTER}{UNSPACED}\p{{Hangul}}"
# Where text follows with no space, a URL ends as its script changes, or at a Japanese particle.
# A path can be in such a script too, as in /wiki/東京, /wiki/JR西日本 or /wiki/2020年.
_URL_END = (
    rf"(?<=[a-z0-9!?])(?![年月日])[{_UNSPACED}]|(?<=[A-Z])(?!\p{{Han}})[{_UNSPACED}]"
    r"|を|です|から|まで|(?<=/)[にではが]"
)
_URL_REST = (
    rf"(?:(?!{_URL_END})[^\s<>\"'`()\[\]{{}},|“”‘’—，。、「」『』【】]"
    r"|,(?=[A-Za-z0-9-])|(?<=_)\([\w%-]{1,80}+\))"
)
_URL = rf"(?i:https?://|www\.){_URL_REST}++"
_QUOTATION = (
    r'"([^"\n]{1,1000}+)"|“([^“”\n]{1,1000}+)”|«([^«»\n]{1,1000}+)»|「([^「」\n]{1,1000}+)」'
)
_LIST = r"\d{1,3}(?!\d|[.,]\d{3})(?:(?:[ ]?[,–-][ ]?|,? (?:and|&) )\d{1,3}(?!\d)){0,30}+"
_SOURCE = r"(?:passage|source|document|doc|context)s?[ _#:-]{0,2}"
_CITATION = rf"(?i:[\[【]\^?(?:{_SOURCE})?({_LIST})[\]】†]|\b{_SOURCE}({_LIST}))"


class Grounded(Check, frozen=True, kw_only=True, tag="grounded"):
    """Its words, numbers, names, URLs or quotations are all in `contexts` or `input`, except `max`.

    Args:
        unit: What it looks for: "words", "numbers", "names", "urls" or "quotations".

    Example:
        >>> passages = ["Refunds take 5 days."]
        >>> check = lg.checks.Grounded(unit="numbers")
        >>> lg.assert_passes(lg.Case(output="In 5 days.", contexts=passages), check)
        >>> lg.assert_passes(lg.Case(output="In 9 days.", contexts=passages), check)
        Traceback (most recent call last):
        AssertionError: grounded: output has 1 number in neither the passages nor the input: "9"
    """

    _reads = ("input", "contexts")
    unit: Annotated[
        Literal["words", "numbers", "names", "urls", "quotations"], doc("What it looks for.")
    ] = "words"
    max: Annotated[Count, doc("How many different ones may be missing from the sources.")] = 0
    ignore: Annotated[list[Word], doc("Words or numbers that need no source.")] = []

    def _find(self, view: View) -> list[str]:
        text = text_to_ground(self.unit, view)
        source = "\n".join([source_text(view), *map(_normal, self.ignore)])
        return absent_pieces(self.unit, text, source)

    def _ask(self, value: Any) -> Ask:
        return lambda view: len(self._find(view)) <= self.max

    def _reason(self, view: View, value: Any) -> str:
        found = self._find(view)
        noun = {"urls": "URL"}.get(self.unit, self.unit[:-1])
        limit = f"; {self.max} may be" if self.max and not self.negate else ""
        listed = some((show(piece, 60) for piece in found), 8)
        return f"{view.name} has {count(len(found), noun)} in neither the passages nor the input{limit}: {listed}"


class CitesPassages(Check, frozen=True, kw_only=True, tag="cites-passages"):
    """It has at least `min` citations, such as `[2]` or `passage 2`, and each names one of `contexts`.

    Example:
        >>> passages = ["Refunds take 5 days."]
        >>> check = lg.checks.CitesPassages()
        >>> lg.assert_passes(lg.Case(output="5 days [1].", contexts=passages), check)
        >>> lg.assert_passes(lg.Case(output="5 days [2].", contexts=passages), check)
        Traceback (most recent call last):
        AssertionError: cites-passages: output cites 2, but the case has 1 passage
    """

    _reads = ("contexts",)
    _requires = "contexts"
    min: Annotated[Count, doc("The fewest citations.")] = 1
    first: Annotated[Count, doc("The number of the first passage.")] = 1

    def _cited(self, view: View) -> list[int]:
        items = view.value if isinstance(view.value, list) else [view.value]
        if view.selected and all(pattern(r"-?[0-9]{1,9}").fullmatch(as_text(n)) for n in items):
            return list(map(int, items))
        lists = (a or b for a, b in pattern(_CITATION).findall(view.prose()))
        return [int(number) for text in lists for number in pattern(r"\d+").findall(text)]

    def _strays(self, view: View, cited: list[int]) -> list[int]:
        passages = range(self.first, self.first + len(view.case.contexts))
        return sorted(number for number in set(cited) if number not in passages)

    def _ask(self, value: Any) -> Ask:
        def ask(view: View) -> bool:
            cited = self._cited(view)
            return len(cited) >= self.min and not self._strays(view, cited)

        return ask

    def _reason(self, view: View, value: Any) -> str:
        if strays := self._strays(view, self._cited(view)):
            held = len(view.case.contexts)
            passages = count(held, "passage") if held else "no `contexts`"
            return f"{view.name} cites {some(map(str, strays))}, but the case has {passages}"
        found = count(len(self._cited(view)), "citation")
        limit = "" if self.negate else f", but must have at least {self.min}"
        return f"{view.name} has {found}{limit}: {view.quoted()}"


class NoEcho(Check, frozen=True, kw_only=True, tag="no-echo"):
    """The text does not just repeat the `input`.

    Args:
        similarity: How alike the words must be to count as a repeat. 1 means the same words.

    Example:
        >>> check = lg.checks.NoEcho()
        >>> lg.assert_passes(lg.Case(input="Where is it?", output="In Pune."), check)
        >>> lg.assert_passes(lg.Case(input="Where is it?", output="Where is it?"), check)
        Traceback (most recent call last):
        AssertionError: no-echo: output echoes the input: "Where is it?"
    """

    _reads = ("input",)
    _requires = "input"
    similarity: Annotated[float, doc("From which share it is an echo.", gt=0, le=1)] = 0.9

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.column.casefold() == "input":
            raise FieldError("column", "cannot be the input, which it is compared with")

    def _ask(self, value: Any) -> Ask:
        from rapidfuzz.distance.Indel import distance

        def ask(view: View) -> bool:
            if view.case.input in (None, ""):
                raise Unreadable("the case has no `input`")
            asked = View(view.case, "input", view.case.input).prose()
            pair = [pattern(r"\p{Han}|\w+").findall(t.casefold()) for t in (asked, view.prose())]
            most = int(sum(map(len, pair)) * (1 - Decimal(repr(self.similarity))))
            return distance(pair[0], pair[1], score_cutoff=most) > most

        return ask

    def _reason(self, view: View, value: Any) -> str:
        verb = "does not echo" if self.negate else "echoes"
        return f"{view.name} {verb} the input: {view.quoted()}"


def stem(word: str) -> str:
    return word.casefold()[:STEM]


def text_to_ground(unit: str, view: View) -> str:
    is_data = view.text is None and type(view.value) in (int, float, list, dict)
    text = "\n".join(leaves(view.value)) if is_data and view.selected else view.prose()
    if unit == "words":
        view.spaced(text)
    elif unit == "names" and letter_share(text, r"\p{Lo}") > 0.5:
        raise Unreadable(f"{view.name} is in a script with no capitals to tell its names by")
    elif unit == "numbers":
        text = _uncited(text, len(view.case.contexts))
    return _normal(text)


def absent_pieces(unit: str, text: str, source: str) -> list[str]:
    """It is quicker for several texts in a row that have the same source."""
    return _ABSENT[unit](text, source)


def source_text(view: View) -> str:
    """In an agent's conversation, what its tools and its user said is a source as well."""
    case = view.case
    is_output = view.value is case.output
    conversations = [view.conversation if is_output else read_if_possible(case.output)]
    with suppress(UnknownShape):  # With fewer sources the check only gets stricter.
        conversations.append(column_calls(case))
    heard = [said for one in conversations if one for said in one.heard()]
    parts = list(leaves([case.input, case.contexts, heard]))
    if not any(parts):
        raise Unreadable("the case has neither `contexts` nor `input`")
    return _normal("\n".join(map(_decoded, parts)))


def _decoded(text: str) -> str:
    try:
        return "\n".join(leaves(parse(text))) if "\\" in text else text
    except NotJson:
        return text


def _normal(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", pattern("(?=[¼-¾⅐-⅞])").sub(" ", text))  # 1½ is not 11/2.


def _new(pieces: list[str], known: Container[str], key: Callable[[str], str]) -> list[str]:
    """The first spelling of each piece whose key is not known."""
    firsts: dict[str, str] = {}
    for piece in dict.fromkeys(pieces):
        if (name := key(piece)) not in known:
            firsts.setdefault(name, piece)
    return list(firsts.values())


@lru_cache(maxsize=1)
def _vocabulary(source: str) -> frozenset[str]:
    return frozenset(map(str.casefold, words(source)))


@lru_cache(maxsize=1)
def _stems(source: str) -> frozenset[str]:
    return frozenset([word[:STEM] for word in _vocabulary(source)])


def _words(text: str, source: str) -> list[str]:
    return _new(words(text), _stems(source), stem)


def _names(text: str, source: str) -> list[str]:
    """Words with a capital. A clause's first counts only in a bare value, such as `Ada Lovelace`."""
    names: list[str] = []
    for sentence in sentences(text):
        clauses = [words(clause) for clause in sentence.split(": ")]
        bare = sentence[-1].isalnum() and all(word[0].isupper() for word in clauses[-1])
        for clause in clauses:
            names += clause if bare and clause is clauses[-1] else clause[1:]
    names = [name for name in names if name[0].isupper() and len(name) > 1]
    return names and _new(names, _vocabulary(source), str.casefold)


def _uncited(text: str, passages: int) -> str:
    """Without list marks and citations. `[250, 300]` is none where there are three passages."""

    def kept(found: str) -> str:
        cites = passages and max(map(int, pattern(r"\d+").findall(found))) <= passages
        return " " if cites else found

    unlisted = pattern(rf"(?m)^{LIST_MARK}").sub(" ", text)
    return pattern(_CITATION).sub(lambda m: kept(m[0]), unlisted)


def _urls(text: str, source: str) -> list[str]:
    def key(url: str) -> str:
        host, _, path = pattern(r"(?i)^(?:https?://)?(?:www\.)?").sub("", url).partition("/")
        return f"{host.lower()}/{path}".rstrip("/")

    if not pattern(_URL).search(text):
        return []
    label = rf"(?:(?![{_UNSPACED}])[\w-])"
    bare = rf"(?<!{label}|[./]){label}++(?:\.{label}++)++{_URL_REST}*+"
    said, known = (
        [url.rstrip(".,;:!?*_") for url in pattern(sought).findall(where)]
        for sought, where in ((_URL, text), (f"{_URL}|{bare}", source))
    )
    return _new(said, set(map(key, known)), key)


def _quotations(text: str, source: str) -> list[str]:
    def plain(piece: str) -> list[str]:
        return pattern(r"\p{Han}|(?V1:[\w--\p{Han}]+)").findall(piece.casefold())

    quoted = dict.fromkeys("".join(groups) for groups in pattern(_QUOTATION).findall(text))
    known = plain(source) if quoted else []
    places: defaultdict[str, list[int]] = defaultdict(list)
    for place, word in enumerate(known):
        places[word].append(place)

    def occurs(part: list[str]) -> bool:
        """Only where its rarest word does: to search the whole source for each would be quadratic."""
        rarest = min(range(len(part)), key=lambda n: len(places[part[n]]))
        starts = (place - rarest for place in places[part[rarest]] if place >= rarest)
        return any(known[start : start + len(part)] == part for start in starts)

    return [q for q in quoted if not all(map(occurs, filter(None, map(plain, q.split("...")))))]


_ABSENT = {
    "words": _words,
    "numbers": numbers.ungrounded,
    "names": _names,
    "urls": _urls,
    "quotations": _quotations,
}
