"""What the model is asked, and the types and keys that it may answer with.

Stored replies answer this wording, so any change to it has them asked for again.
"""

from collections.abc import Sequence
from typing import Any

from ...common.jsontext import as_text
from ...judges.chat import fenced, object_schema
from ..storage.replies import Question

_PROMPT_TITLE = "The app's prompt"
_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}
_BOUNDS = {"min": {"type": ["integer", "null"]}, "max": {"type": ["integer", "null"]}}
_NEGATE = {"negate": {"type": "boolean"}}
_COUNTS = ("word-count", "sentence-count", "paragraph-count", "bullet-count", "length")

# The JSON Schema of each key, by type of check. None of these runs code or reads a file.
KEYS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(_COUNTS, _BOUNDS),
    "phrase-count": {"value": _TEXT, **_BOUNDS},
    "contains-all": {"value": _TEXTS},
    "contains-any": {"value": _TEXTS, **_NEGATE},
    "one-of": {"value": _TEXTS},
    "starts-with": {"value": _TEXT},
    "ends-with": {"value": _TEXT},
    "regex": {"value": _TEXT, **_NEGATE},
    "letter-case": {"value": {"type": "string", "enum": ["lower", "upper"]}},
    "script": {"value": _TEXT},
    "is-json": {},
    "json-schema": {"value": _TEXT},
}

_SYSTEM = """\
You read an app's prompt and turn its rules of form into checks. You never answer the prompt.
The types of check:
word-count, sentence-count, paragraph-count, bullet-count, length (characters): min, max
phrase-count: how often a word, letter or mark occurs: value, min, max
contains-all: required words: value
contains-any: one of these words, or with negate true none of them: value, negate
one-of: the whole output is one of value
starts-with, ends-with: only if the prompt says how the output must start or finish: value
letter-case: value is lower or upper
script: value is the language's alphabet, such as Cyrillic
is-json: the whole output is JSON
json-schema: value is a JSON Schema, as text
regex: any other format: value, negate
Give one check for each rule that is stated, and copy `quote` from it word for word.
The task, topic, tone and style get no check. Reply with JSON on one line."""


def _example(prompt: str, *checks: tuple[str, str, dict[str, Any]]) -> tuple[str, str]:
    items = [{"quote": quote, "type": kind, **keys} for quote, kind, keys in checks]
    return fenced(_PROMPT_TITLE, prompt), as_text({"checks": items})


# Small models copy the habits of these, above all that most of a prompt gets no check.
_EXAMPLES = (
    _example(
        'Describe our new tent to hikers, like a pirate. Never say "cheap" or "Acme". '
        "Use fewer than 80 words, in exactly 3 bullet points.",
        ('Never say "cheap"', "contains-any", {"value": ["cheap", "Acme"], "negate": True}),
        ("fewer than 80 words", "word-count", {"min": None, "max": 79}),
        ("exactly 3 bullet points", "bullet-count", {"min": 3, "max": 3}),
    ),
    _example(
        "Write a funny song about tides for a child, without using any commas.",
        ("without using any commas", "contains-any", {"value": [","], "negate": True}),
    ),
    _example(
        'Answer the ticket. Mention "warranty" and "repair", and say sorry at least twice. '
        'Finish with "Anything else?"',
        ('Mention "warranty"', "contains-all", {"value": ["warranty", "repair"]}),
        ("at least twice", "phrase-count", {"value": "sorry", "min": 2, "max": None}),
        ("Finish with", "ends-with", {"value": "Anything else?"}),
    ),
    _example(
        "Give a price in double braces, like {{price}}. Make the offer sound formal and exciting.",
        ("in double braces", "regex", {"value": r"\{\{.+\}\}", "negate": False}),
    ),
    _example(
        "I like trains. Who built the first railway? Write at least 300 words, only in capitals.",
        ("at least 300 words", "word-count", {"min": 300, "max": None}),
        ("only in capitals", "letter-case", {"value": "upper"}),
    ),
)


def about_prompt(prompt: str, paths: Sequence[str]) -> Question:
    return _question(fenced(_PROMPT_TITLE, prompt), paths)


def about_notes(notes: Sequence[str], paths: Sequence[str]) -> Question:
    title = "Notes on bad outputs. Give checks that good outputs pass and these would fail"
    return _question(fenced(title, "\n".join(notes)), paths)


def _question(text: str, paths: Sequence[str]) -> Question:
    """`paths` are the fields of the outputs, if those are JSON objects."""
    place: dict[str, Any] = {}
    if paths:
        place = {"path": {"type": ["string", "null"], "enum": [*paths, None]}}
        text += (
            "\nThe output is JSON. End each check with the `path` of the field that its rule is "
            f"about, or null for the whole output. The fields: {', '.join(paths)}"
        )
    kinds = [
        object_schema({"quote": _TEXT, "type": {"type": "string", "enum": [kind]}, **keys, **place})
        for kind, keys in KEYS.items()
    ]
    schema = object_schema({"checks": {"type": "array", "items": {"anyOf": kinds}}})
    return Question("propose", _SYSTEM, text, schema, _EXAMPLES)
