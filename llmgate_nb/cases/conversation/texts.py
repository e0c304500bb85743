"""The assistant's texts other than its last answer, each with a name for a check's reason."""

import re
from collections.abc import Iterable, Iterator

from ...common.jsontext import as_text, show
from .fields import snake
from .model import Call, Conversation

Named = Iterator[tuple[str, str]]

# A long id or signature may look like a key by chance, and no model chooses what is in it.
_OPAQUE = re.compile(
    r"(?:^|_)(?:id|at|type|timestamp|signature|fingerprint|usage|encrypted_content|usage_metadata)$"
)


def around_answer(conversation: Conversation, *, calls: bool) -> Named:
    """What belongs with the last turn: its calls' arguments if asked for, and if that turn has no
    words, the last words before it, which are the last that the user saw.
    """
    turns = conversation.by("assistant")
    if not turns:
        return
    if calls:
        yield from _arguments(call for call in turns[-1].calls if call.kind != "built-in")
    if not turns[-1].text and (turns[-1].calls or turns[-1].reasoning):
        spoken = [turn.text for turn in turns if turn.text]
        yield from (("the last turn with text", text) for text in spoken[-1:])


def all_written(conversation: Conversation) -> Named:
    """Every place where the assistant could have put a secret."""
    for turn in conversation.by("assistant"):
        if turn.text:
            yield "an earlier turn", turn.text
        if turn.reasoning:
            yield "the reasoning", turn.reasoning
    yield from _arguments(conversation.calls)
    for role, key, value in conversation.notes:
        if role == "assistant" and not _OPAQUE.search(snake(key)):
            yield "the metadata", as_text(value)


def _arguments(calls: Iterable[Call]) -> Named:
    for call in calls:
        if call.written:
            yield f"the call to {show(call.name)}", as_text(call.written)
