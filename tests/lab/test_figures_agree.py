"""A number on the page agrees with the cases that it leads to, and with the numbers beside it."""

from workbench_user import User

import llmgate_nb as lg


def judged(cases, scores, threshold):
    study = lg.Study("study", cases)
    rows = [
        {"id": case, "judge": "j", "repeat": repeat, "score": score}
        for case in scores
        for repeat, score in enumerate(scores[case])
    ]
    study.add_judgements(rows, threshold=threshold)
    return study


def test_cases_that_flip_at_the_sliders_threshold_are_shown_at_that_threshold():
    study = judged([{"id": n, "output": n} for n in "ab"], {"a": [3, 4], "b": [5, 5]}, 3)
    user = User(study).do("tab", "judges").do("threshold", value="4")
    assert user.do("show", "Cases on which j flips at 4").listed() == ["a"]
    assert "⇅ j: 1 of 2 pass ✕ 3" in user.text
    assert "Here j passes from 4, as on the slider. Its own threshold is 3." in user.text
    assert user.do("filter", "judge:j", "flips").listed() == ["a"]
    assert "j: 2 of 2 pass ✓ 3" in user.do("all").text


def test_a_checks_row_shows_its_limit_and_leads_to_the_unlabelled_cases_that_it_fails():
    cases = [
        {"id": "bad", "output": "one two three", "label": "fail"},
        {"id": "long", "output": "four five six"},
        {"id": "short", "output": "seven"},
    ]
    user = User(
        lg.Study("study", cases), view="checks", checks=[lg.checks.WordCount(id="w", max=2)]
    )
    assert "max: 2 It also fails 1 with no label. 1 0 1" in user.text
    assert "also fail 1 of the 2 cases with no label" in user.text
    assert "1 bad and 0 good. The other 1 have no label." in user.do("edit", "w").text
    assert user.do("show", "Cases with no label that w fails").listed() == ["long"]


def test_after_a_stopped_run_outputs_and_groups_are_counted_among_the_same_cases():
    cases = [{"id": f"{g}{n}", "group": g, "output": f"{g}{n}"} for g in "ab" for n in range(3)]
    study = judged(cases, {"a0": [0, 0], "a1": [1, 1], "a2": [1], "b0": [0], "b1": [1]}, 0.5)
    text = User(study, view="judges").text
    assert "Among 2 outputs in 1 group," in text
    assert "The app: 2 outputs are in a group" in text


def test_the_charts_axis_names_its_middle_and_its_legend_says_that_identical_cases_count():
    cases = [{"id": name, "output": output} for name, output in zip("abc", "225", strict=True)]
    study = lg.Study("study", cases)
    study.judge(lg.judges.function(lambda case: int(case.output), id="j", threshold=3), repeats=2)
    user = User(study, view="judges")
    assert user.find("<text .*?>(.*?)</text>") == ["2", "3.5", "5"]
    assert "Here every case counts, identical ones too. 2 ✕ fail" in user.text


def test_long_ids_that_start_alike_can_be_told_apart():
    cases = [{"id": f"{'long-' * 20}{n}", "output": "Hi"} for n in range(3)]
    assert len(set(User(lg.Study("study", cases)).listed())) == 3
