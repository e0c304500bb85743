"""Calling the user's functions, sync or async, from any thread."""

import asyncio
import inspect
from collections.abc import Awaitable
from typing import Any

from . import event_loop


def finished(result: Any, seconds: float | None = None) -> Any:
    """What a call returned, awaited if it must be."""
    if not inspect.isawaitable(result):
        return result
    value, timeout = event_loop.run(_awaited(result, seconds))
    if timeout:
        raise timeout
    return value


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
