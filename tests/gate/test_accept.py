from pathlib import Path

import pytest

from support import numbered, run, write, write_cases, write_gate

HEAD = "# Ours\nformat: 1\ncases: cases.jsonl\nchecks:\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "  - type: is-json  # Parsed\n    why: |\n      Text\n",
            "  - type: is-json  # Parsed\n    known_failures: [c2, c3]\n    why: |\n      Text\n",
        ),
        ("- {type: is-json}  # é", "- {type: is-json, known_failures: [c2, c3]}  # é"),
        (
            "- type: is-json\n  known_failures: [c1, c3] # Old\n",
            "- type: is-json\n  known_failures: [c3, c2] # Old\n",
        ),
        (
            "- type: is-json\n  known_failures:\n    - c1 # Gone\n    - c2 # Stays\n    - c9\n  id: x\n",
            "- type: is-json\n  known_failures:\n    # Gone\n    - c2 # Stays\n    - c3\n  id: x\n",
        ),
        (
            "- type: is-json\n  known_failures: [\n    c2, # Stays\n    c1, # Gone\n  ]\n",
            "- type: is-json\n  known_failures: [\n    c2, c3, # Stays\n    # Gone\n  ]\n",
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
    gate = write("app.gate.yaml", mark + (HEAD + before).replace("\n", end))
    assert run(capsys, "accept", gate)[0] == 0
    assert Path(gate).read_bytes().decode() == mark + (HEAD + after).replace("\n", end)


@pytest.mark.parametrize(
    ("check", "rows", "code", "said"),
    [
        ({"type": "is-json"}, numbered("No", "No"), 1, "fails every case"),
        ({"type": "is-json"}, numbered("{}", None), 1, "crashed"),
        ({"type": "is-json"}, [{"output": "{}"}, {"output": "No"}], 1, "no `id`"),
        ({"type": "is-json", "min_pass_rate": 0.9}, numbered("{}", "No"), 1, "still red"),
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
    gate = write_gate({"type": "is-json", "known_failures": ["c2"]}, numbered("{}", None))
    run(capsys, "accept", gate)
    assert '["c2"]' in Path(gate).read_text()


def test_samples_are_accepted_by_their_group_unless_no_group_would_be_left(capsys):
    def samples(*outputs):
        names = ("a#1", "a#2", "b#1", "b#2")
        return [
            {"id": n, "group": f"g{n[0]}", "output": o} for n, o in zip(names, outputs, strict=True)
        ]

    gate = write_gate({"type": "is-json"}, samples("No", "1", "1", "No"))
    assert "would then check nothing" in run(capsys, "accept", gate)[1]
    write_cases(samples("No", "1", "1", "1"))
    assert "accepted ga" in run(capsys, "accept", gate)[1]
