"""What the judges that ask a chat model share."""

import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Annotated, Any, ClassVar
from urllib.parse import urlsplit

from msgspec import Meta
from msgspec.structs import replace

from ..cases.case import Case
from ..cases.conversation import transcript
from ..common.errors import FieldError, some
from ..common.jsontext import as_text, show, strings
from ..common.spec import Word
from ..endpoint.client import Blocked, CallFailed, Client, Rejected, Reply
from .base import Asker, Judgement, NamedJudge, Rejection
from .replies import BadReply, answer_in


class ChatJudge(NamedJudge, frozen=True, kw_only=True):
    model: Word
    base_url: Word | None = None
    api_key_env: Word = "OPENAI_API_KEY"
    temperature: Annotated[float, Meta(ge=0, le=100)] | None = None
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    seed: int | None = None
    structured: bool = False
    options: dict[str, Any] = {}
    timeout: Annotated[float, Meta(gt=0)] = 60
    retries: Annotated[int, Meta(ge=0)] = 3

    _concurrency: ClassVar[int] = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        # These fields are written to the study and to the advisory file.
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.api_key_env):
            raise FieldError(
                "api_key_env", "is the NAME of an environment variable, not the key itself"
            )
        if self.base_url:
            address = urlsplit(self.base_url)
            if address.scheme not in ("http", "https") or "@" in address.netloc or address.query:
                raise FieldError(
                    "base_url", "must be an http or https address with no password or query"
                )
        if reserved := {"model", "messages", "stream", "n"} & set(self.options):
            raise FieldError("options", f"may not hold `{min(reserved)}`")
        if any(
            re.search(r"(?i)api.?key|authorization|headers", text) for text in strings(self.options)
        ):
            raise FieldError("options", "is the request's body, and may hold no key or header")

    @abstractmethod
    def _prompt(self, case: Case, variant: str) -> tuple[str, list[str]]:
        """The system message, and the parts of the user's.

        Stored judgements answer this prompt: a change to its wording needs a new key.
        """

    @abstractmethod
    def _reply_keys(self, case: Case) -> dict[str, Any]:
        """The JSON Schema of each key of the reply, in the order in which it is to be written."""

    @abstractmethod
    def _read(self, answer: dict[str, Any], reply: Reply, case: Case, variant: str) -> Judgement:
        """Raises BadReply."""

    @contextmanager
    def _open(self, may_retry: Callable[[], bool]) -> Iterator[Asker]:
        client = Client(
            model=self.model,
            base_url=self.base_url,
            api_key_env=self.api_key_env,
            timeout=self.timeout,
            retries=self.retries,
            may_retry=may_retry,
        )
        with closing(client):
            yield lambda case, repeat, variant: self._ask(client, case, repeat, variant)

    def _ask(self, client: Client, case: Case, repeat: int, variant: str) -> Judgement:
        system, parts = self._prompt(case, variant)
        prompt = [
            {"role": "system", "content": system},
            {"role": "user", "content": "\n".join(parts)},
        ]
        try:
            reply = client.chat(prompt, self._options(case, repeat))
        except Blocked as error:
            return Judgement(status="refused", reason=str(error), prompt=prompt)
        except Rejected as error:
            return Rejection(reason=str(error), prompt=prompt)
        except CallFailed as error:
            return Judgement(status="error", reason=str(error), prompt=prompt)
        return replace(
            self._judgement(reply, case, variant),
            prompt=prompt,
            reply=reply.text,
            model=reply.model,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
        )

    def _options(self, case: Case, repeat: int) -> dict[str, Any]:
        # One seed for every repeat would make them copies, and hide each flip.
        seed = None if self.seed is None else self.seed + repeat
        options: dict[str, Any] = {
            "temperature": self.temperature,
            "max_tokens": self.max_tokens,
            "seed": seed,
        }
        if self.structured:
            keys = object_schema(self._reply_keys(case))
            schema = {"name": "judgement", "strict": True, "schema": keys}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        return {key: value for key, value in options.items() if value is not None} | self.options

    def _judgement(self, reply: Reply, case: Case, variant: str) -> Judgement:
        if reply.refusal is not None:
            return Judgement(
                status="refused", reason=reply.refusal or "stopped by a content filter"
            )
        if reply.cut_off:
            return Judgement(status="cut-off", reason="the reply was cut off; raise max_tokens")
        try:
            return self._read(answer_in(reply.text, transcript(case.output)), reply, case, variant)
        except BadReply as error:
            return Judgement(status="unreadable", reason=str(error))


def object_schema(keys: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": keys,
        "required": list(keys),
        "additionalProperties": False,
    }


def visible(key: str, columns: Iterable[str]) -> None:
    if {"label", "id", "output"} & {column.casefold() for column in columns}:
        raise FieldError(key, "may not name `id`, `label` or `output`")


def shown_columns(case: Case, columns: Iterable[str]) -> list[str]:
    parts = []
    for column in columns:
        if column.casefold() == "contexts":
            parts += [fenced(f"Passage {n}", text) for n, text in enumerate(case.contexts, 1)]
        elif case.get(column) is not None:
            parts.append(fenced(column.capitalize(), case.get(column)))
    return parts


def chosen(answer: dict[str, Any], key: str, choices: Collection[str]) -> str:
    """The answer under `key`, in lower case, if it is one of those offered."""
    choice = as_text(answer.get(key)).strip().lower().removesuffix(".0")
    if choice not in choices:
        raise BadReply(f"`{key}` is {show(answer.get(key))}, not one of {some(choices, 11)}")
    return choice


def fenced(title: str, cell: Any) -> str:
    """A case's text inside a fence longer than any that it holds, so that it cannot break out."""
    text = transcript(cell)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{title}:\n{fence}\n{text}\n{fence}"
