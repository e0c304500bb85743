"""A row that is no input costs no call, and no input is left out in silence."""

import pytest

from support import read_lines, run, write

TABLE = "id,input,budget\na,Where is it?,5\nb,Total,12\n"
NUMBERED = "id,input\n1,Mean\n2,Where is it?\n"


@pytest.fixture
def record(endpoint, capsys, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-the-tests")
    write("prompt.txt", "Be brief.")
    keys = "{format: 1, inputs: in.csv, cases: out.jsonl, prompt: prompt.txt, model: m}"
    recipe = write("app.record.yaml", keys)

    def record(table):
        write("in.csv", table)
        return (*run(capsys, "record", recipe), len(endpoint.requests))

    return record


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        (f"{TABLE}Total,,17\n", 'in.csv:4: "Total, 17" looks like a row of totals'),
        (f"{TABLE},Average,8.5\n", "in.csv:4: "),
        (TABLE.replace("\nb", "\nSubtotal,,5\nb"), "in.csv:3: "),
        (f"{TABLE}TOTAL (all),,17\n", "in.csv:4: "),
        ("input\nWhere is it?\nTotal: 1\n", "in.csv:3: "),
        (TABLE.replace("\na", "\n,,zł\na"), 'in.csv:2: "zł" looks like a row of units'),
        (TABLE.replace("\na", "\n-,(text),USD\na"), "in.csv:2: "),
        (f"{TABLE}```\n", 'in.csv:4: "```" looks like a Markdown fence'),
        (f"```csv\n{TABLE}```\nc,And this?,1\n", "in.csv:6: this follows the table's Markdown"),
    ],
)
def test_it_is_named_before_any_call(record, table, problem):
    code, said, calls = record(table)
    assert (code, calls) == (2, 0)
    assert problem in said


@pytest.mark.parametrize(
    ("table", "inputs"),
    [
        (TABLE, ["Where is it?", "Total"]),
        (NUMBERED, ["Mean", "Where is it?"]),
        ("id,input\n1,house\n2,total\n", ["house", "total"]),
        ("input\nhello\n12\n", ["hello", "12"]),
        ("input\nHi\nThanks\n", ["Hi", "Thanks"]),
        ("id,input\nq1,(silence)\nq2,-\n", ["(silence)", "-"]),
        (f"Here you are:\n\n```csv\n{NUMBERED}```\n\n", ["Mean", "Where is it?"]),
        ('```\ninput\n"Fix:\n```\nx\n```"\nHi\n```\n', ["Fix:\n```\nx\n```", "Hi"]),
    ],
)
def test_every_input_is_asked_and_nothing_else(record, table, inputs):
    code, said, calls = record(table)
    assert (code, calls) == (0, 2), said
    assert [row["input"] for row in read_lines("out.jsonl")] == inputs
