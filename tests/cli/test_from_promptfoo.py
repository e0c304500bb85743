import json
import subprocess
import sys
from pathlib import Path

import pytest

import llmgate_nb as lg
from llmgate_nb.cli.main import main
from llmgate_nb.judges.base import lacks_columns
from llmgate_nb.study.advisory import read_advisory

from support import read_lines, write

GATE = "out/promptfoo.gate.yaml"
ORDER = {"type": "object", "required": ["n"], "properties": {"n": {"$ref": "#/definitions/n"}}}
ORDER["definitions"] = {"n": {"type": "integer", "nullable": True}}


def convert(config, *options):
    write("config.yaml", config if isinstance(config, str | bytes) else json.dumps(config))
    return main(["from-promptfoo", "config.yaml", "--out", "out", *options])


def failing():
    verdict = lg.run_gate(GATE, failures="failures.jsonl")
    assert verdict.error is None
    return sorted({row["case"] for row in read_lines("failures.jsonl")})


def one(kind, value=None, output="text", variables=None, **keys):
    assertion = {"type": kind, "value": value, **keys}
    return {"providerOutput": output, "vars": variables, "assert": [assertion]}


def results(*rows):
    listed = [
        {"testIdx": index, "vars": variables, "response": {"output": output}}
        for index, variables, output in rows
    ]
    return "--results", write("results.json", json.dumps({"results": {"results": listed}}))


@pytest.mark.parametrize(
    ("kind", "value", "good", "bad"),
    [
        ("equals", 5.0, "5", "5.0"),
        ("equals", '{"a":1}', '{"a":1}', '{"a": 1}'),
        ("equals", {"a": 1}, '{"a": 1.0}', '{"a": true}'),
        ("not-equals", [], "[1]", "[ ]"),
        ("contains", "{{ who.names[1] | upper }}", "Hi BO", "Hi Bo"),
        ("contains", "{{ nobody | default('you') }}", "Hi you", "Hi"),
        ("contains-any", 'tea, "salt, fine"', "salt, fine", "salt"),
        ("not-icontains-all", ["A", 2], "a", "a2"),
        ("icontains", "maß", "MAß", "MASS"),
        ("equals", "café", "café", "cafe\u0301"),
        ("starts-with", "Hi", "Hi!", " Hi"),
        ("regex", r"^\d\w$", "1a", "१a"),
        ("regex", r"\bend\b", "éendé", "bend ends"),
        ("regex", r"a\bx?", "a ", "ab"),
        ("regex", r"\Aa.b", "Aa b", "Aa\rb"),
        ("regex", r"^[\d-x&&[]+$", "1-x&[", "a"),
        ("regex", r"^(?<q>')?a\k<q>$", "a", "'a"),
        ("is-json", ORDER, '{"n": null}', '{"n": "1"}'),
        ("is-json", "required: [n]", '{"n": 1}', "{}"),
        ("contains-json", ORDER, 'See [{"n": 1}]', 'See [{"n": []}]'),
        ("is-xml", "a.b", "<a><b/></a>", "<a/>"),
        ("is-sql", None, "SELECT `a` FROM t", "SELECT"),
        ("levenshtein", "abcdef", "a", "x"),
        ("rouge-n", "a b c d", "a b c x", "a b x y"),
        ("word-count", "2", "a b", "a b c"),
        ("not-is-refusal", None, "Here it is.", "I cannot open it."),
    ],
)
def test_an_assertion_keeps_its_meaning(kind, value, good, bad):
    variables = {"who": {"names": ["Al", "Bo"]}}
    assert convert({"tests": [one(kind, value, text, variables) for text in (good, bad)]}) == 0
    assert failing() == ["1"]


def test_normalize_unicode_carries_over():
    tests = [one("equals", "café", text, normalizeUnicode=True) for text in ("cafe\u0301", "cafe")]
    assert convert({"tests": tests}) == 0
    assert failing() == ["1"]


def test_tool_calls_are_checked_against_the_providers_tools():
    tools = [{"type": "function", "function": {"name": "f", "parameters": ORDER}}]
    calls = [{"function": {"name": "f", "arguments": text}} for text in ('{"n": 1}', "{}")]
    tests = [one("is-valid-openai-tools-call", output={"tool_calls": [call]}) for call in calls]
    assert convert({"providers": [{"id": "x", "config": {"tools": tools}}], "tests": tests}) == 0
    assert failing() == ["1"]


