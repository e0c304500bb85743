"""`suggest` on an agent's conversations, with one planted fault in every fourth."""

import pytest
from agents import asks, call, result, runs, says, user

import llmgate_nb as lg
from llmgate_nb.checks.base import check_keys


def suggested(output, **columns):
    """`output` takes the case's number, and whether it is to be good."""
    rows = [
        {"input": f"Task {n}", "output": output(n, n % 4 > 0), "label": "pass" if n % 4 else "fail"}
        | {name: cell(n) for name, cell in columns.items()}
        for n in range(80)
    ]
    picks = lg.Study("study", rows).suggest()
    assert (picks.caught.count, picks.falsely_failed.count) == (20, 0)
    [check] = picks
    return check_keys(check)


@pytest.mark.parametrize("column", ["expected_calls", "expected"])
def test_expected_calls_leave_out_look_ups_and_failed_calls(column):
    def output(n, good):
        retry = [asks(call("pay", n=-1)), result("Error: busy")] if n % 3 == 0 else []
        return retry + runs(*["look"] * (n % 5), call("pay", n=n if good else n + 1))

    keys = suggested(output, **{column: lambda n: [{"name": "pay", "arguments": {"n": n}}]})
    assert (keys["type"], keys["value_from"], keys["only"]) == ("expected-calls", column, ["pay"])


def test_a_tool_that_good_outputs_call_only_after_another():
    def output(n, good):
        if good:
            return runs("look", "pay") if n % 4 == 1 else runs()
        return runs("pay", "look")

    assert suggested(output)["after"] == {"pay": "look"}


def test_a_tool_that_good_outputs_call_only_when_the_user_agrees():
    keys = suggested(lambda n, good: [user("Yes." if good else "Hm."), *runs("pay")[1:]])
    assert list(keys["confirm"]) == ["pay"]


def test_a_fault_in_an_earlier_turn():
    def output(n, good):
        return [says(f"It is {n if good else 'x'},000."), user("Thanks."), says("Bye.")]

    keys = suggested(output, must_say=lambda n: [f"{n}000"])
    assert (keys["turns"], keys["ignore_characters"]) == ("any", ",")
