"""What models cost. A price that nobody gave and no table holds stays unknown."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from ..common.errors import LlmgateError

# As users give them: dollars for a million tokens in and out, by the model's name.
Prices = Mapping[str, Sequence[float]]
_DATE = re.compile(r"-(?:\d{4}-\d\d-\d\d|\d{8}|\d{4})\Z")
_SHORT_CALL = 1000  # Tokens. Some models charge more for very long calls.


class Price(NamedTuple):
    """Dollars for a million tokens."""

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


def given_prices(prices: Prices) -> dict[str, Price]:
    def is_amount(value: object) -> bool:
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return is_number and 0 <= value < math.inf  # type: ignore[operator]

    for model, pair in prices.items():
        if not (isinstance(pair, tuple | list) and len(pair) == 2 and all(map(is_amount, pair))):
            raise LlmgateError(
                f"prices are for a million tokens in and out, such as {{{model!r}: (0.4, 1.6)}}"
            )
    return {model: Price(*pair) for model, pair in prices.items()}


def given_price(model: str, prices: Mapping[str, Price]) -> Price | None:
    """A provider answers a request for `gpt-4o` with `gpt-4o-2024-08-06`, so the date may be left off."""
    return prices.get(model) or prices.get(_DATE.sub("", model))


def prices_of(models: Iterable[str], known: Mapping[str, Price]) -> dict[str, Price]:
    """Those in `known`, and for other models the list price, where there is one."""
    found = {model: given_price(model, known) or list_price(model) for model in sorted(set(models))}
    return {model: price for model, price in found.items() if price}


def list_price(model: str) -> Price | None:
    """From the table of genai-prices, which comes with the [lab] extra and needs no network."""
    try:
        from genai_prices import Usage, calc_price
    except ModuleNotFoundError:
        return None
    # The table would match the start of a list of models, or of a local `deepseek-r1:7b`.
    if "," in model or ":" in model:
        return None
    # A few models are cheaper at night, which must not make the figure depend on the hour.
    noon = datetime.now(UTC).replace(hour=12)
    usage = Usage(input_tokens=_SHORT_CALL, output_tokens=_SHORT_CALL)
    try:
        found = calc_price(usage, model, genai_request_timestamp=noon)
    except LookupError:
        return None
    calls = 1_000_000 // _SHORT_CALL
    return Price(float(found.input_price * calls), float(found.output_price * calls))
