"""One small reader for each outside shape. The first reader that knows an object reads it."""

from ..builder import ShapeReader
from . import (
    anthropic,
    batch,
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
    batch.row,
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
    pydantic_ai.run_result,
    vercel.result,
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
