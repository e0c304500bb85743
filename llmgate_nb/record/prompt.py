"""The app as a prompt file and a model."""

import re
from collections.abc import Sequence
from typing import Any

from ..cases.case import Case
from ..cases.messages import is_conversation
from ..common.files import read_text
from ..common.jsontext import as_text
from ..endpoint.client import Client, EndpointUnusable
from ..gate.recipe import Recipe
from .apps import App, Row, Unusable

_SLOT = re.compile(r"\{\{\s*(\w+(?:[ .-]\w+)*)\s*\}\}")


def prompted(recipe: Recipe, inputs: Sequence[Case]) -> App:
    keys = recipe.keys
    template = read_text(recipe.folder / str(keys.prompt), str(keys.prompt)).rstrip("\n")
    slots = {name.casefold() for name in _SLOT.findall(template)}
    for name in sorted(slots):
        if all(case.get(name) in (None, []) for case in inputs):
            raise Unusable(
                f"{keys.prompt}: no input has a column for {{{{{name}}}}}, or the app may not see it"
            )
    if "contexts" not in slots and any(case.contexts for case in inputs):
        raise Unusable(
            f"{keys.prompt}: the inputs have passages; say where they go with {{{{contexts}}}}"
        )
    client = Client(
        model=str(keys.model),
        base_url=keys.base_url,
        api_key_env=keys.api_key_env,
        timeout=keys.timeout,
        retries=keys.retries,
        may_retry=lambda: True,
    )

    def ask(case: Case) -> Row:
        # One pass, so that braces in a case's text are never taken for a slot.
        filled = _SLOT.sub(lambda slot: _text(case, slot[1]), template)
        messages: list[dict[str, Any]] = [{"role": "user", "content": filled}]
        if "input" not in slots and case.input is not None:
            asked = [{"role": "user", "content": as_text(case.input)}]
            messages = [
                {"role": "system", "content": filled},
                *(case.input if is_conversation(case.input) else asked),
            ]
        try:
            reply = client.chat(
                messages, ({"tools": case.tools} if case.tools else {}) | keys.options
            )
        except EndpointUnusable as error:
            raise Unusable(str(error)) from None
        message = {"role": "assistant", "content": reply.text}
        beside = {key: part for key in ("tool_calls", "refusal") if (part := getattr(reply, key))}
        measured = ("model", "finish_reason", "input_tokens", "output_tokens")
        return {"output": [message | beside] if beside else reply.text} | {
            key: getattr(reply, key) for key in measured
        }

    return ask


def _text(case: Case, column: str) -> str:
    if column.casefold() == "contexts":
        return "\n\n".join(f"[{n}] {passage}" for n, passage in enumerate(case.contexts, 1))
    return "" if case.get(column) is None else as_text(case.get(column))
