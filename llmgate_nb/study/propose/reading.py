"""Turn one item of a model's reply into a check, or say why it is none."""

import re
from collections.abc import Sequence
from typing import Any

from ...checks.base import Check, check_types, refuse_warnings
from ...common.errors import LlmgateError
from ...common.jsontext import as_text, parse, show
from ...common.language import sentences
from ...common.secrets import KINDS, Kind, find_secrets
from ...common.spec import fields
from .question import KEYS
from .report import Source

_OPTIONAL_KEYS = ("path", "negate", "ignore_case")
_QUOTATION_MARKS = "\"'`“”‘’"
_FEWEST_WORDS = 2
# An e-mail address in a prompt is the team's own. In a note it may be a customer's.
SECRETS_OF: dict[Source, Sequence[Kind]] = {"prompt": ("key", "card"), "notes": KINDS}
_SECRET_NAMES = {
    "key": "a key or a password",
    "card": "a card number",
    "email": "an e-mail address",
}


def check_in(item: dict[str, Any]) -> Check:
    kind = item.get("type")
    if not isinstance(kind, str) or kind not in KEYS:
        raise LlmgateError(f"{show(kind)} is not a type that may be proposed")
    keys = {key: v for key, v in item.items() if key not in ("quote", "type") and v is not None}
    make = check_types()[kind]
    allowed = {*KEYS[kind], *_OPTIONAL_KEYS} & fields(make).keys()
    if unknown := keys.keys() - allowed:
        raise LlmgateError(f"`{min(unknown)}` is not a key that may be proposed for {kind}")
    if "value" in KEYS[kind] and "value" not in keys:
        raise LlmgateError("`value` is missing")
    if kind == "json-schema" and isinstance(keys["value"], str):
        keys["value"] = parse(keys["value"])
    # A rule such as "never mention Acme" is about the word, however it is written.
    if "ignore_case" in allowed and kind not in ("regex", "one-of"):
        keys.setdefault("ignore_case", True)
    check = make(**keys)
    refuse_warnings(check)
    return check


def quoted_sentence(quote: object, texts: Sequence[str]) -> str:
    """The whole sentences that hold the quote, as one of the texts has them."""
    wanted = _plain(quote).rstrip(".") if isinstance(quote, str) else ""
    if not any(map(str.isalnum, wanted)):
        raise LlmgateError("it quotes nothing")
    for text in texts:
        if found := _shortest_run(wanted, sentences(text)):
            # One word is found in almost any text, so it shows nothing.
            if len(wanted.split()) < _FEWEST_WORDS <= len(found.split()):
                raise LlmgateError(f"its quote is only one word: {show(quote)}")
            return found
    raise LlmgateError(f"its quote is not in the text: {show(quote)}")


def refuse_secrets(item: dict[str, Any], sentence: str, source: Source) -> None:
    """The item and the sentence both go into a gate file."""
    for kind, _ in find_secrets(f"{as_text(item)}\n{sentence}", SECRETS_OF[source]):
        raise LlmgateError(f"it holds {_SECRET_NAMES[kind]}")


def _shortest_run(wanted: str, parts: list[str]) -> str | None:
    if wanted not in _plain(" ".join(parts)):
        return None
    for size in range(1, len(parts) + 1):
        for start in range(len(parts) - size + 1):
            run = " ".join(parts[start : start + size])
            if wanted in _plain(run):
                return run
    return None


def _plain(text: str) -> str:
    """Models change letter case, spacing and quotation marks as they quote."""
    unmarked = re.sub(f"[{_QUOTATION_MARKS}]", "", text)
    return " ".join(unmarked.casefold().split())