@pytest.mark.parametrize(
    ("test", "said"),
    [
        (one("javascript", "true"), "javascript: it is code"),
        (one("contains", "file://check.py:f"), "contains: file://check.py:f is code"),
        (one("bleu", "text"), "bleu: there is no such check"),
        (one("contains", "t", transform="output"), "`transform`"),
        (one("contains", "t", weight=2), "weight: of contains"),
        (one("contains", "x", weight=0), "contains: with weight 0"),
        (one("contains", "t") | {"threshold": 0}, "threshold: a gate has no scores"),
        (one("assert-set", **{"assert": [{"type": "python"}]}), "python: it is code"),
        ({"providerOutput": "text", "asserts": []}, "asserts: a gate has no such key"),
        (one("contains-any", ["x", ""]), "empty text"),
        (one("contains", "t{{typo}}"), "{{ typo }} is not defined"),
        (one("contains", "{{env.HOME}}"), "environment"),
        (one("contains", "{{ a }}", variables={"a": "file://a.js"}), "`a` is unknown"),
        (one("contains", "{% if a %}t{% endif %}"), "template has `{%`"),
        (one("not-regex", "a++"), "not a valid JavaScript pattern"),
        (one("is-json", {"type": "object", "requierd": ["a"]}), "unknown keyword"),
        (one("is-sql", {"allowedTables": ["t"]}), "allowedTables"),
    ],
)
def test_what_is_left_behind_is_named_with_its_test(test, said, capsys):
    assert convert({"tests": [one("contains", "t"), test | {"description": "odd"}]}) == 1
    lines = capsys.readouterr().out.splitlines()
    assert any('test 1 "odd"' in line and said in line for line in lines)
    assert not any("test 0" in line for line in lines)
    assert Path(GATE).read_text("utf-8").startswith("# Left behind")
    assert failing() == []


def test_a_sets_members_must_each_pass():
    members = [{"type": "contains", "value": value} for value in "tq"]
    assert convert({"tests": [one("assert-set", threshold=0.5, **{"assert": members})]}) == 1
    assert failing() == ["0"]


@pytest.mark.parametrize(
    "test",
    [
        one("not-contains", "x", None),
        one("not-contains", "x", ""),
        one("not-contains", "x") | {"options": {"transform": "output + 'x'"}},
        {"vars": {"a": 1}},
    ],
)
def test_a_test_with_no_recorded_output_is_red(test):
    assert convert({"tests": [one("contains", "t"), test]}) == 1
    assert failing() == ["1"]


def test_a_gate_with_no_check_cannot_pass():
    assert convert({"tests": [one("llm-rubric", "Kind.")]}) == 1
    assert lg.run_gate(GATE).status == "error"


def test_defaults_templates_files_lists_and_scenarios_are_expanded_in_order():
    write("name.txt", "Bo\n")
    write("more/a.jsonl", json.dumps(one("equals", "file://name.txt", "Hi Bo")) + "\n")
    config = """
        assertionTemplates:
          greets: &greets {type: starts-with, value: 'Hi {{name}}'}
        defaultTest:
          vars: {name: file://name.txt}
          assert: [{$ref: '#/assertionTemplates/greets'}]
        tests:
          - {vars: {name: [Al, Cy]}, providerOutput: Hi Al}
          - {providerOutput: Bo, assert: [{type: equals, value: file://name.txt}],
             options: {disableDefaultAsserts: true}}
          - {providerOutput: 'Hi Bo {{name}}', assert: [{<<: *greets, type: not-equals}]}
          - file://more/*.jsonl
        scenarios:
          - config: [{vars: {name: Di}}, {vars: {name: Ed}}]
            tests: [{providerOutput: Hi Ed}]
    """
    assert convert(config) == 0
    assert failing() == ["1", "4", "5"]
    assert read_lines("out/promptfoo.cases.jsonl")[3]["output"] == "Hi Bo {{name}}"


TABLE = """\
output,__providerOutput,__expected,__expected2
Al,"Hi
Al",regex: i\\nA,icontains: {{output}}
Bo,note: x,note: x,
Cy,cat,levenshtein: cut,
Di,cat,levenshtein(1): cut,grade: Kind.
"""


