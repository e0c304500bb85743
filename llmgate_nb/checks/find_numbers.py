"""The numbers in a text, however they are written: 1,250.5, 1.250,5, 1 250,5 or "twelve"."""

from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from ..common.language import pattern

Value = Decimal | str  # A date or a version, such as 3.10.2024, stays text.

# Not the dash of `10 -20`, `10€-20€` or `A-4`.
_MINUS = r"(?<![\p{Ll}\p{Lu})\]/.–-]|\d[\p{Sc}%°]?[ ,]?)[-−–]\p{Sc}?"
_MINUS_WORD = r"(?<!\d )\b(?i:minus|negative) \p{Sc}?"
# The groups of `555 123 4567` and of `Q1 120` are separate numbers.
_SPACED = r"(?<!\d |\p{L})(?!0)\d{1,3}(?:[ '’]\d{3}(?!\d))++(?! \d)(?:[.,]\d++)?"
_DIGITS = rf"{_SPACED}|\d++(?:[.,]\d++)*+|(?<![^\s(\p{{Sc}}-])\.\d++"
_SCALES = {"million": 10**6, "billion": 10**9, "trillion": 10**12}
# Each of the two searches starts with a look at one character, which makes it several times faster.
_NUMBER = (
    r"(?=[-−–.\dmMnN])"
    rf"(?:({_MINUS})|({_MINUS_WORD}))?(?<!\d[.,]?)({_DIGITS})(?: ((?i:{'|'.join(_SCALES)}))\b)?"
)
_WITH_POINT = r"(?:\d*|(?!0)\d{1,3}(?:,\d\d\d?)*,\d{3})(?:\.\d+)?"  # India groups by twos.
_WITH_COMMA = r"(?:\d+|(?!0)\d{1,3}(?:\.\d{3})+)(?:,\d+)?"

_ONES = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORD_VALUES = {word: n for n, word in enumerate(_ONES.split())} | {
    word: 10 * n for n, word in enumerate(_TENS.split(), 2)
}
_DIGIT_WORD = "|".join(_ONES.split()[1:10])
_UNDER_100 = (
    rf"(?:(?:{_TENS.replace(' ', '|')})(?:[ -](?:{_DIGIT_WORD}))?|{'|'.join(_ONES.split())})\b"
)
_UNDER_1000 = rf"(?:(?:a|{_UNDER_100}) hundred\b(?: (?:and )?{_UNDER_100})?|{_UNDER_100})"
_IN_WORDS = (
    r"\b(?=[aefmnostz])"
    rf"({_MINUS_WORD})?\b((?:a|{_UNDER_1000}) thousand\b(?: (?:and )?{_UNDER_1000})?|{_UNDER_1000})"
)


class Numeral(NamedTuple):
    written: str
    digits: str  # Without a sign, or a word such as "million".
    values: tuple[Value, ...]  # What it may mean.


def ungrounded(text: str, source: str) -> list[str]:
    """The numbers in `text` that `source` does not give, each in its first spelling."""
    if not pattern(r"\d").search(text):
        return []
    own, given = _decimal_mark(text), _decimal_mark(source)
    said = _in_digits(text, own or given)
    known = _all_values(source, given or own, {number.digits for number in said})
    # The search for words is slow, and most numbers are given in digits.
    return _absent(said, known) and _absent(said, known | _values_in_words(source))


def _absent(said: list[Numeral], known: set[Value]) -> list[str]:
    absent: dict[Value, str] = {}
    for number in said:
        # A space may stand between two numbers, as in "iPhone 15 128GB".
        pieces = number.digits.split(" ")
        are_two = len(pieces) > 1 and known.issuperset(pieces)
        unscaled = () if number.written[-1].isdecimal() else _readings(number.digits)[:1]
        if known.isdisjoint((number.written, *number.values, *unscaled)) and not are_two:
            absent.setdefault(number.values[0], number.written)
    return list(absent.values())


