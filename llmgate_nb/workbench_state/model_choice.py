"""The model that the workbench asks for proposed tags and checks."""

from typing import Any

from msgspec.structs import asdict

from ..common.errors import LlmgateError
from ..common.model_settings import ChatModel, chat_model
from ..judges.chat import ChatJudge
from ..study.storage.folder import StudyFolder


class ModelChoice:
    """It starts with the settings of the study's first chat judge, if there is one."""

    def __init__(self, folder: StudyFolder) -> None:
        self._folder = folder
        self._typed: dict[str, Any] = {}

    @property
    def settings(self) -> dict[str, Any]:
        judges = [judge for judge in self._folder.judges().values() if isinstance(judge, ChatJudge)]
        if not judges:
            return self._typed
        # A limit that suits a verdict would cut a longer reply off.
        return asdict(chat_model(judges[0], max_tokens=None)) | self._typed

    def take(self, name: str, value: str | bool) -> None:
        self._typed[name] = value.strip() if isinstance(value, str) else value

    def model(self) -> ChatModel:
        given = {name: value for name, value in self.settings.items() if value != ""}
        if "model" not in given:
            raise LlmgateError("Fill in the model’s name, such as gpt-4.1-mini.")
        return chat_model(given.pop("model"), **given)
