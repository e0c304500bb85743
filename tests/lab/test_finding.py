"""Searching and filtering in the Cases view."""

import pytest
from workbench_user import User

import llmgate_nb as lg


@pytest.fixture
def study():
    rows = [
        {"id": f"t-{n}", "input": f"Question {n}", "output": "Soon.", "cost": n / 2}
        for n in range(40)
    ]
    rows[1]["output"] = '{"reply": "Your refund is on its\\nway to the <b> Straße & Co"}'
    study = lg.Study("study", rows)
    study.label("t-2", "fail", note="Too curt.", expected="On Monday.")
    study.add_judgements([{"id": "t-3", "judge": "j", "repeat": 0, "score": 0, "reason": "Vague."}])
    return study


@pytest.mark.parametrize(
    ("typed", "case", "place", "marked"),
    [
        ("curt", "t-2", "note", ["curt"]),
        ("monday", "t-2", "corrected answer", ["Monday"]),
        ("VAGUE", "t-3", "judge j", ["Vague"]),
        (" t-39 ", "t-39", "id", ["t-39"]),
        ("way refund", "t-1", "output", ["refund", "way"]),
        ('"its way"', "t-1", "output", ["its\nway"]),
        ("strasse <b> &", "t-1", "output", ["<b>", "Straße", "&"]),
    ],
)
def test_search_finds_the_case_says_where_and_marks_the_match(study, typed, case, place, marked):
    user = User(study).do("search", value=typed)
    assert user.listed() == [case]
    assert f"In {place}:" in user.text
    user.html = user.html.partition("<article")[2]
    assert user.find('(?s)<mark class="found">(.*?)</mark>')[: len(marked)] == marked
    assert "<b> " not in user.html


def test_search_reads_checks_reasons_and_new_notes_and_keeps_a_phrase_together(study):
    user = User(study, checks=[lg.checks.IsJson()])
    assert "In check is-json:" in user.do("search", value="json").text
    assert "No case matches" in user.do("search", value='"refund way"').text
    assert "No case matches" in user.do("search", value="rude").text
    study.label("t-5", "fail", note="Rude.")
    assert user.do("look").listed() == ["t-5"]


def test_a_folded_part_with_a_match_opens_and_our_own_words_are_not_marked():
    study = lg.Study("study", [{"output": "Hi", "tools": [{"name": "output_pass"}]}])
    user = User(study)
    assert "<details open><summary>Tools" not in user.html
    assert "<details open><summary>Tools" in user.do("search", value="output pass").html
    assert "<h4>Output</h4>" in user.html


@pytest.mark.parametrize(
    ("field", "typed", "advice"),
    [
        ("cost", "> cheap", "Type one number, or one comparison"),
        ("cost", "0,5", "Type one number, or one comparison"),
        ("cost", "> 1 and < 3", "Type one number, or one comparison"),
        ("input", "< 5", "no numbers to compare"),
    ],
)
def test_a_filter_that_cannot_be_read_says_so_and_hides_nothing(study, field, typed, advice):
    text = User(study).do("filter", f"column:{field}", typed).text
    assert f"The filter on {field} is not used" in text
    assert advice in text
    assert "1–20 of 40" in text


def test_a_filter_that_can_be_read_may_match_nothing(study):
    user = User(study)
    assert "No case matches" in user.do("filter", "column:cost", "> 99").text
    assert "of 39" in user.do("filter", "column:cost", "!= 1").text
