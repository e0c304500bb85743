"""The assistant's texts other than its last answer, each with a name for a check's reason."""

import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile, takewhile

from ...common.jsontext import as_text, show
from .fields import snake
from .model import Call, Conversation, Role, Text, Turn

Named = Iterator[tuple[str, str]]

# A long id or signature may look like a key by chance, and no model chooses what is in it.
_OPAQUE = re.compile(
    r"(?:^|_)(?:id|at|type|timestamp|signature|fingerprint|usage|encrypted_content|usage_metadata)$"
)


def around_answer(conversation: Conversation, *, searching: bool) -> Named:
    """What belongs with the last turn. If that has no words, it is the last words that the user saw.

    A search for banned text also gets that turn's calls, and each separate piece of the reply.
    """
    turns = conversation.by("assistant")
    if not turns:
        return
    if searching:
        yield from _arguments(call for call in turns[-1].calls if call.kind != "built-in")
        for turn in _last_reply(conversation):
            yield from (("a part of the last reply", text) for text in _pieces(turn))
    if not turns[-1].text and (turns[-1].calls or turns[-1].reasoning):
        spoken = [turn.text for turn in turns if turn.text]
        yield from (("the last turn with text", text) for text in spoken[-1:])


def all_written(conversation: Conversation) -> Named:
    """Every place where the assistant could have put a secret."""
    for turn in conversation.by("assistant"):
        yield from (("a turn of the assistant's", text) for text in _pieces(turn))
        if turn.reasoning:
            yield "the reasoning", turn.reasoning
    yield from _arguments(conversation.calls)
    for role, key, value in conversation.notes:
        if role == "assistant" and not _OPAQUE.search(snake(key)):
            yield "the metadata", as_text(value)


def spoken_turns(conversation: Conversation, role: Role) -> Iterator[tuple[int, Conversation]]:
    """The position of each turn in which the role speaks, with the conversation up to there.

    A turn that only calls tools, or only thinks before another, is not speech. An empty reply is.
    """
    own = [n for n, turn in enumerate(conversation.turns) if turn.role == role]
    for n in own:
        turn, is_last = conversation.turns[n], n == own[-1]
        if turn.text or not (turn.calls or turn.results or (turn.reasoning and not is_last)):
            cut_off = conversation.cut_off and is_last
            yield n, Conversation(conversation.turns[: n + 1], cut_off=cut_off)


def searched_beside(conversation: Conversation) -> Named:
    """What a search for banned text in every turn reads, beside each turn's whole text."""
    for turn in conversation.by("assistant"):
        yield from (("a part of a turn", text) for text in _pieces(turn) if text != turn.text)
    yield from _arguments(call for call in conversation.calls if call.kind != "built-in")


def _last_reply(conversation: Conversation) -> Iterator[Turn]:
    """The assistant's last turns in a row, as a provider may send one reply as several messages."""
    backwards = dropwhile(lambda turn: turn.role != "assistant", reversed(conversation.turns))
    return takewhile(lambda turn: turn.role == "assistant", backwards)


def _pieces(turn: Turn) -> list[str]:
    """Its text, and each part of that: joining two parts can hide where a word starts."""
    texts = [turn.text, *(part.text for part in turn.parts if isinstance(part, Text))]
    return [text for text in dict.fromkeys(texts) if text]


def _arguments(calls: Iterable[Call]) -> Named:
    for call in calls:
        if call.written:
            yield f"the call to {show(call.name)}", as_text(call.written)
