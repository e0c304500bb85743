"""promptfoo's assertions on tool calls. The verdicts are those of promptfoo 0.126.0."""

import json

import pytest
from agents import call

import llmgate_nb as lg
from llmgate_nb.cli.main import main

from support import read_lines, write


def convert(kind, value, outputs, traces=None, **keys):
    """`traces` has a list of spans' attributes for each output."""
    tests = [{"assert": [{"type": kind, "value": value, **keys}]} for _ in outputs]
    rows = [
        {"testIdx": n, "traceId": f"t{n}", "response": {"output": output}}
        for n, output in enumerate(outputs)
    ]
    listed = [
        {
            "traceId": f"t{n}",
            "spans": [{"startTime": t, "attributes": a} for t, a in enumerate([{}, *spans])][::-1],
        }
        for n, spans in enumerate(traces or [])
    ]
    write("config.yaml", json.dumps({"tests": tests}))
    write("results.json", json.dumps({"results": {"results": rows}, "traces": listed}))
    return main(["from-promptfoo", "config.yaml", "--out", "out", "--results", "results.json"])


def failing():
    assert lg.run_gate("out/promptfoo.gate.yaml", failures="failures.jsonl").error is None
    return sorted({row["case"] for row in read_lines("failures.jsonl")})


def span(name, **arguments):
    return {"tool.name": name, "tool.arguments": json.dumps(arguments)}


@pytest.mark.parametrize(("prefix", "failed"), [("", ["1", "2"]), ("not-", ["0"])])
def test_tool_call_f1_compares_sets_of_names(prefix, failed):
    outputs = [json.dumps({"tool_calls": list(map(call, names))}) for names in ("bab", "a", "abc")]
    assert convert(f"{prefix}tool-call-f1", "a, b", outputs) == 0
    assert failing() == failed


@pytest.mark.parametrize(
    ("kind", "value", "good", "bad"),
    [
        ("trajectory:tool-used", ["a", "b*"], "ba", "a"),
        ("not-trajectory:tool-used", ["a", "b"], "c", "a"),
        ("trajectory:tool-used", {"name": "a", "min": 2}, "aba", "ab"),
        ("trajectory:tool-used", {"name": "a", "max": 1}, "ab", "b"),
        ("trajectory:tool-used", {"name": "a", "min": 0, "max": 1}, "b", "aa"),
        ("trajectory:tool-sequence", ["a", "b"], "bacb", "ba"),
        ("trajectory:tool-sequence", {"mode": "exact", "steps": ["a", {"name": "b"}]}, "ab", "abc"),
        ("trajectory:step-count", {"type": "tool", "max": 1}, "", "ab"),
    ],
)
def test_a_trajectory_assertion_reads_the_traces_calls(kind, value, good, bad):
    traces = [list(map(span, names)) for names in (good, bad)]
    assert convert(kind, value, ["Done."] * 2, traces) == 0
    assert failing() == ["1"]


def test_arguments_match_in_part_by_default():
    traces = [[span("a", n=2), span("a", n=1, m=1)], [span("a", n=2)]]
    value = {"name": "a", "args": {"n": 1}}
    assert convert("trajectory:tool-args-match", value, ["Done."] * 2, traces) == 0
    assert failing() == ["1"]


@pytest.mark.parametrize(
    ("kind", "value", "spans", "said"),
    [
        ("not-trajectory:tool-used", "a", None, "it reads a trace"),
        ("not-trajectory:tool-used", "a", [{"my.tool.id": "a"}], "whose calls we can read"),
        ("not-trajectory:tool-used", "WIPE", [span("wipe")], "letter case"),
        ("not-trajectory:tool-used", "a?", [], "wildcard `?`"),
        ("trajectory:tool-used", {"name": "a", "min": 1, "max": 2}, [], "both bounds"),
        ("trajectory:step-count", {"max": 2}, [], "`type: tool`"),
        ("trajectory:tool-args-match", {"name": "a", "args": {}, "ignore": "n"}, [], "`ignore`"),
        (
            "trajectory:tool-args-match",
            {"name": "a", "args": {}},
            [{"tool.name": "a", "tool.arguments": '{"n": "cut…'}],
            "only a part",
        ),
    ],
)
def test_what_would_change_its_meaning_is_left_behind(kind, value, spans, said, capsys):
    assert convert(kind, value, ["Done."], None if spans is None else [spans]) == 1
    assert said in "".join(capsys.readouterr())


def test_a_score_below_one_is_left_behind(capsys):
    assert convert("tool-call-f1", ["a"], ["Done."], threshold=0.5) == 1
    assert "no scores below 1" in "".join(capsys.readouterr())
