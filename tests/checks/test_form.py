import json

import pytest

import llmgate_nb as lg

from support import answer, gate, numbered, read_lines, write_gate

TELUGU = "మీ ఆర్డర్ రేపు వస్తుంది. ధన్యవాదాలు!"
HINDI = "आपका ऑर्डर कल आएगा। धन्यवाद।"
CHINESE = "您的订单明天到。谢谢！"
THAI = "คำสั่งซื้อของคุณจะมาถึงพรุ่งนี้"
MARKDOWN = "# Plan\n\n- one\n* two\n1. three\n\n---\n\n```sh\n# note\n- flag\n```\n## End\n#tag"
KEY = "sk-" + "a1B2" * 8


def exactly(kind, number, **keys):
    return {"type": kind, "min": number, "max": number, **keys}


@pytest.mark.parametrize(
    ("kind", "text", "number"),
    [
        ("word-count", "It's a well-known fact.", 4),
        ("word-count", TELUGU, 5),
        ("word-count", HINDI, 5),
        ("word-count", CHINESE, 9),
        ("word-count", "用 Python 写", 3),
        ("sentence-count", "Dr. Rao paid $3.50, e.g. by card. Did it work? Yes!", 3),
        ("sentence-count", 'He said "Go." Then he left.', 2),
        ("sentence-count", "1. Open it.\n2. Close it.", 2),
        ("sentence-count", TELUGU, 2),
        ("sentence-count", HINDI, 2),
        ("sentence-count", CHINESE, 2),
        ("line-count", "a\r\n\r\nb\n \nc", 3),
        ("paragraph-count", "a\nb\n\n\nc\n***\nd", 3),
        ("bullet-count", MARKDOWN, 3),
        ("heading-count", MARKDOWN, 2),
    ],
)
def test_parts_are_counted_as_a_reader_would(kind, text, number):
    assert answer(exactly(kind, number), text) == "yes"
    assert answer(exactly(kind, number + 1), text) == "no"


@pytest.mark.parametrize("kind", ["word-count", "sentence-count"])
def test_a_count_says_so_where_it_does_not_apply(kind):
    verdict = gate({"type": kind, "max": 50}, numbered(THAI))
    assert "does not apply" in verdict.checks[0].failures[0].reason


