from pathlib import Path

import pytest

import llmgate_nb as lg

from support import gate, numbered, run, write, write_cases, write_gate

HEAD = "# Ours\nformat: 1\ncases: cases.jsonl\nchecks:\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "  - type: is-json  # Parsed\n    why: |\n      Text\n",
            "  - type: is-json  # Parsed\n    known_failures: [{case: c2}, {case: c3}]\n    why: |\n      Text\n",
        ),
        (
            "- {type: is-json}  # é",
            "- {type: is-json, known_failures: [{case: c2}, {case: c3}]}  # é",
        ),
        (
            "- type: is-json\n  known_failures: [c1, c3] # Old\n",
            "- type: is-json\n  known_failures: [c3, {case: c2}] # Old\n",
        ),
        (
            "- type: is-json\n  known_failures:\n    - c1 # Gone\n    - c2 # Stays\n    - c9\n  id: x\n",
            "- type: is-json\n  known_failures:\n    # Gone\n    - c2 # Stays\n    - {case: c3}\n  id: x\n",
        ),
        (
            "- type: is-json\n  known_failures: [\n    c2, # Stays\n    c1, # Gone\n  ]\n",
            "- type: is-json\n  known_failures: [\n    c2, {case: c3}, # Stays\n    # Gone\n  ]\n",
        ),
        (
            "- type: is-json\n  known_failures:\n    - case: c1\n    - case: c2 # Stays\n  id: x\n",
            "- type: is-json\n  known_failures:\n    - case: c2 # Stays\n    - {case: c3}\n  id: x\n",
        ),
        (
            "- type: length\n  max: 9\n  known_failures: # None\n  - c1\n",
            "- type: length\n  max: 9\n  known_failures: [] # None\n",
        ),
    ],
)
@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_only_the_known_failures_change(before, after, mark, end, capsys):
    write_cases(numbered("{}", "No", "No"))
    path = write("app.gate.yaml", mark + (HEAD + before).replace("\n", end))
    assert run(capsys, "accept", path)[0] == 0
    assert Path(path).read_bytes().decode() == mark + (HEAD + after).replace("\n", end)


@pytest.mark.parametrize(
    ("check", "rows", "code", "said"),
    [
        ({"type": "is-json"}, numbered("No", "No"), 1, "fails every case"),
        ({"type": "is-json"}, numbered("{}", None), 1, "crashed"),
        ({"type": "is-json"}, [{"output": "{}"}, {"output": "No"}], 1, "no `id`"),
        ({"type": "is-json", "min_pass_rate": 0.9}, numbered("{}", "No"), 1, "not green yet"),
        ({"type": "no-leak"}, numbered("Hi", "a@example.com"), 1, "--check"),
        ({"type": "equals", "value_from": "x"}, numbered("Hi"), 2, "nothing was accepted"),
    ],
)
def test_what_nothing_excuses_is_not_accepted(check, rows, code, said, capsys):
    before = Path(write_gate(check, rows)).read_text()
    result, printed = run(capsys, "accept", "app.gate.yaml")
    assert (result, Path("app.gate.yaml").read_text()) == (code, before)
    assert said in printed


def test_a_list_that_two_checks_share_is_left_alone(capsys):
    checks = (
        "- {type: is-json, known_failures: &k [c1]}\n- {type: length, max: 1, known_failures: *k}"
    )
    before = Path(write_gate(checks, numbered("{}", "N", "1"))).read_text()
    assert "anchor" in run(capsys, "accept", "app.gate.yaml")[1]
    assert Path("app.gate.yaml").read_text() == before


def test_a_crash_mends_nothing(capsys):
    path = write_gate({"type": "is-json", "known_failures": ["c2"]}, numbered("{}", None))
    run(capsys, "accept", path)
    assert '["c2"]' in Path(path).read_text()


def samples(*outputs):
    """Two samples each of the inputs a and b, which are in one group."""
    names = ("a#1", "a#2", "b#1", "b#2")
    return [
        {"id": name, "sample_of": name[0], "group": "billing", "output": output}
        for name, output in zip(names, outputs, strict=True)
    ]


def test_a_sample_is_accepted_as_its_input_unless_no_input_would_be_left(capsys):
    path = write_gate({"type": "is-json"}, samples("No", "1", "1", "No"))
    assert "would then check nothing" in run(capsys, "accept", path)[1]
    write_cases(samples("No", "1", "1", "1"))
    assert "accepted input a" in run(capsys, "accept", path)[1]
    write_cases(samples("1", "No", "1", "1"))
    assert lg.run_gate(path).status == "pass"
    write_cases(samples("1", "No", "No", "1"))
    assert lg.run_gate(path).status == "fail"


@pytest.mark.parametrize(
    "names",
    [
        [("a", "a"), ("b", "a"), ("c", "c")],
        [("issue#1", "issue"), ("issue#2", "issue"), ("other", "other")],
        [(2, 1), (1, 1), (3, 2), (4, 2), (5, 3), (6, 3)],
    ],
)
@pytest.mark.parametrize("way", ["accept", "export"])
def test_a_known_case_excuses_no_other(names, way, capsys):
    def rows(*broken):
        return [
            {"id": id, "group": group, "output": "No" if n in broken else "{}"}
            for n, (id, group) in enumerate(names)
        ]

    path = write_gate({"type": "is-json"}, rows(0))
    if way == "accept":
        run(capsys, "accept", path)
    else:
        lg.Study("study", "cases.jsonl").export(path, [lg.checks.IsJson()], on_failures="known")
    assert lg.run_gate(path).status == "pass"
    for other in range(1, len(names)):
        write_cases(rows(0, other))
        assert lg.run_gate(path).status == "fail"


def test_a_bare_name_still_excuses_a_whole_group():
    rows = [
        {"id": "a", "group": "g", "output": "No"},
        {"id": "b", "group": "g", "output": "No"},
        {"id": "c", "output": "{}"},
    ]
    assert gate({"type": "is-json", "known_failures": ["g"]}, rows).status == "pass"


@pytest.mark.parametrize("entry", [{"group": "g"}, {}, {"case": "a", "input": "a"}, {"case": ""}])
def test_an_entry_names_one_case_or_one_input(entry):
    verdict = gate({"type": "is-json", "known_failures": [entry]}, numbered("{}"))
    assert verdict.status == "error" and "known_failures" in verdict.error
