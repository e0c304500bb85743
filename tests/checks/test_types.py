import pytest

import llmgate_nb as lg

from support import answer, gate, numbered, write

CHAT = [
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "First"},
    {
        "role": "assistant",
        "content": [{"type": "text", "text": "Last"}, {"type": "tool_use", "name": "f"}],
    },
    {"role": "user", "content": "Bye"},
]
OBJECT = {"type": "object", "required": ["a"]}
HANG = r"^(a|aa)+\1$"


def check(kind, value=..., **keys):
    return {"type": kind, **keys} | ({} if value is ... else {"value": value})


@pytest.mark.parametrize(
    ("keys", "output", "expected"),
    [
        (check("equals", "ok"), "ok", "yes"),
        (check("equals", "ok"), "ok\n", "no"),
        (check("equals", "STRASSE", ignore_case=True), "straße", "yes"),
        (check("equals", ""), "", "yes"),
        (check("equals", 0), 0, "yes"),
        (check("equals", "false"), False, "yes"),
        (check("equals", {"a": 1, "b": [2]}), '{"b": [2.0], "a": 1}', "yes"),
        (check("equals", {"a": 1}), '{"a": true}', "no"),
        (check("equals", 3, path="$.a"), '{"a": 3}', "yes"),
        (check("equals", 3, path="$.a"), '{"a": "3"}', "no"),
        (check("equals", "3", path="$.a"), '{"a": 3}', "no"),
        (check("equals", None, path="$.a"), '{"a": null}', "yes"),
        (check("equals", 2**64, path="$"), str(2**64 + 1), "no"),
        (check("equals", "Last"), CHAT, "yes"),
        (check("contains", "Bye"), [*CHAT, {"type": "function_call", "name": "f"}], "no"),
        (check("contains", "Hi"), [*CHAT, {"role": "assistant"}], "unreadable"),
        (check("equals", ""), [*CHAT, {"role": "assistant", "tool_calls": []}], "yes"),
        (check("equals", "False", path="$.a"), '{"a": false}', "yes"),
        (check("equals", "9.90", path="$.a"), '{"a": 9.90}', "yes"),
        (check("equals", "1.10", path="$.a"), '{"a": "1.1"}', "no"),
        (check("regex", r"\</think\>"), "a</think> b", "yes"),
        (check("contains-json"), "{'a': [], 'b': 'x'}", "no"),
        (check("contains-json"), '{"a": 1, b: [1, 2], "c": {"d": 1}, "e', "no"),
        (check("equals", "Hi"), CHAT[:1], "unreadable"),
        (check("one-of", ["a", 1], path="$[*]"), '["a", 1]', "yes"),
        (check("one-of", ["a", 1], path="$[*]"), "[true]", "no"),
        (check("one-of", ["a"], path="$[*]"), '["a", "b"]', "unreadable"),
        (check("one-of", ["a"], path="$[*]"), "[]", "unreadable"),
        (check("one-of", ["a"], path="$.x"), "a", "unreadable"),
        (check("one-of", ["a"], path="$.x.y"), '{"x": "y"}', "unreadable"),
        (check("contains", "AI"), "an AI", "yes"),
        (check("contains", "AI"), "an ai", "no"),
        (check("contains", "AI", ignore_case=True), "an ai", "yes"),
        (check("contains", '"a":"é"'), {"a": "é"}, "yes"),
        (check("contains", "1", path="$.a"), '{"a": 1}', "unreadable"),
        (check("contains-any", ["x", "b"]), "abc", "yes"),
        (check("contains-any", ["x", "y"]), "abc", "no"),
        (check("contains-all", ["a", "c"]), "abc", "yes"),
        (check("contains-all", ["a", "x"]), "abc", "no"),
        (check("starts-with", "a"), "ab", "yes"),
        (check("starts-with", "b"), "ab", "no"),
        (check("ends-with", "B", ignore_case=True), "ab", "yes"),
        (check("ends-with", "a"), "ab", "no"),
        (check("regex", r"(?<=#)\d+"), "order #12 left", "yes"),
        (check("regex", "^b"), "ab", "no"),
        (check("regex", "B$", ignore_case=True), "ab", "yes"),
        (check("regex", HANG), "a" * 60 + "b", "error"),
        (check("length", min=2, max=2), "😀é", "yes"),
        (check("length", max=2), "abc", "no"),
        (check("length", min=1), "", "no"),
        (check("length", max=2, path="$.a"), '{"a": ["long", "long"]}', "yes"),
        (check("length", max=2, path="$.a"), '{"a": 1}', "unreadable"),
        (check("word-count", min=3, max=3), " one\ttwo\nthree ", "yes"),
        (check("word-count", max=2), "one two three", "no"),
        (check("number", min=0.1, max=0.1), " 0.10\n", "yes"),
        (check("number", max=0.1), "0.100000000000000000001", "no"),
        (check("number", min=0), 0, "yes"),
        (check("number", min=0), "NaN", "unreadable"),
        (check("number", min=0, path="$.a"), '{"a": true}', "unreadable"),
        (check("number", min=0, path="$.a"), '{"a": "1"}', "unreadable"),
        (check("levenshtein", "kitten", max=3), "sitting", "yes"),
        (check("levenshtein", "kitten", max=2), "sitting", "no"),
        (check("is-json"), ' {"a": 1}\n', "yes"),
        (check("is-json"), "NaN", "no"),
        (check("is-json"), "", "no"),
        (check("is-json"), "```json\n{}\n```", "no"),
        (check("is-json"), "[" * 5000, "no"),
        (check("is-json"), '["' + "[" * 5000 + '"]', "yes"),
        (check("is-json"), "[" * 201 + "]" * 201, "error"),
        (check("is-json", path="$.arguments"), {"arguments": "{"}, "no"),
        (check("contains-json"), 'Use {name}: ```{"a": "}"}```', "yes"),
        (check("contains-json"), '{"a": {"b": 1}, "c": "cut', "no"),
        (check("contains-json"), '{"a": NaN}', "no"),
        (check("contains-json", OBJECT), 'See [1] and {"b": 1} and {"a": 1}', "yes"),
        (check("contains-json", OBJECT), 'See {"b": {"a": 1}}', "no"),
        (check("json-schema", OBJECT), {"a": 1}, "yes"),
        (check("json-schema", OBJECT), "{}", "no"),
        (check("json-schema", OBJECT), "words", "no"),
        (check("json-schema", OBJECT, path="$.x"), "words", "unreadable"),
        (check("json-schema", {"format": "date"}, path="$.d"), '{"d": "2026-02-30"}', "no"),
        (check("json-schema", {"required": ["a"], "nullable": True}, strict=False), "1", "yes"),
        (check("json-schema", {"not": {"pattern": HANG}}), '"' + "a" * 60 + 'b"', "error"),
        (check("equals", "ab", path="$[?match(@, 'a.')]"), '["ab", "abc", "a\\r"]', "yes"),
        (check("equals", "x", path="$[?search(@, '(a|aa)+c')]"), ["a" * 200], "unreadable"),
    ],
    ids=lambda value: str(value)[:45],
)
def test_each_type_answers_as_documented(keys, output, expected):
    assert answer(keys, output) == expected


