import json
from pathlib import Path

import jsonschema_rs
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import llmgate_nb as lg
from llmgate_nb.gate.file import Header, gate_text, json_schema, read_gate

from support import ROOT, gate, numbered, write, write_cases, write_gate

ROWS = numbered("a", "b")


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("type: contians\n  value: a", ":4: unknown type `contians`; did you mean `contains`?"),
        ("type: llm-rubric", ":4: unknown type `llm-rubric`"),
        ("value: a", ":4: a check needs a `type`"),
        (
            "type: contains\n  value: a\n  negated: true",
            ":6: unknown key `negated` for type `contains`; did you mean `negate`?",
        ),
        ("type: contains\n  value: a\n  max: 3", ":6: unknown key `max`"),
        ("type: contains\n  value: a\n  weight: 0", ":6: unknown key `weight`"),
        ("type: contains\n  value: a\n  value: b", ":6: `value` is repeated; it is also on line 5"),
        ("type: contains\n  value: a\nnegate: true", ":6: unknown key `negate` for a gate"),
        ("type: contains", ":4: `value` is missing"),
        ('type: regex\n  value: "\\bword\\b"', "holds a backspace"),
        ("type: contains\n  negate: true\n  value: >\n    word\n  id: x", "ends with a line break"),
        ("type: contains\n  negate: true\n  value_file: cases.jsonl", "use contains-any"),
        ("type: contains\n  value: ''", ":5: `value` is empty"),
        ("type: contains\n  value: #tag", ":5: `value` is empty"),
        ("type: contains\n  value: [a]", ":5: `value` must be text"),
        ("type: contains\n  value: a\n  value_from: b", "two sources"),
        ("type: contains\n  value_file: gone.txt", ":5: `value_file` gone.txt: No such file"),
        ("type: contains-any\n  value: []", ":5: `value` is empty"),
        ("type: contains-all\n  value: [a, '']", ":5: `value` has an empty item"),
        ("type: one-of\n  value: a, b", ":5: `value` must be a list"),
        ("type: regex\n  value: '('", ":5: `value` is not a valid regular expression"),
        ("type: is-json\n  negate: no", ":5: `negate` must be true or false"),
        ("type: is-json\n  path: category", ":5: `path` is not a JSONPath"),
        ("type: is-json\n  min_pass_rate: 0", ":5: `min_pass_rate` is not valid"),
        ("type: is-json\n  min_pass_rate: 92", ":5: `min_pass_rate` is not valid"),
        ("type: is-json\n  min_pass_rate: 0,9", ":5: `min_pass_rate` must be a number"),
        ("type: is-json\n  min_pass_rate: 0.5000000000000000000001", "more digits"),
        ("type: is-json\n  min_pass_rate: 0.5\n  known_failures: [c1]", "keep one of them"),
        ("type: is-json\n  min_pass_rate: 0.5\n  leak: true", "a leak gets no floor"),
        ("type: is-json\n  min_cases: 0", ":5: `min_cases` is not valid"),
        ("type: is-json\n  when: {}", ":5: `when` is empty"),
        ("type: is-json\n  when: {Label: pass}", "which a gate never reads"),
        ("type: equals\n  value_from: label", "which a gate never reads"),
        ("type: is-json\n- type: is-json", ":5: `id` is-json is repeated"),
        ("type: length", "without one every case passes"),
        ("type: word-count\n  min: 0", "without one every case passes"),
        ("type: number\n  min: 2\n  max: 1", "above `max`"),
        ("type: levenshtein\n  value: a", "`max` is missing"),
        ("type: json-schema\n  value: {type: objct}", "not a valid JSON Schema at /type"),
        ("type: json-schema\n  value: {required: [a]}", "has `required` but no `type`"),
        (
            "type: json-schema\n  value: {items: {properties: {a: {enums: [1]}}}}",
            "`enums` at /items/properties/a; did you mean `enum`?",
        ),
        ("type: json-schema\n  value: {format: emial}", "Unknown format"),
        (
            "type: json-schema\n  value: {$schema: 'http://json-schema.org/draft-07/schema#', prefixItems: [false]}",
            "unknown keyword `prefixItems`",
        ),
        (
            "type: contains\n  value: a\n  examples: {fail: [ab]}",
            ':6: `examples` of `contains`: "ab" must fail, but passes',
        ),
        ("type: contains\n  value: a\n  examples: {pass: [b]}", "must pass, but output lacks"),
        ("type: contains\n  value: a\n  examples: {fail: [null]}", "cannot be tried"),
        ("type: contains\n  value: a\n  examples: {fails: [b]}", "did you mean `fail`?"),
        ("type: contains\n  value: !!python/name:os.system a", "is not read"),
        ("type: contains\n  value: 'a", "not valid YAML"),
        ("type: is-json\n---\nformat: 1", "a second YAML document"),
        ("type: equals\n  value: " + "[" * 300 + "]" * 300, "nested more than 200"),
    ],
    ids=lambda value: value[:50],
)
def test_a_bad_check_is_an_error_with_its_line(check, message):
    verdict = gate(f"- {check}", ROWS)
    assert verdict.exit_code == 2
    assert verdict.error.startswith("app.gate.yaml:")
    assert message in verdict.error


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("- a", "must be `key: value` lines"),
        ("cases: cases.jsonl", "`format` is missing"),
        ("format: 2\nnovelty: 1", "upgrade llmgate-nb"),
        ("format: true", "`format` must be 1"),
        ("format: 1\ncases: cases.jsonl", "there are no `checks`"),
        ("format: 1\ncases: cases.jsonl\nchecks: []", "there are no `checks`"),
        ("format: 1\ncheks: []", "did you mean `checks`?"),
        ("format: 1\njudges: []", "judges never block"),
        ("format: 1\ncolumns: {ouput: a}", ":2: `columns` has no role `ouput`"),
        ("format: 1\nchecks: [{type: is-json}]", "names no `cases`"),
        ("format: 1\ncases: gone.jsonl\nchecks: [{type: is-json}]", "gone.jsonl: no such file"),
        (
            "format: 1\ncases: [cases.jsonl, 'x/*.csv']\nchecks: [{type: is-json}]",
            "x/*.csv: no file matches",
        ),
        (
            "format: 1\ncases: [cases.jsonl, empty.jsonl]\nchecks: [{type: is-json}]",
            "empty.jsonl: there are no cases",
        ),
        (
            "format: 1\ncases: cases.jsonl\nmin_cases: 3\nchecks: [{type: is-json}]",
            "2 cases, fewer than min_cases of 3",
        ),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "aliases expand",
        ),
    ],
    ids=lambda value: value[:50],
)
def test_a_bad_gate_is_an_error(text, message):
    write_cases(ROWS)
    write("empty.jsonl", "\n")
    verdict = lg.run_gate(write("app.gate.yaml", text))
    assert verdict.exit_code == 2
    assert message in verdict.error


