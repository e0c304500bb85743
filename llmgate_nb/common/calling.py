"""Calling the user's functions, sync or async, from any thread."""

import asyncio
import inspect
import os
import re
from collections.abc import Awaitable
from typing import Any
from urllib.parse import quote, quote_plus

from . import event_loop
from .jsontext import clip


def finished(result: Any, seconds: float | None = None) -> Any:
    """What a call returned, awaited if it must be."""
    if not inspect.isawaitable(result):
        return result
    value, timeout = event_loop.run(_awaited(result, seconds))
    if timeout:
        raise timeout
    return value


def storable(problem: str) -> str:
    return clip(without_keys(problem).encode(errors="replace").decode(), 400)


def without_keys(text: str) -> str:
    """An HTTP library's error may quote the key that it sent."""
    for name, value in os.environ.items():
        if len(value) >= 8 and re.search("KEY|TOKEN|SECRET|PASSWORD|WEBHOOK", name.upper()):
            for spelling in spellings(value):
                text = text.replace(spelling, f"[{name}]")
    return text


def spellings(secret: str) -> tuple[str, ...]:
    """As it is, and as it stands in an address."""
    data = secret.encode(errors="replace")
    return secret, quote(data, safe=""), quote(data), quote_plus(data)


async def _awaited(
    result: Awaitable[Any], seconds: float | None
) -> tuple[Any, TimeoutError | None]:
    try:
        async with asyncio.timeout(seconds):
            return await result, None
    except TimeoutError as error:  # Raised across threads, it would lose where the function waited.
        return None, error
    except SystemExit as error:  # It would stop the loop.
        raise RuntimeError(f"the function called sys.exit({error})") from None