@pytest.mark.parametrize(
    "keys",
    [
        check("contains", "sécret"),
        check("contains-any", ["sécret"]),
        check("contains-all", ["sécret", "a"]),
        check("regex", "s.cret"),
    ],
)
def test_an_escape_hides_nothing_from_a_negated_search(keys):
    rows = numbered('{"a": ["s\\u00e9cret"]}', '{"\\u0073\\u00e9cret": "a"}', '{"a": "b\\n"}')
    assert [f.case for f in gate(keys | {"negate": True}, rows).checks[0].failures] == ["c1", "c2"]


@pytest.mark.parametrize(
    ("keys", "output", "cell", "expected"),
    [
        (check("equals"), "007", "007", "yes"),
        (check("equals", path="$.n"), '{"n": 3}', "3", "yes"),
        (check("equals", path="$.n"), '{"n": 1}', True, "no"),
        (check("equals"), '{"a": 1}', '{"a":1}', "yes"),
        (check("equals"), "", "", "error"),
        (check("contains"), "room 12", 12, "yes"),
        (check("contains"), "a", "", "error"),
        (check("contains-all"), "a 1", '["a", 1]', "yes"),
        (check("contains-any"), "a", ["b", ""], "error"),
        (check("contains-any"), "a", "a, b", "error"),
        (check("regex"), "a", "(", "error"),
        (check("json-schema"), "[]", '{"type": "object"}', "no"),
    ],
)
def test_an_argument_can_come_from_each_case(keys, output, cell, expected):
    assert answer(keys | {"value_from": "Want"}, output, want=cell) == expected


@pytest.mark.parametrize(
    ("kind", "name", "text", "output", "expected"),
    [
        ("contains", "v.txt", "\ufeffbad word\r\n", "a bad word here", "yes"),
        ("contains-any", "v.txt", "x\r\n\r\nno\r\n", "no", "yes"),
        ("contains-any", "v.yaml", "[1.10, no]", "1.1", "no"),
        ("one-of", "v.json", '["a", "b"]', "b", "yes"),
        (
            "json-schema",
            "v.json",
            '{\n\t"type": "object",\n\t"title": "\\ud83d\\ude00"\n}',
            "[]",
            "no",
        ),
        ("json-schema", "v.yaml", "enum: [no, 1.50]", "1.5", "yes"),
        ("contains", "v.txt", "\n", "a", "error"),
    ],
)
def test_an_argument_can_come_from_a_file(kind, name, text, output, expected):
    assert answer(check(kind, value_file=write(name, text)), output) == expected


def test_a_check_can_read_another_column():
    assert answer(check("number", max=2, column="Latency"), "x", latency="1.10") == "yes"
    assert answer(check("length", min=2, column="contexts"), "x", contexts=["one passage"]) == "no"
    assert answer(check("equals", "Bye", column="input"), "x", input=CHAT) == "yes"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lg.checks.Contains(value=""), "`value` is empty"),
        (lambda: lg.checks.ContainsAny(value="abc"), "expected array"),
        (lambda: lg.checks.Regex(value="("), "not a valid regular expression"),
        (lambda: lg.checks.IsJson(min_pass_rate=0), "`min_pass_rate`"),
        (lambda: lg.checks.IsJson(min_pass_rate=float("nan")), "`min_pass_rate`"),
        (lambda: lg.checks.IsJson(negate="no"), "`negate`"),
        (lambda: lg.checks.Equals(value=object()), "is not JSON"),
    ],
)
def test_python_objects_are_as_strict_as_the_file(make, message):
    with pytest.raises(lg.LlmgateError, match=message):
        make()


def test_a_check_is_frozen():
    with pytest.raises(AttributeError):
        lg.checks.IsJson().negate = True
