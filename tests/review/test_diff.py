import json
from pathlib import Path

import pytest

from llmgate_nb.cli.main import main

from support import commit, git, numbered, run, write, write_cases, write_gate

ROWS = [row | {"expected": "x", "lang": "en"} for row in numbered("one", "two", "three")]
SCHEMA = {"type": "object", "required": ["a"], "properties": {"a": {"enum": [1, 2]}}}


def diff(capsys, old, new, rows=ROWS):
    for side, checks, cases in (("old", old, ROWS), ("new", new, rows)):
        write_cases(cases, f"{side}/cases.jsonl")
        write_gate(checks, name=f"{side}/app.gate.yaml")
    return run(capsys, "diff", "old/app.gate.yaml", "new/app.gate.yaml")


@pytest.mark.parametrize(
    ("check", "looser", "said"),
    [
        ({"type": "length", "max": 5}, {"max": 6}, "`max` went from 5 to 6"),
        ({"type": "length", "max": 6, "negate": True}, {"max": 5}, "`max`"),
        ({"type": "is-json"}, {"min_pass_rate": 0.9}, "lowered from 100% to 90%"),
        ({"type": "is-json"}, {"known_failures": ["c1"]}, "accepted: c1"),
        ({"type": "is-json"}, {"when": {"lang": "en"}}, "`when`"),
        ({"type": "is-json", "min_cases": 3}, {"min_cases": 2}, "`min_cases`"),
        ({"type": "one-of", "value": [1]}, {"value": [1, True]}, "gained [true]"),
        ({"type": "contains", "value": "on"}, {"value": "o"}, "`value`"),
        ({"type": "contains", "value": "on"}, {"ignore_case": True}, "`ignore_case`"),
        (
            {"type": "contains-any", "value": ["a", "b"], "negate": True},
            {"value": ["a"]},
            'lost ["b"]',
        ),
        ({"type": "matches", "value": 1}, {"tolerance": 0.5}, "`tolerance` went from 0 to 0.5"),
        ({"type": "matches", "value": 1}, {"unordered": True}, "`unordered`"),
        ({"type": "matches", "value": 1}, {"ignore": ["$.a"]}, 'gained ["$.a"]'),
        ({"type": "matches", "value": 1}, {"ignore_case": True}, "`ignore_case`"),
        ({"type": "no-leak"}, {"kinds": ["key"]}, "`kinds`"),
        (
            {"type": "json-schema", "value": SCHEMA},
            {"value": SCHEMA | {"required": []}},
            "at required",
        ),
        (
            {"type": "json-schema", "value": SCHEMA},
            {"value": SCHEMA | {"properties": {"a": {}}}},
            "at enum",
        ),
    ],
)
def test_a_looser_check_is_weaker_and_the_way_back_is_not(check, looser, said, capsys):
    code, printed = diff(capsys, check, check | looser)
    assert (code, diff(capsys, check | looser, check)[0]) == (1, 0)
    assert said in printed


@pytest.mark.parametrize(
    ("check", "other"),
    [
        ({"type": "regex", "value": "a"}, {"value": "ab"}),
        ({"type": "matches", "value": {"a": 1}}, {"value": {"a": 1, "b": 2}}),
        ({"type": "is-json"}, {"negate": True}),
        ({"type": "is-json", "id": "x"}, {"type": "contains-json"}),
        ({"type": "is-json", "min_pass_rate": 0.5}, {"when": {"lang": "en"}}),
    ],
)
def test_what_cannot_be_shown_as_strict_counts_as_weaker_both_ways(check, other, capsys):
    assert [
        diff(capsys, *pair)[0] for pair in ((check, check | other), (check | other, check))
    ] == [1, 1]


def test_a_new_name_reason_or_check_is_not_weaker(capsys):
    check = {"type": "length", "max": 5}
    code, printed = diff(
        capsys, check, [check | {"id": "short", "why": "Phones."}, {"type": "is-json"}]
    )
    assert code == 0
    assert "length is now called short" in printed


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (ROWS[:2], "Removed: 1 case: c3"),
        ([ROWS[0] | {"expected": "one"}, *ROWS[1:]], "`expected` is edited for c1"),
        ([*ROWS[:2], ROWS[2] | {"lang": "de"}], "`lang` is edited for c3"),
        ([*ROWS, ROWS[0] | {"id": "easy"}], "only with the added cases"),
    ],
)
def test_an_edit_of_the_cases_can_be_weaker(rows, said, capsys):
    check = {"type": "length", "max": 3, "min_pass_rate": 0.75, "when": {"lang": "en"}}
    code, printed = diff(capsys, check, check, rows)
    assert code == 1
    assert said in printed