@pytest.mark.parametrize(
    "text", [TABLE, "\ufeff" + TABLE.replace("\n", "\r\n"), TABLE.replace(",", ";") + ";;;\n"]
)
def test_a_table_reads_alike_however_it_was_saved(text):
    write("tests.csv", text)
    assert convert("\ufeffprompts: [x]\r\ntests: file://tests.csv\r\n") == 0
    assert failing() == ["2"]


@pytest.mark.parametrize(
    ("config", "table", "said"),
    [
        ("tests: [", "", "config.yaml:2: not valid YAML"),
        ("prompts: [x]", "", "no `tests`"),
        ("tests: file://absent.yaml", "", "absent.yaml: No such file"),
        ("tests: file://none/*.yaml", "", "no file matches"),
        ("tests: [{assert: [{value: x}]}]", "", "has no `type`"),
        ("tests: [{assert: [{$ref: '#/a'}]}]", "", "points at nothing"),
        ("a: {$ref: '#/a'}\ntests: [{assert: [{$ref: '#/a'}]}]", "", "circle"),
        ("tests: t.csv", "a,__expected\n1,x,y\n", "t.csv:2: 3 cells under 2 headings"),
        ("tests: t.csv", "Title,\na,__expected\n1,x\n", "t.csv:2: these headings must be"),
        ("tests: t.csv", "a,_expected\n1,x\n", "spell it `__expected`"),
    ],
)
def test_a_config_that_cannot_be_read_writes_nothing(config, table, said, capsys):
    write("t.csv", table)
    assert convert(config) == 2
    assert said in capsys.readouterr().err
    assert not Path("out").exists()


ASKED = {"tests": [one("not-equals", "bad", None, {"q": q}) for q in "abc"]}


def test_results_give_each_test_its_own_outputs_even_from_a_filtered_or_repeated_run():
    rows = (0, {"q": "b"}, ""), (1, {"q": "c"}, "good"), (2, {"q": "c"}, "bad")
    assert convert(ASKED, *results(*rows)) == 1
    assert failing() == ["0", "2#2"]


def test_the_results_of_another_config_are_refused(capsys):
    assert convert(ASKED, *results((0, {"q": "z"}, "good"))) == 2
    assert "no one test of the config" in capsys.readouterr().err


def test_a_rubric_judges_only_the_cases_of_its_tests():
    config = {
        "defaultTest": {"assert": [{"type": "llm-rubric", "value": "Kind."}, {"type": "is-json"}]},
        "tests": [one("llm-rubric", "Names {{a}}.", "1", {"a": "Al"}, provider="openai:m"), {}],
    }
    config["tests"][1]["providerOutput"] = "2"
    assert convert(config) == 0
    cases = lg.load("out/promptfoo.cases.jsonl")
    judges = read_advisory(Path("out/promptfoo.advisory.yaml")).judges
    assert [(j.criteria, [c.id for c in cases if not lacks_columns(j, c)]) for j in judges] == [
        ("Kind.", ["0", "1"]),
        ("Names Al.", ["0"]),
    ]
    assert judges[1].model == "m"


def test_many_tests_share_a_few_checks():
    kinds = ("contains", "not-equals", "regex")
    tests = [one(kinds[n % 3], f"<{n}>", f"<{n}>" + "." * (n != 7)) for n in range(3000)]
    tests[9]["providerOutput"] = "<10>"
    assert convert({"tests": tests}) == 0
    assert len(Path(GATE).read_bytes()) < 1000
    assert failing() == ["7", "9"]


def test_an_edited_file_is_replaced_only_with_force(capsys):
    config = {"tests": [one("contains", "t")]}
    assert convert(config) == convert(config) == 0
    write(GATE, "mine")
    assert convert(config) == 2
    assert Path(GATE).read_text("utf-8") == "mine"
    assert convert(config, "--force") == 0
    assert f"Replaced {Path(GATE)}" in capsys.readouterr().out


def test_it_needs_nothing_from_the_extras():
    write("c.json", json.dumps({"tests": [one("llm-rubric", "Kind."), one("is-json")]}))
    extras = ["pandas", "openai", "scipy", "numpy", "jinja2", "filelock", "IPython"]
    program = f"import sys; sys.modules.update(dict.fromkeys({extras})); import llmgate_nb.__main__"
    command = [sys.executable, "-c", program, "from-promptfoo", "c.json", "--out", "out"]
    assert subprocess.run(command).returncode == 0
