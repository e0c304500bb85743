"""The model that plays the user towards an input's goal. Only a live run asks it."""

from collections.abc import Mapping
from functools import cached_property

from ..cases.conversation import chat_message, spoken
from ..common.errors import LlmgateError
from ..common.jsontext import Row
from ..endpoint.client import Client, EndpointUnusable
from .apps import Unusable
from .recipe import Recipe

_DONE = "[done]"
_PROMPT = f"""You are a person who is using a chat assistant. This is what you want:

{{goal}}

Write your next message to the assistant, and nothing else. Keep it short, as people do in a chat. \
Give a detail only when it is needed, and make up no fact that is not above. Never act as the assistant.
Once you have what you want, or it is clear that you will not get it, write only {_DONE}"""


class ModelAsUser:
    def __init__(self, recipe: Recipe, variables: Mapping[str, str]) -> None:
        self._recipe, self._variables = recipe, variables

    @cached_property
    def _client(self) -> Client:
        keys = self._recipe.keys
        assert keys.user
        return Client(
            keys.user, timeout=keys.timeout, retries=keys.retries, variables=self._variables
        )

    def next_turn(self, goal: str, history: list[Row]) -> str | None:
        """It sees what a user would, and so no tool call. None once it has no more to say."""
        assert self._recipe.keys.user
        so_far = f"The chat so far:\n\n{spoken(history)}" if history else "Start the chat."
        messages = [chat_message("system", _PROMPT.format(goal=goal)), chat_message("user", so_far)]
        try:
            reply = self._client.chat(messages, self._recipe.keys.user.options)
        except EndpointUnusable as error:
            raise Unusable(f"the recipe's `user`: {error}") from None
        if reply.cut_off or not (text := (reply.text or "").strip()):
            raise LlmgateError("the recipe's `user` gave no whole message")
        # Some models say goodbye first. The app still gets that, and may have to act on it.
        return text.replace(_DONE, "").strip() or None