@lru_cache(maxsize=2)
def _decimal_mark(text: str) -> str | None:
    """What a text's other numbers say about one such as `1.250`, which could mean two things."""
    if pattern(r"\d\.(?:\d\d?|\d{4,}+)(?![.,]?\d)(?<![.,]\d+\.\d+)|\d,\d{3}[.,]\d").search(text):
        return "."
    return "," if pattern(r"(?<![\w,])[\d.]++,\d\d(?!,?\d)|\d\.\d{3}[.,]\d").search(text) else None


def _in_digits(text: str, decimal_mark: str | None = None) -> list[Numeral]:
    numbers = []
    for match in pattern(_NUMBER).finditer(text):
        sign, minus_word, digits, scale = match.groups()
        point, comma = _readings(digits)
        order = (comma, point) if decimal_mark == "," else (point, comma)
        value = next((reading for reading in order if reading is not None), None)
        written = f"-{text[match.start(3) : match.end()]}" if sign else match[0]
        if value is not None and scale:
            value *= _SCALES[scale.lower()]
        if value is None:
            values: tuple[Value, ...] = (written,)
        elif minus_word:
            values = _after_minus(value, text[match.end() : match.end() + 8])
        else:
            values = (value.copy_negate() if sign else value,)
        numbers.append(Numeral(written, digits, values))
    return numbers


def _all_values(source: str, decimal_mark: str | None, said: set[str]) -> set[Value]:
    """Every number that a source gives in digits, alone or as part of a date or list."""
    sure, grouped = _read_source(source, decimal_mark)
    known = set(sure)
    for parts in grouped:
        # `15 128` or `34,7` is two numbers only to a text that gives both.
        if said.issuperset(parts):
            known.update(_values_of(parts))
    return known


def _values_of(texts: list[str]) -> list[Value]:
    return [value for text in texts for number in _in_digits(text) for value in number.values]


@lru_cache(maxsize=2)
def _read_source(source: str, decimal_mark: str | None) -> tuple[set[Value], list[list[str]]]:
    """Its numbers, and the groups of digits of each one that may really be several."""
    known: set[Value] = set()
    grouped = []
    for written, digits, values in _in_digits(source, decimal_mark):
        known.update(values)
        if written.startswith(digits):
            known.add(digits)
        parts = digits.replace(",", " ").split(" ")
        if isinstance(values[0], str):
            known.update(_values_of(parts + pattern(r"\d+").findall(digits)))
        elif len(parts) > 1:
            grouped.append(parts)
    # In brackets, as in JSON, `12,50` is two numbers.
    for listed in pattern(r"[\[(]-?\d[\d.]*+(?:,-?\d[\d.]*+)++[\])]").findall(source):
        known.update(_values_of([listed.replace(",", " ; ")]))
    return known, grouped


def _readings(written: str) -> tuple[Decimal | None, Decimal | None]:
    """Its value with a decimal point and with a decimal comma, or None where it has none."""
    if written.isdecimal():
        return Decimal(written), Decimal(written)
    joined = pattern("[ '’]").sub("", written)
    point = comma = None
    if pattern(_WITH_POINT).fullmatch(joined) and (joined == written or "," not in written):
        point = Decimal(joined.replace(",", ""))
    if pattern(_WITH_COMMA).fullmatch(joined) and (joined == written or "." not in written):
        comma = Decimal(joined.replace(".", "").replace(",", "."))
    return point, comma


def _after_minus(value: Decimal, following: str) -> tuple[Value, ...]:
    """The word is a sign in "minus 20 degrees", but may not be in "the price minus 20"."""
    if pattern(r"(?i) ?(?:°|deg|[cf]\b)").match(following):
        return (value.copy_negate(),)
    return value.copy_negate(), value


@lru_cache(maxsize=1)
def _values_in_words(text: str) -> set[Value]:
    values: set[Value] = set()
    text = text.lower()
    for match in pattern(_IN_WORDS).finditer(text):
        total = group = 0
        for word in pattern("[a-z]+").findall(match[2]):
            if word == "thousand":
                total, group = 1000 * max(group, 1), 0
            elif word == "hundred":
                group = 100 * max(group, 1)
            else:
                group += _WORD_VALUES.get(word, 0)
        value = Decimal(total + group)
        following = text[match.end() : match.end() + 8]
        values.update(_after_minus(value, following) if match[1] else [value])
    return values
