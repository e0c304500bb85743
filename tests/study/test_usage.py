"""Tokens, cost and latency."""

import sys

import pytest

import llmgate_nb as lg
from llmgate_nb.statistics.prices import Price, given_prices, prices_of
from llmgate_nb.statistics.usage import usage_figures, usage_in_columns

PRICES = {"small": Price(1, 4)}


def figures(*rows):
    return usage_figures([usage_in_columns(lg.Case(output="", extra=row)) for row in rows], PRICES)


def row(**changed):
    return {"model": "small", "input_tokens": 1000, "output_tokens": 500, "latency_ms": 9} | changed


def test_figures_are_for_one_output_whether_numbers_are_text_or_not():
    found = figures(row(), row(input_tokens="3000", output_tokens="1500.0"))
    assert found[:3] == pytest.approx((2000, 1000, 0.006))


def test_the_95th_percentile_is_a_time_that_was_measured():
    found = figures(*(row(latency_ms=ms) for ms in range(1, 101)))
    assert (found.median_ms, found.p95_ms) == (50.5, 95)


@pytest.mark.parametrize("cell", [None, "", "n/a", -1, "nan", True])
def test_a_figure_that_one_output_lacks_is_unknown(cell):
    found = figures(row(), row(output_tokens=cell, latency_ms=cell))
    assert found[:5] == (1000, None, None, None, None)


def test_one_unknown_price_leaves_the_cost_unknown():
    found = figures(row(), row(model="mine"))
    assert (found.cost, found.unpriced) == (None, ["mine"])


def test_a_given_price_beats_the_table_and_no_price_is_guessed():
    models = ["gpt-4o-mini-2024-07-18", "gpt-4o", "deepseek-r1:7b", "claude-sonnet-4-5, gpt-4o"]
    assert prices_of(models, {"gpt-4o": Price(0, 0)}) == {
        "gpt-4o": (0, 0),
        "gpt-4o-mini-2024-07-18": (0.15, 0.6),  # As OpenAI published it.
    }


def test_without_the_table_a_price_is_unknown(monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    assert prices_of(["gpt-4o"], {}) == {}


@pytest.mark.parametrize("pair", [3, (1,), (1, "2"), (-1, 2), (float("nan"), 1)])
def test_a_price_is_two_amounts(pair):
    with pytest.raises(lg.LlmgateError, match="a million tokens"):
        given_prices({"small": pair})
