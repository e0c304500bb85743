"""The app as a prompt file and a model."""

from collections.abc import Sequence

from ..cases.case import Case
from ..cases.conversation import as_chat_list, chat_message, chat_reply
from ..common.errors import warn
from ..common.files import read_text
from ..common.jsontext import Row, as_text
from ..common.slots import filled, slots_in
from ..endpoint.client import CUT_PROMPT_ADVICE, Client, EndpointUnusable, prompt_was_cut
from .apps import InProcess, Unusable
from .recipe import Recipe
from .rows import REPLY_COLUMNS
from .user_turns import plan_of


def prompted(recipe: Recipe, inputs: Sequence[Case]) -> InProcess:
    keys = recipe.keys
    template = read_text(recipe.folder / str(keys.prompt), str(keys.prompt)).rstrip("\n")
    slots = slots_in(template)
    for name in sorted(slots):
        if all(case.get(name) in (None, []) for case in inputs):
            raise Unusable(
                f"{keys.prompt}: no input has a column for {{{{{name}}}}}, or the app may not see it"
            )
    if "contexts" not in slots and any(case.contexts for case in inputs):
        raise Unusable(
            f"{keys.prompt}: the inputs have passages; say where they go with {{{{contexts}}}}"
        )
    client = Client(keys, timeout=keys.timeout, retries=keys.retries)
    with_turns = {case.id for case in inputs if plan_of(case, recipe)}

    def ask(case: Case) -> Row:
        prompt = filled(template, lambda slot: _text(case, slot))
        earlier = case.history if case.id in with_turns else []
        messages = [*earlier, chat_message("user", prompt)]
        if "input" not in slots and case.input is not None:
            asked = as_chat_list(case.input) or [chat_message("user", as_text(case.input))]
            messages = [chat_message("system", prompt), *earlier, *asked]
        tools = {"tools": case.tools} if case.tools else {}
        try:
            reply = client.chat(messages, tools | keys.options)
        except EndpointUnusable as error:
            raise Unusable(str(error)) from None
        if prompt_was_cut(messages, reply.input_tokens):
            read = f"{reply.input_tokens:,} tokens of the prompt for {case.id}"
            warn(f"the server read only {read}; {CUT_PROMPT_ADVICE}.")
        output = chat_reply(reply.text, reply.refusal, reply.calls)
        return {"output": output} | {key: getattr(reply, key) for key in REPLY_COLUMNS}

    return InProcess(ask)


def _text(case: Case, column: str) -> str:
    if column.casefold() == "contexts":
        return "\n\n".join(f"[{n}] {passage}" for n, passage in enumerate(case.contexts, 1))
    return "" if case.get(column) is None else as_text(case.get(column))