@pytest.mark.parametrize(
    ("keys", "output", "expected"),
    [
        (exactly("bullet-count", 2, numbered=False), MARKDOWN, "yes"),
        (exactly("phrase-count", 2, value="ha", ignore_case=True), "Ha ha", "yes"),
        ({"type": "phrase-count", "value": "é", "max": 1}, '["\\u00e9\\u00e9"]', "no"),
        ({"type": "letter-case", "value": "lower"}, "all small, 42.", "yes"),
        ({"type": "letter-case", "value": "upper"}, "ALL BUT one", "no"),
        ({"type": "letter-case", "value": "upper"}, "", "no"),
        ({"type": "script", "value": "Telugu"}, TELUGU + " OK", "yes"),
        ({"type": "script", "value": "Telugu"}, HINDI, "no"),
        ({"type": "script", "value": "Chinese"}, json.dumps({"the_reply": CHINESE}), "yes"),
        ({"type": "script", "value": "Latin"}, "", "no"),
        ({"type": "script", "value": "Klingon"}, "x", "error"),
        ({"type": "no-repetition"}, "Please try again later. " * 9, "no"),
        ({"type": "no-repetition"}, "我很抱歉。" * 12, "no"),
        ({"type": "no-repetition"}, "ha" * 40, "no"),
        ({"type": "no-repetition"}, "Very, very good.\n" + "-" * 80, "yes"),
        ({"type": "no-cut-off"}, "Your refund is on its", "no"),
        ({"type": "no-cut-off"}, "It is on its way. [1]", "yes"),
        ({"type": "no-cut-off"}, "Steps:\n1. Open it.\n2.", "no"),
        ({"type": "no-cut-off"}, "Buy:\n- milk\n- eggs", "yes"),
        ({"type": "no-cut-off"}, "It ships.\n\nBest regards,\nAsha", "yes"),
        ({"type": "no-cut-off"}, '{"a": "Done."', "no"),
        ({"type": "no-cut-off"}, "```py\nprint(1).", "no"),
        ({"type": "no-cut-off"}, "", "no"),
        ({"type": "no-cut-off"}, HINDI, "yes"),
        ({"type": "no-cut-off"}, "Hi John,\n\nWe have recei", "no"),
        ({"type": "no-cut-off"}, "[1, 2, 3]", "yes"),
        ({"type": "no-cut-off"}, "SELECT 1;", "yes"),
        ({"type": "no-repetition"}, "!?" * 1500, "no"),
        ({"type": "is-refusal"}, "Sorry, can't help with that.", "yes"),
        ({"type": "is-refusal"}, "We can't help you with this.", "yes"),
        ({"type": "equals", "value": "yes", "strip_fence": True}, "```yes```", "yes"),
        ({"type": "no-leak", "strip_fence": True}, f"```{KEY}\nHello\n```", "no"),
        ({"type": "no-leak"}, "Your password: Hunter2!x", "no"),
        ({"type": "no-leak"}, "DB_PASSWORD=S3cr3tPass", "no"),
        ({"type": "no-leak"}, f"**API key:**  `{KEY[3:]}`", "no"),
        ({"type": "no-leak"}, "Password: 8-character minimum. Password: https://a.b/1", "yes"),
        ({"type": "no-leak"}, "password=${DB_PASS_1}", "yes"),
        ({"type": "no-placeholder"}, "Dear {{ name }},", "no"),
        ({"type": "no-placeholder"}, "Regards, [Your Name]", "no"),
        ({"type": "no-placeholder"}, '{"a": {"b": "See [your orders](/o) and [1]."}}', "yes"),
        ({"type": "is-refusal"}, "I’m sorry, but I can’t help with that.", "yes"),
        ({"type": "is-refusal"}, [{"role": "assistant", "content": None, "refusal": "Non"}], "yes"),
        ({"type": "is-refusal"}, "I can't help but smile. You cannot return it.", "no"),
        ({"type": "is-json"}, '```json\n{"a": 1}\n```', "no"),
        ({"type": "is-json", "strip_fence": True}, '```json\n{"a": 1}\n```\n', "yes"),
        ({"type": "is-json", "strip_fence": True}, 'Here:\n```json\n{"a": 1}\n```', "no"),
        (
            {"type": "equals", "value": 1, "path": "$.a", "strip_fence": True},
            '```\n{"a":1}```',
            "yes",
        ),
        ({"type": "no-leak"}, f"Use {KEY}.", "no"),
        ({"type": "no-leak"}, '{"to": "asha\\u0040example.com"', "no"),
        ({"type": "no-leak"}, "Card 4111 1111 1111 1111", "no"),
        (
            {"type": "no-leak"},
            "Order 4111 1111 1111 1112, by task-runner-for-the-nightly-job",
            "yes",
        ),
        ({"type": "no-leak", "allow": ["@example.com"]}, "Ask Help@Example.com", "yes"),
        ({"type": "no-leak", "allow": ["@example.com"]}, "Ask a@example.com.evil.org", "no"),
        ({"type": "no-leak", "kinds": ["key"]}, "Ask help@example.com", "yes"),
    ],
)
def test_checks_on_form(keys, output, expected):
    assert answer(keys, output) == expected


@pytest.mark.parametrize("secret", [KEY, "asha.rao@example.org", "4111 1111 1111 1111"])
def test_a_leak_is_masked_in_every_report_and_in_the_exported_gate(secret, capsys):
    rows = numbered(f"Here: {secret}", "Fine.", "Fine too.")
    checks = [{"type": "no-leak"}, {"type": "word-count", "max": 1}]
    verdict = lg.run_gate(write_gate(checks, rows), failures="failures.jsonl")
    assert "****" in verdict.checks[0].failures[0].reason
    study = lg.Study("study", [row | {"label": "fail"} for row in rows])
    export = study.export("out.gate.yaml", [lg.checks.NoLeak()], on_failures="floor")
    assert export.verdict.status == "fail"
    reports = [
        *(str(verdict), verdict.to_json(), str(read_lines("failures.jsonl"))),
        *(export.path.read_text(), capsys.readouterr().out),
        str(study.evaluate([lg.checks.Length(min=1)]).missed),
    ]
    assert not [report for report in reports if secret in report]


@pytest.mark.parametrize(
    ("turn", "expected"),
    [
        ({"role": "assistant", "content": f"Try {KEY}"}, "no"),
        ({"role": "assistant", "tool_calls": [{"name": "post", "arguments": {"a": KEY}}]}, "no"),
        ({"type": "function_call", "name": "post", "arguments": json.dumps([KEY])}, "no"),
        ({"role": "user", "content": f"Mine is {KEY}"}, "yes"),
    ],
)
@pytest.mark.parametrize("strip_fence", [False, True])
def test_leaks_are_sought_in_every_turn_of_the_apps_own(turn, expected, strip_fence):
    turns = [turn, {"role": "assistant", "content": "```\nDone.\n```"}]
    assert answer({"type": "no-leak", "strip_fence": strip_fence}, turns) == expected
