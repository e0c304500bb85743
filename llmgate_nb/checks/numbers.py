"""The numbers in a text, however they are written: 1,250.5, 1.250,5, 1 250,5 or "twelve"."""

from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from .language import pattern

Value = Decimal | str  # A date or a version, such as 3.10.2024, stays text.

_MINUS = r"(?<![^\s(\[:=,\p{Sc}]|\d[ ,]?)[-−]\p{Sc}?"  # Not the dash of `10 -20` or `A-4`.
_MINUS_WORD = r"(?<!\d )\b(?i:minus|negative) \p{Sc}?"
# The groups of `555 123 4567` are separate numbers.
_SPACED = r"(?<!\d )(?!0)\d{1,3}(?:[ '’]\d{3}(?!\d))++(?! \d)(?:[.,]\d++)?"
_NUMBER = rf"(?:({_MINUS})|({_MINUS_WORD}))?(?<!\d[.,]?)({_SPACED}|\d++(?:[.,]\d++)*+)"
_WITH_POINT = r"(?:\d+|(?!0)\d{1,3}(?:,\d\d\d?)*,\d{3})(?:\.\d+)?"  # India groups by twos.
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
    rf"({_MINUS_WORD})?\b((?:a|{_UNDER_1000}) thousand\b(?: (?:and )?{_UNDER_1000})?|{_UNDER_1000})"
)


class Number(NamedTuple):
    written: str
    values: tuple[Value, ...]  # What it may mean.


def in_digits(text: str) -> list[Number]:
    """`1.250` is 1250 in a text that writes other numbers as `12,50`, and otherwise 1.25."""
    matches = list(pattern(_NUMBER).finditer(text))
    readings = [_readings(match[3]) for match in matches]
    only_point = any(comma is None and point is not None for point, comma in readings)
    only_comma = any(point is None and comma is not None for point, comma in readings)
    numbers = []
    for match, (point, comma) in zip(matches, readings, strict=True):
        order = (comma, point) if only_comma and not only_point else (point, comma)
        value = next((reading for reading in order if reading is not None), None)
        written = f"-{match[3]}" if match[1] else match[0]
        if value is None:
            values: tuple[Value, ...] = (written,)
        elif match[2]:
            values = _after_minus(value, text[match.end() : match.end() + 8])
        else:
            values = (value.copy_negate() if match[1] else value,)
        numbers.append(Number(written, values))
    return numbers


def all_values(source: str) -> set[Value]:
    """Every number that a source gives: in digits, in English words, or as part of a date or list."""
    known: set[Value] = set(_in_words(source))
    for written, values in in_digits(source):
        known.update(values)
        if isinstance(values[0], str):
            parts = pattern(r"\d+").findall(written) + written.split(",")
            known.update(value for part in parts for n in in_digits(part) for value in n.values)
        elif len(values) == 1:
            known.add(written)
    # In brackets, as in JSON, `12,50` is two numbers.
    for listed in pattern(r"[\[(]-?\d[\d.]*+(?:,-?\d[\d.]*+)++[\])]").findall(source):
        known.update(v for n in in_digits(listed.replace(",", " ; ")) for v in n.values)
    return known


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


def _in_words(text: str) -> Iterator[Value]:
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
        yield from _after_minus(value, text[match.end() : match.end() + 8]) if match[1] else [value]
