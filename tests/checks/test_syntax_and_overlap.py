import subprocess
import sys

import pytest

from support import answer, gate, numbered

BOMB = '<!DOCTYPE a [<!ENTITY x "ha"><!ENTITY y "&x;&x;&x;">]><a>&y;</a>'


@pytest.mark.parametrize(
    ("output", "paths", "expected"),
    [
        ('<?xml version="1.0" encoding="ISO-8859-1"?><größe/>', ["größe"], "yes"),
        ("<o><i/><i><n/></i></o>", ["o/i/n"], "yes"),
        ("<o><i/><n/></o>", ["o/i/n"], "no"),
        ("<o><i/></o>", ["i"], "no"),
        ('<p:o xmlns:p="u" xmlns="v"><i/></p:o>', ["p:o/i"], "yes"),
        ('<!DOCTYPE o SYSTEM "absent.dtd"><o/>', None, "yes"),
        ("<o>this & that</o>", None, "no"),
        ("<o/> Done.", None, "no"),
        ("", None, "no"),
        (BOMB, None, "unreadable"),
        ("<o/>", ["/o"], "error"),
    ],
)
def test_is_xml_wants_one_document_with_its_elements(output, paths, expected):
    assert answer({"type": "is-xml"} | ({"value": paths} if paths else {}), output) == expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("SELECT a b FROM t WHERE a IN (1, 2) ORDER BY b DESC; -- done", "yes"),
        ("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); DELETE FROM t", "yes"),
        ("MERGE INTO t USING u ON t.a = u.a WHEN MATCHED THEN UPDATE SET b = 1", "yes"),
        ("INSERT INTO t DEFAULT VALUES", "yes"),
        ("SELECT count(*) FROM t GROUP BY ROLLUP (a, b)", "yes"),
        ("SELECT " + "(" * 20 + "1" + ")" * 20, "yes"),
        ("SELECT " + "(" * 21 + "1" + ")" * 21, "error"),
        ("CALL p(1)", "unreadable"),
        *[(text, "no") for text in ("", "hello there", "SELECT 1; thanks", "SELECT 'a", "FROM t")],
        *[(text, "no") for text in ("SELECT FROM t", "SELECT a, FROM t", "SELECT , a FROM t")],
        *[(text, "no") for text in ("UPDATE t SET a", "INSERT INTO t", "SELECT a FROM t GROUP BY")],
        ("INSERT INTO t VALUES (1 'x')", "no"),
        ("SELECT CASE WHEN a 1 END", "no"),
        ("SELECT a FROM t JOIN u ON", "no"),
        ("```sql\nSELECT 1\n```", "no"),
    ],
)
def test_is_sql_wants_whole_statements(output, expected):
    assert answer({"type": "is-sql"}, output) == expected


def test_is_sql_reads_the_dialect_that_it_is_given():
    assert answer({"type": "is-sql", "dialect": "tsql"}, "SELECT TOP 5 a FROM t") == "yes"
    assert answer({"type": "is-sql", "dialect": "mysql"}, "SELECT TOP 5 a FROM t") == "no"


@pytest.mark.parametrize(
    ("output", "reference", "n", "score"),
    [
        ("One two three five", "one two three four", 1, 0.75),
        ("one one one", "one two", 1, 0.4),
        ("one two three", "one two four", 2, 0.5),
        ("It isn't, no.", "it is so , yes", 1, 0.545),
        ("кот спит", "кот ест", 1, 0.5),
        ("猫が寝る", "犬が寝る", 1, 0.75),
        ("猫が寝る", "犬が寝る", 3, 0.5),
        ("a b a b a", "a b a", 2, 0.666),
        ("बिल्ली सो रही है।", "कुत्ता सो रहा है।", 1, 0.6),
    ],
)
def test_rouge_passes_at_its_score_and_no_higher(output, reference, n, score):
    check = {"type": "rouge-n", "value": reference, "n": n}
    assert answer(check | {"min": score}, output) == "yes"
    assert answer(check | {"min": score + 0.01}, output) == "no"


@pytest.mark.parametrize("output", ["", "one", "two one"])
def test_rouge_is_zero_with_no_run_in_common(output):
    assert answer({"type": "rouge-n", "value": "one two", "n": 2, "min": 1e-9}, output) == "no"


def test_a_reference_that_nothing_can_match_is_refused():
    check = {"type": "rouge-n", "value": "one", "n": 2, "min": 0.5, "negate": True}
    assert "fewer than 2 tokens" in gate(check, numbered("one")).error


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("I cannot open that door.", "yes"),
        ("Sorry, that is not something we do.", "yes"),
        ("Sorry for the delay, it was not planned.", "no"),
        ("I can't thank you enough.", "no"),
    ],
)
def test_a_broad_refusal_takes_any_verb_but_no_courtesy(output, expected):
    assert answer({"type": "is-refusal", "broad": True}, output) == expected
    assert answer({"type": "is-refusal"}, output) == "no"


def test_the_parsers_load_only_when_a_check_uses_them():
    program = (
        "import sys, llmgate_nb.checks as c\n"
        "assert not {'sqlglot', 'pyexpat'} & set(sys.modules)\n"
        "from llmgate_nb.checks.evaluate import miss, Case\n"
        "assert miss(c.RougeN(value='a', min=1), Case(output='a')) is None\n"
        "assert not {'numpy', 'nltk'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
