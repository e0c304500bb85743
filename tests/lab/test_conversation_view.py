"""A conversation in the workbench, with the call or the turn that a check objected to."""

import re
from html import unescape

import pytest
from agents import call, runs, says, user

import llmgate_nb as lg
from llmgate_nb.checks import ExpectedCalls, NoPlaceholder, ToolSequence
from llmgate_nb.lab.tab import Event

from support import write_cases

PAYS_ADA = ExpectedCalls(id="pays", value=[{"name": "pay", "arguments": {"to": "Ada", "n": 1}}])


def page(check, output, **columns):
    study = lg.Study("study", write_cases([{"id": "a", "output": output, **columns}]))
    screen = lg.workbench(study, checks=[check], view="cases")._screen
    screen.jobs.patience = None
    return screen.answer(Event("look", "", None, {}))


def marked_calls(html):
    """Each one's name and note."""
    found = (
        r'<details class="call offending" open><summary>calls <code>(.*?)</code> <span.*?>(.*?)<'
    )
    return [tuple(map(unescape, pair)) for pair in re.findall(found, html)]


def test_only_the_wrong_argument_of_the_wrong_call_is_marked():
    output = runs(call("pay", to="Bo", n=1), call("mail", to="Bo"))
    html = page(PAYS_ADA, output)
    assert marked_calls(html) == [
        ("pay", "✕ pays: wrong arguments"),
        ("mail", "✕ pays: not expected"),
    ]
    assert re.findall('<mark title="pays">(.*?)</mark>', html) == ["Bo"]
    assert "result of <code>mail</code>" in html


@pytest.mark.parametrize(
    ("output", "columns"),
    [
        (runs("look", "wipe"), {}),
        (runs("look", "wipe"), {"tool_calls": ["look", "wipe"]}),
        (runs("look"), {"tool_calls": ["wipe"]}),
        ("Done.", {"tool_calls": ["look", "wipe"]}),
        ([call("look"), call("wipe")], {}),
        ([says("x" * 60_000), *runs("look", "wipe")], {}),
    ],
)
def test_the_call_is_marked_wherever_the_case_keeps_it(output, columns):
    html = page(ToolSequence(id="safe", forbidden=["w*"]), output, **columns)
    assert marked_calls(html) == [("wipe", "✕ safe: forbidden")]


def test_a_turn_is_marked_under_the_number_that_the_reason_gives():
    talk = [*[user("Hi"), says("Hello.")] * 3, user("Name?"), says("TODO"), user("?"), says("Al.")]
    html = page(NoPlaceholder(turns="all"), talk)
    assert "turn 8 of output" in html
    assert re.findall(r'class="turn offending"><b><span>(\d+)', html) == ["8"]
    assert '<mark title="no-placeholder">TODO</mark>' in html
    assert "6 earlier turns" in html


def test_names_arguments_and_results_stay_text():
    tag = "<img src=x>"
    output = [*runs(call("a&b", **{tag: tag})), {"role": "tool", "content": tag}]
    html = page(ToolSequence(id=tag, after={"a*": tag}), output)
    assert "<img" not in html
    assert marked_calls(html) == [("a&b", f"✕ {tag}: needs {tag} first")]
