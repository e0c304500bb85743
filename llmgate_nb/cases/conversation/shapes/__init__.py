"""One small reader for each outside shape. The first reader that knows an object reads it."""

from ..builder import ShapeReader
from . import (
    anthropic,
    bedrock,
    chat,
    gemini,
    langchain,
    llamaindex,
    ollama,
    openai,
    opentelemetry,
    pydantic_ai,
    responses,
    sharegpt,
    vercel,
)

MESSAGE_READERS: tuple[ShapeReader, ...] = (
    # These have an `output` of the app's own, which the readers below would take for messages.
    pydantic_ai.run_result,
    gemini.adk_event,
    gemini.adk_session,
    openai.batch_row,
    openai.completion,
    responses.response,
    responses.item,
    anthropic.message,
    gemini.response,
    openai.error_body,
    bedrock.batch_row,
    bedrock.response,
    ollama.response,
    langchain.message,
    llamaindex.response,
    llamaindex.engine_response,
    pydantic_ai.message,
    vercel.result,
    vercel.step,
    sharegpt.message,
    chat.message,
    chat.wrapper,
)
PART_READERS: tuple[ShapeReader, ...] = (
    pydantic_ai.part,
    llamaindex.part,
    opentelemetry.part,
    vercel.part,
    anthropic.part,
    responses.part,
    langchain.part,
    chat.part,
    bedrock.part,
    gemini.part,
)