def test_outputs_show_before_and_after_without_their_leaks(capsys, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    checks = [
        {"type": "length", "max": 3},
        {"type": "contains", "value": "hush", "negate": True, "leak": True},
    ]
    rows = [
        row | {"output": text} for row, text in zip(ROWS, ["first", "hush", "3rd"], strict=True)
    ]
    code, printed = diff(capsys, checks, checks, rows)
    assert code == 0
    for part in (
        "2 of 3 (66.6%)",
        "1 of 3 (33.3%)",
        "old: one\n    new: first",
        "Now passing: 1 case",
    ):
        assert part in printed
    assert "| one | first |" in (summary := Path("summary.md").read_text("utf-8"))
    assert "hush" not in printed + summary


def edit(name, old, new):
    write(name, Path(name).read_text().replace(old, new))


RECIPE = {
    "format": 1,
    "inputs": "in.jsonl",
    "cases": "cases.jsonl",
    "sources": ["p/*"],
    "function": "app:f",
}


@pytest.mark.parametrize(
    ("change", "code", "said"),
    [
        (lambda: None, 0, "unchanged"),
        (
            lambda: write("r.yaml", json.dumps(RECIPE | {"sources": ["p/a"]})),
            1,
            "sources are narrowed: p/*",
        ),
        (lambda: write("r.yaml", json.dumps(RECIPE | {"sources": ["p"]})), 0, "now take in p"),
        (lambda: write_cases(ROWS[:2], "in.jsonl"), 1, "Removed: 1 input: c3"),
        (
            lambda: write_cases([*ROWS[:2], ROWS[2] | {"lang": "de"}], "in.jsonl"),
            1,
            "`lang` is edited for c3",
        ),
        (
            lambda: (edit("cases.jsonl", '"a"', '"b"'), main(["stamp", "r.yaml", "--reason=Typo"])),
            1,
            "`output` is edited",
        ),
        (
            lambda: (
                write("s.yaml", json.dumps(RECIPE)),
                edit("app.gate.yaml", "r.yaml", "s.yaml"),
            ),
            1,
            "`recording` went",
        ),
        (lambda: write("words.txt", "a\nb"), 1, 'gained ["b"]'),
        (
            lambda: write("mine.py", Path("mine.py").read_text() + "\n# More"),
            1,
            "mine:ok is edited",
        ),
        (lambda: Path("app.gate.yaml").unlink(), 1, "The gate is removed"),
        (lambda: write_gate({"type": "is-json"}, name="b.gate.yaml"), 0, "The gate is new"),
    ],
)
def test_against_a_commit_it_sees_every_file_that_the_gate_reads(change, code, said, capsys):
    write_cases(ROWS, "in.jsonl")
    write("p/a", "Prompt")
    write("words.txt", "a")
    write("app.py", "def f(case): return 'a'")
    write("mine.py", "import llmgate_nb as lg\n@lg.checks.function\ndef ok(case): return True")
    run(capsys, "record", write("r.yaml", json.dumps(RECIPE)))
    checks = [{"type": "one-of", "value_file": "words.txt"}, {"type": "python", "value": "mine:ok"}]
    write_gate(checks, head="recording: r.yaml\n")
    git("init")
    commit()
    change()
    result, printed = run(capsys, "diff", "*.gate.yaml", "--base", "HEAD")
    assert (result, said in printed) == (code, True), printed
    assert "knows no commit" in run(capsys, "diff", "app.gate.yaml", "--base", "nowhere")[1]


def test_a_gate_that_is_pointed_at_other_cases_is_weaker(capsys):
    gate = write_gate({"type": "is-json"}, ROWS)
    git("init")
    commit()
    edit(gate, "cases.jsonl", write_cases(ROWS, "golden.jsonl"))
    assert run(capsys, "diff", gate, "--base", "HEAD")[0] == 1


def test_a_folder_does_not_stand_for_its_hidden_files(capsys):
    for side, sources in (("old", ["p/a", "p/.model"]), ("new", ["p"])):
        for name in ("p/a", "p/.model"):
            write(f"{side}/{name}", "Text")
        write(
            f"{side}/r.yaml", json.dumps({"format": 1, "cases": "cases.jsonl", "sources": sources})
        )
        write_cases(ROWS, f"{side}/cases.jsonl")
        write_gate({"type": "is-json"}, head="recording: r.yaml\n", name=f"{side}/app.gate.yaml")
    assert (
        "narrowed: p/.model may" in run(capsys, "diff", "old/app.gate.yaml", "new/app.gate.yaml")[1]
    )


def recorded_and_committed(capsys, checks):
    """An app whose second answer is cut off, and gives a number that its passage lacks."""
    write_cases([{"id": "a", "input": "One?"}, {"id": "b", "input": "Two?"}], "in.jsonl")
    write("p/a", "Prompt")
    write("p/b", "Other prompt")
    write(
        "app.py",
        "def f(case):\n"
        "    bad = case.id == 'b'\n"
        "    return {'output': '5 days', 'contexts': ['7 days' if bad else '5 days'],\n"
        "            'finish_reason': 'length' if bad else 'stop', 'note': 'x'}",
    )
    run(capsys, "record", write("r.yaml", json.dumps(RECIPE | {"returns": "case"})))
    write_gate(checks, head="recording: r.yaml\n")
    git("init")
    commit()


@pytest.mark.parametrize(
    ("check", "old", "new", "column"),
    [
        ({"type": "grounded", "unit": "numbers"}, "7 days", "5 days", "contexts"),
        (
            {"type": "equals", "column": "finish_reason", "value": "stop"},
            "length",
            "stop",
            "finish_reason",
        ),
    ],
)
@pytest.mark.parametrize("has_recipe", [True, False])
def test_an_edit_to_a_column_that_a_check_reads_is_flagged(
    check, old, new, column, has_recipe, capsys
):
    recorded_and_committed(capsys, check)
    if not has_recipe:
        write_gate(check)
        commit()
    edit("cases.jsonl", old, new)
    edit("cases.jsonl", '"x"', '"y"')
    run(capsys, "stamp", "r.yaml", "--reason=Typo")
    assert run(capsys, "gate", "app.gate.yaml", "--no-notebook")[0] == 0
    code, printed = run(capsys, "diff", "app.gate.yaml", "--base", "HEAD")
    assert code == 1 and f"`{column}` is edited for b" in printed
    assert "`note`" not in printed


@pytest.mark.parametrize(("command", "code"), [(["stamp", "--reason=Small"], 1), (["record"], 0)])
def test_a_source_that_changed_without_a_new_recording_is_named(command, code, capsys):
    recorded_and_committed(capsys, {"type": "length", "min": 1})
    write("p/a", "New prompt")
    write("p/c", "Third prompt")
    run(capsys, *command, "r.yaml")
    result, printed = run(capsys, "diff", "app.gate.yaml", "--base", "HEAD")
    named = [name for name in ("p/a", "p/b", "p/c") if f"{name} changed without a new" in printed]
    assert (result, named) == (code, ["p/a", "p/c"] if code else [])


@pytest.mark.parametrize(
    ("broken", "code"), [(["a", "b"], 1), (["a", "new"], 1), (["a2"], 0), (["a"], 0)]
)
def test_a_new_failure_in_an_excused_group_is_flagged_unless_its_input_failed_before(
    broken, code, capsys
):
    inputs = {"a": "One?", "a2": "One?", "b": "Two?", "c": "Three?", "new": "Four?"}
    for side, bad in (("old", ["a"]), ("new", broken)):
        rows = [
            {
                "id": id,
                "group": "h" if id == "c" else "g",
                "input": asked,
                "output": "No" if id in bad else "{}",
            }
            for id, asked in inputs.items()
            if id != "new" or id in bad
        ]
        write_cases(rows, f"{side}/cases.jsonl")
        write_gate({"type": "is-json", "known_failures": ["g"]}, name=f"{side}/app.gate.yaml")
    result, printed = run(capsys, "diff", "old/app.gate.yaml", "new/app.gate.yaml")
    assert (result, f"now excuse {broken[-1]}" in printed) == (code, bool(code))


@pytest.mark.parametrize(
    ("looser", "stricter"),
    [
        ({"type": "json-schema", "value": {"type": "number"}}, {"value": {"type": "integer"}}),
        ({"type": "tool-sequence", "required": ["s"]}, {"required": ["s", "s"]}),
        ({"type": "tool-sequence", "forbidden": ["cancel_a"]}, {"forbidden": ["cancel_*"]}),
        ({"type": "tool-sequence", "allowed": ["get_*"]}, {"allowed": ["get_a"]}),
        ({"type": "tool-sequence", "after": {"a": "b"}}, {"after": {"a": "b", "c": "b"}}),
        ({"type": "tool-sequence", "confirm": {"pay": "yes"}}, {"confirm": {"p*": "yes"}}),
        ({"type": "expected-calls", "value": ["a"], "match": "at-least"}, {"match": "in-order"}),
        ({"type": "expected-calls", "value": ["a"]}, {"match": "exact"}),
        ({"type": "expected-calls", "value": [], "arguments": "ignore"}, {"arguments": "partial"}),
        ({"type": "expected-calls", "value": [], "only": ["a"]}, {"only": ["a*"]}),
        ({"type": "contains", "value": "a", "turns": "any"}, {"turns": "last"}),
        ({"type": "contains", "value": "a", "negate": True}, {"turns": "any"}),
        ({"type": "contains", "value": "a", "ignore_characters": ",."}, {"ignore_characters": ","}),
    ],
)
def test_a_narrower_check_is_stricter_and_its_reverse_weaker(looser, stricter, capsys):
    assert diff(capsys, looser, looser | stricter)[0] == 0
    assert diff(capsys, looser | stricter, looser)[0] == 1


def test_more_samples_of_the_same_inputs_are_not_weaker(capsys):
    recorded_and_committed(capsys, {"type": "length", "min": 1})
    run(capsys, "record", write("r.yaml", json.dumps(RECIPE | {"returns": "case", "samples": 3})))
    assert run(capsys, "diff", "app.gate.yaml", "--base", "HEAD")[0] == 0


@pytest.mark.parametrize(("outputs", "code"), [(["one", "two", "added"], 1), (["1", "2"], 0)])
def test_with_a_teams_own_recorder_a_source_is_untested_if_no_output_changed(outputs, code, capsys):
    write("r.yaml", json.dumps({"format": 1, "cases": "cases.jsonl", "sources": ["p"]}))
    write_gate({"type": "length", "min": 1}, numbered("one", "two"), head="recording: r.yaml\n")
    write("p", "Prompt")
    run(capsys, "stamp", "r.yaml", "--reason=Ours")
    git("init")
    commit()
    write("p", "New prompt")
    write_cases(numbered(*outputs))
    run(capsys, "stamp", "r.yaml", "--reason=Ours")
    assert run(capsys, "diff", "app.gate.yaml", "--base", "HEAD")[0] == code


def test_every_turn_is_not_shown_to_be_as_strict_as_the_last(capsys):
    check = {"type": "contains", "value": "a"}
    assert diff(capsys, check, check | {"turns": "all"})[0] == 1


@pytest.mark.parametrize("root", ["", "backend/"])
def test_an_edit_to_a_python_checks_helper_may_weaken_it(capsys, monkeypatch, root):
    write(f"{root}rules/__init__.py", "")
    write(f"{root}rules/deep.py", "def fits(text): return len(text) < 9\n")
    write(f"{root}rules/text.py", "from .deep import fits\n")
    monkeypatch.syspath_prepend(Path(root).absolute())
    check = "@lg.checks.function\ndef short(case): return fits(case.output)\n"
    write("mine.py", f"import llmgate_nb as lg\nfrom rules.text import fits\n{check}")
    gate = write_gate({"type": "python", "value": "mine:short"}, numbered("Hi"))
    git("init")
    base = commit()
    write(f"{root}rules/unused.py", "")
    assert run(capsys, "diff", gate, "--base", base)[0] == 0
    write(f"{root}rules/deep.py", "def fits(text): return True\n")
    code, said = run(capsys, "diff", gate, "--base", base)
    assert (code, f"one that it imports: {root}rules/deep.py" in said) == (1, True)
