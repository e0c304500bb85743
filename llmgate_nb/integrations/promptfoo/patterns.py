"""A JavaScript regular expression, with no flags, in the syntax of the `regex` check."""

import re

from ...common.jsontext import show
from .values import LeftBehind

_WORD = "[0-9A-Za-z_]"
_SETS = {"d": "[0-9]", "w": _WORD, "s": r"[\s\ufeff]"}
_SETS |= {name.upper(): f"[^{members[1:]}" for name, members in _SETS.items()}
_CONTROLS = dict(zip("tnvfr", "\t\n\v\f\r", strict=True))
_FIXED = {
    ".": r"[^\n\r\u2028\u2029]",
    r"\b": f"(?:(?<!{_WORD})(?={_WORD})|(?<={_WORD})(?!{_WORD}))",
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
    "[]": r"[^\s\S]",
    "[^]": r"[\s\S]",
}
_ESCAPE = r"\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[A-Za-z]|0[0-7]{0,2}|.)"
_TOKEN = re.compile(
    r"(?P<repeat>(?:[*+?]|\{\d+(?:,\d*)?\})\??)|(?P<group>\((?:\?(?:[:=!]|<[=!]|<[\w$]+>|[ims]+:))?)"
    rf"|(?P<set>\[(?:\\.|[^\\\]])*+\])|(?P<back>\\[1-9]\d*|\\k<[\w$]+>)|{_ESCAPE}|.",
    re.DOTALL | re.ASCII,
)
_WORD_AHEAD = re.compile(rf"(?:{_WORD}|\\[dw])(?![*?]|\{{0)")
_MEMBER = re.compile(rf"({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", re.DOTALL | re.ASCII)


def translate(pattern: str) -> str:
    r"""There `\d`, `\w` and `\b` are ASCII, and an unknown escape such as `\A` is its letter."""
    invalid = LeftBehind(f"{show(pattern)} is not a valid JavaScript pattern")
    tokens = list(_TOKEN.finditer(pattern))
    groups = [t[0][3:-1] for t in tokens if t["group"] and (t[0] == "(" or t[0].endswith(">"))]
    parts = []
    may_repeat = False
    for at, token in enumerate(tokens):
        text = token[0]
        if text in ("[", "\\") or (token["repeat"] and not may_repeat):
            raise invalid
        may_repeat = not (token["repeat"] or token["group"] or text in (*"|^$", r"\b", r"\B"))
        # Beside a letter that must be there, half of the boundary is enough, and easier to read.
        if text == r"\b" and _WORD_AHEAD.match(pattern, token.end()):
            parts.append(f"(?<!{_WORD})")
        elif text == r"\b" and at and _WORD_AHEAD.fullmatch(tokens[at - 1][0]):
            parts.append(f"(?!{_WORD})")
        elif text in _FIXED:
            parts.append(_FIXED[text])
        elif token["group"]:
            if text[2:3].isalpha():
                raise LeftBehind(f"{show(pattern)} sets flags")
            parts.append("(" if text.endswith(">") else text)
        elif token["back"]:
            name = text[3:-1]
            number = groups.index(name) + 1 if name and name in groups else text[1:]
            if not str(number).isdigit() or int(number) > len(groups):
                raise LeftBehind(f"{show(pattern)} refers to a group that it lacks")
            # A group that took no part matches the empty text.
            parts.append(rf"(?({number})\{number}|)")
        elif token["set"]:
            parts.append(_set(text[1:-1]))
        else:
            parts.append(text if token["repeat"] or text in ")|^$" else _atom(text))
    return "".join(parts)


def escape(text: str, special: str = r"\.+*?()|[]{}^$") -> str:
    def spelt(c: str) -> str:
        if c in special:
            return f"\\{c}"
        return c if c.isprintable() else rf"\x{{{ord(c):x}}}"

    return "".join(map(spelt, text))


def _set(inside: str) -> str:
    members = []
    for first, last in _MEMBER.findall(inside.removeprefix("^")):
        ends = [end for end in (first, last) if end]
        # Beside a class such as \w, a hyphen is itself.
        between = r"\-" if any(end[1:] in _SETS for end in ends) else "-"
        members.append(between.join(_atom(end, in_set=True) for end in ends))
    return ("[^" if inside.startswith("^") else "[") + "".join(members) + "]"


def _atom(token: str, *, in_set: bool = False) -> str:
    code = token[1:]
    if code in _SETS:
        return _SETS[code][1:-1] if in_set and code.islower() else _SETS[code]
    if code[:1] in ("u", "x") and code[1:]:
        units = b"".join(bytes.fromhex(unit.zfill(4)) for unit in code[1:].split(r"\u"))
        token = units.decode("utf-16-be", "ignore")
        if not token:
            raise LeftBehind(f"\\{code} is half of a character")
    elif code[:1] == "c" and code[1:]:
        token = chr(ord(code[1]) % 32)
    elif code and code[0] in "01234567":
        token = chr(int(code, 8))
    elif code:
        token = "\b" if code == "b" else _CONTROLS.get(code, code)
    return escape(token, r"\[]^-&~") if in_set else escape(token)
