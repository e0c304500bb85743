"""A row of a batch job's output, from OpenAI or Anthropic."""

from ..builder import Builder
from ..fields import Fields
from .openai import error_text, failed


def row(fields: Fields, out: Builder) -> bool:
    if "status_code" in fields:
        _http_response(fields, out)
    elif "custom_id" not in fields or "role" in fields:
        return False
    elif failed(fields, out):
        pass
    elif "result" in fields:
        _anthropic_result(fields.inner("result"), out)
    elif "response" in fields:
        out.read(fields.take("response"), "response")
    else:
        out.fail("the batch row has no response")
    return True


def _http_response(fields: Fields, out: Builder) -> None:
    status, body = fields.take("status_code"), fields.take("body")
    if str(status) == "200":
        out.read(body, "body")
    else:
        out.fail(f"HTTP {status}: {error_text(body)}")
        out.keep(fields)


def _anthropic_result(result: Fields, out: Builder) -> None:
    if result.word("type") == "succeeded":
        out.read(result.take("message"), "message")
    elif not failed(result, out):
        out.fail(f"the batch request ended as {result.word('type')}")
    out.close(result)
