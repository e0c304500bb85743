"""What a number under `turns` means: the user's Nth message, from 1, and the answer to it."""

from typing import Any

from .media import as_chat_parts, listed_images
from .model import Attachment, Conversation, Turn
from .reading import read_if_possible
from .write import chat_messages


def turns_after(
    own: Conversation | None, history: Conversation | None, number: int
) -> range | None:
    """The positions in `own` from after the user's message up to the next. None if there is none.

    An output with no message of the user's, such as plain text, answers the last one of `history`.
    """
    turns = own.turns if own else []
    asked = [n for n, turn in enumerate(turns) if turn.is_from_user]
    if not asked:
        before = sum(turn.is_from_user for turn in history.turns) if history else 0
        return range(len(turns)) if number == max(before, 1) else None
    if number > len(asked):
        return None
    return range(asked[number - 1] + 1, [*asked, len(turns)][number])


def question_and_answer(input: Any, output: Any, number: int) -> tuple[Any, Any] | None:
    """As cells: the conversation as far as the user's message, and the answer. None if there is none."""
    own = read_if_possible(output)
    found = turns_after(own, read_if_possible(input), number)
    if found is None:
        return None
    if own is None or found.start == 0:
        return input, output
    answer = own.turns[found.start : found.stop]
    if not any(turn.role == "assistant" for turn in answer):
        return None
    return _with_media(own.turns[: found.start], listed_images(own)), _with_media(answer, [])


def _with_media(turns: list[Turn], listed: list[Any]) -> list[dict[str, Any]]:
    """`listed` belong to no known turn, and go with the first."""
    messages = []
    for turn in turns:
        messages += chat_messages([turn])
        attached = [part.source for part in turn.parts if isinstance(part, Attachment)]
        if parts := as_chat_parts([*listed, *attached]):
            messages.append({"role": turn.role, "content": parts})
        listed = []
    return messages
