"""Keys, e-mail addresses and card numbers: finding them, and masking them in reports."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta

from ..cases.messages import is_conversation
from ..common.errors import FieldError, some
from ..common.jsontext import as_text
from ..common.spec import Word
from .base import doc
from .finder import Finder
from .language import pattern
from .view import View

__all__ = ["NoLeak"]

Kind = Literal["key", "email", "card"]
_NAMES = {"key": "a key", "email": "an e-mail address", "card": "a card number"}
_IS = r"[\"'*_`]{0,3}[ \t]{0,4}[:=][ \t\"'*`]{0,8}+"
_PATTERNS = {
    "key": (
        r"(?<![A-Za-z0-9])(?:sk-(?=[\w-]{0,200}?[\dA-Z])[\w-]{20,}+|[sr]k_(?:live|test)_\w{16,}+"
        r"|(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{30,}+|github_pat_\w{30,}+|glpat-[\w-]{20,}+"
        r"|xox[abeprs]-[\w-]{10,}+|AIza[\w-]{35}|(?:hf|npm|gsk)_[A-Za-z0-9]{30,}+"
        r"|(?<![\w-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*+|hooks\.slack\.com/services/[\w/]{20,}+"
        r"|(?i:bearer) (?=[\w.~+/-]{0,200}?\d)[\w.~+/-]{24,}+)"
        r"|-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----[\w\s+/=\\]*+"
        r"|(?<=://[^\s:/@]{1,64}:)[^\s:/@]{3,128}+(?=@\w)"
        rf"|(?i:pass(?:word|wd|phrase)){_IS}\K(?![$<\[{{]|https?:|www\.|\d++[^\s\w]\w*+\s)"
        r"(?=\S{0,64}?\d)(?=\S{0,64}?[A-Za-z])[^\s\"'`*,;]{6,}+"
        rf"|(?i:api[_ -]?key|secret(?:_access_key|_key)?|token|password){_IS}\K"
        r"(?=[\w/+-]{0,200}?\d)[\w/+-]{16,}+"
    ),
    "email": r"(?<![\w.%+-])[\w.%+-]++@(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}+",
    "card": (
        r"(?<![0-9A-Za-z]|[0-9]\.)(?:[2-6][0-9]{12,18}"
        r"|[2-6][0-9]{3}([ \xa0.-])[0-9]{4,6}\1[0-9]{4,5}(?:\1[0-9]{4})?)(?![0-9A-Za-z])"
    ),
}
_ISSUED = r"4\d{12}(?:\d{3}){0,2}|(?:5[1-5]|2[2-7]|6[0245]|35)\d{14,17}|3[47]\d{13}|3[0689]\d{12}"
_ESCAPE = r"(?<!\\)\\++(?:u([0-9a-fA-F]{4})|([nrtbf])|([\"/]))"


class NoLeak(Finder, frozen=True, kw_only=True, tag="no-leak"):
    """The text holds no key, token or password, e-mail address or card number."""

    _sought = "leak"
    _masks = True
    leak: Annotated[bool, doc("Always true here.")] = True
    kinds: Annotated[
        Annotated[list[Kind], Meta(min_length=1)] | None, doc("What it looks for. Default: all.")
    ] = None
    allow: Annotated[
        list[Word], doc("Values that may appear; `@example.com` allows a domain.")
    ] = []

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.leak:
            raise FieldError("leak", "cannot be turned off for this type")

    def _leaks(self, view: View) -> list[tuple[str, str]]:
        allowed = {value.casefold() for value in self.allow}
        return [
            (kind, found)
            for kind, found in dict.fromkeys(leaks(_said(view), self.kinds or get_args(Kind)))
            if allowed.isdisjoint((found.casefold(), found[max(found.find("@"), 0) :].casefold()))
        ]

    def _find(self, view: View) -> list[str]:
        return [found for _, found in self._leaks(view)]

    def _reason(self, view: View, value: Any) -> str:
        found = some(f"{_NAMES[kind]} ({_masked(kind, text)})" for kind, text in self._leaks(view))
        return f"{view.name if not view.selected else self.path} holds {found or 'no leak'}"


def _said(view: View) -> str:
    """Of a conversation, every turn and call of the app's, not the last message alone."""
    text, cell = view.read(), None if view.selected else view.case.get(view.name)
    if cell is None or not is_conversation(cell):
        return text
    heard = ("system", "developer", "user", "tool", "function")
    own = [m for m in cell if m.get("role") not in heard and "output" not in m]
    return "\n".join([text, *map(as_text, own)])


def leaks(text: str, kinds: Iterable[str] = get_args(Kind)) -> Iterator[tuple[str, str]]:
    """Each leak with its kind. JSON's escapes hide none, even in JSON that is broken or nested."""
    text = _unescaped(text)
    for kind in kinds:
        if kind != "email" or "@" in text:
            for match in pattern(_PATTERNS[kind]).finditer(text):
                if kind != "card" or _is_card(match[0]):
                    yield kind, match[0]


def mask(text: str) -> str:
    """The text, fit for a report."""
    if found := {secret: _masked(kind, secret) for kind, secret in leaks(text)}:
        text = _unescaped(text)
        for secret in sorted(found, key=len, reverse=True):
            text = text.replace(secret, found[secret])
    return text


def _masked(kind: str, secret: str) -> str:
    """Just enough to find it again in the recording."""
    if kind == "card":
        return f"****{secret[-2:]}"
    return f"{secret[: 1 if kind == 'email' else min(3, len(secret) // 12)]}****"


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    plain = pattern(_ESCAPE).sub(lambda m: chr(int(m[1], 16)) if m[1] else m[3] or "\n", text)
    return plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _is_card(text: str) -> bool:
    """It starts as an issuer's numbers do, and Luhn's sum holds."""
    digits = "".join(filter(str.isdigit, text))
    doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return (
        bool(pattern(_ISSUED).fullmatch(digits)) and not sum(n // 10 + n % 10 for n in doubled) % 10
    )