@pytest.mark.parametrize("word", ["no", "1.10", "007", "True", "12:30", "1e3", "2026-01-01"])
def test_a_word_in_a_text_field_stays_text(word):
    checks = f"""
        - {{id: {word}, type: contains, value: {word}, when: {{lang: {word}}}}}
        - {{type: equals, value: {word}, examples: {{pass: [{word}, {{output: {word}}}]}}}}
        - {{type: one-of, value: [{word}], column: lang}}
    """
    verdict = gate(checks, [{"output": word, "lang": word}])
    assert (verdict.status, verdict.checks[0].id) == ("pass", word)


def test_paths_are_relative_to_the_gate_and_windows_text_is_read():
    write("data [1]/a.csv", "id,answer\n1,{}\n")
    text = "\ufeffformat: 1\r\ncases: ../data [1]/a.csv\r\ncolumns: {output: answer}\r\nchecks:\r\n- type: is-json\r\n"
    verdict = lg.run_gate(write("exports/triage.gate.yaml", text))
    assert (verdict.gate, verdict.status) == ("triage", "pass")


def test_a_gate_written_as_json_is_read():
    write_cases(numbered("😀"))
    text = json.dumps(
        {"format": 1, "cases": "cases.jsonl", "checks": [{"type": "equals", "value": "😀"}]}
    )
    assert lg.run_gate(write("app.json", text)).status == "pass"


TEXT = st.text() | st.sampled_from(
    ["no", "1.10", "1e3", "nULL", "~", "", " a", "a\n", "- x", "<<", "=", "\x85"]
)
JSON = st.recursive(
    TEXT
    | st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


@given(value=JSON, text=TEXT.filter(bool))
def test_a_gate_survives_being_written_and_read(value, text):
    checks = [
        lg.checks.Equals(id="a", value=value, why=text),
        lg.checks.OneOf(id="b", value=[value, text], known_failures=[text]),
        lg.checks.StartsWith(id="c", value=text, when={"lang": text}, min_pass_rate=0.00001),
    ]
    path = write("app.gate.yaml", gate_text(Header(format=1), checks))
    assert repr(read_gate(Path(path)).checks) == repr(checks)


def test_the_json_schema_takes_a_good_gate_and_refuses_a_misspelt_one():
    validator = jsonschema_rs.validator_for(json_schema())
    assert validator.is_valid(yaml.safe_load((ROOT / "exports/support.gate.yaml").read_bytes()))
    assert not validator.is_valid(
        yaml.safe_load(Path(write_gate("- {type: is-json, negated: true}")).read_bytes())
    )
