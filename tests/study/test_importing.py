import pandas as pd
import pytest

import llmgate_nb as lg

from support import numbered, write

ROWS = numbered("same", "same")
HEADER = "id,judge,repeat,score\n"


def scores(study):
    return [(row["id"], row["repeat"], row["status"], row["score"]) for row in study.judgements()]


def test_a_frame_and_a_spreadsheets_file_give_the_same_judgements():
    frame = pd.DataFrame(
        {"id": ["c1", "c1", "c2"], "judge": "j", "repeat": [1, 2, 1], "score": [4, None, 2]}
    )
    write(
        "s.csv",
        "\ufeffMay run\r\nID;Judge;Repeat;Score\r\nc1;j;1;4\r\nc1;j;2;\r\n;;;\r\nc2;j;1;2\r\n",
    )
    for folder, source in (("a", frame), ("b", "s.csv")):
        [summary] = lg.Study(folder, ROWS).add_judgements(source)
        assert summary == {
            "judge": "j",
            "judgements": 3,
            "failed": 1,
            "replaced": 0,
            "threshold": 3,
        }
        assert scores(lg.Study(folder, ROWS)) == [
            ("c1", 1, "ok", 4),
            ("c1", 2, "unreadable", None),
            ("c2", 1, "ok", 2),
        ]


def test_a_failed_status_never_keeps_its_score():
    study = lg.Study("study", ROWS)
    study.add_judgements([{"id": "c1", "judge": "j", "repeat": 0, "score": 0, "status": "error"}])
    assert scores(study) == [("c1", 0, "error", None)]


def test_importing_again_corrects_scores_and_keeps_the_threshold():
    study = lg.Study("study", ROWS)
    study.add_judgements(write("s.csv", HEADER + "c1,j,0,0.9\n"), threshold={"j": 0.8})
    [summary] = study.add_judgements(write("s.csv", HEADER + "c1,j,0,0.7\n"))
    assert (summary["replaced"], summary["threshold"], scores(study)) == (
        1,
        0.8,
        [("c1", 0, "ok", 0.7)],
    )
    assert scores(lg.Study("study", numbered("edited"))) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "c1,j,0,1\nc9,j,0,1\n", 's.csv:3: no case has the id "c9"'),
        (HEADER + "c1,j,0,1\nc1,j,0,0\n", "s.csv:3: repeat 0 of `j` on case c1 is given twice"),
        (HEADER + 'c1,j,0,"0,5"\n', "`score` must be a number"),
        (HEADER + "c1,j,first,1\n", "`repeat` must be a whole number"),
        (HEADER + "c1,own,0,1\n", "runs itself"),
        (HEADER + "c1,j,0,1\nc1,J,1,0\n", "`j` and `J` would be two judges"),
        ("id,judge,repeat,score,status\nc1,j,0,1,pass\n", "whether the judge answered"),
        ("id,score\nc1,1\n", "`judge` is missing"),
        ("id,judge,repeat,grade\nc1,j,0,1\n", "no `score` column"),
        (HEADER, "there are no rows"),
    ],
)
def test_a_bad_table_is_refused_whole(text, message):
    study = lg.Study("study", ROWS)
    study.judge(lg.judges.function(lambda case: 1, id="own"), max_calls=0)
    with pytest.raises(lg.LlmgateError) as error:
        study.add_judgements(write("s.csv", text))
    assert message in str(error.value)
    assert scores(study) == []


def test_a_threshold_that_was_guessed_from_too_little_is_guessed_again():
    study = lg.Study("study", ROWS)
    study.add_judgements(write("s.csv", HEADER + "c1,j,0,1\n"))
    assert (
        study.add_judgements(write("s.csv", HEADER + "c1,j,0,1\nc2,j,0,5\n"))[0]["threshold"] == 3
    )


def test_with_no_repeat_a_cases_rows_are_its_repeats_and_a_second_import_replaces_them():
    study = lg.Study("study", [{"id": "a", "output": "A"}, {"id": "b", "output": "B"}])
    rows = [{"id": name, "judge": "j", "score": n / 4} for n, name in enumerate("aba")]
    for _ in range(2):
        study.add_judgements(rows)
        found = [(row["id"], row["repeat"], row["score"]) for row in study.judgements()]
        assert found == [("a", 0, 0), ("a", 1, 0.5), ("b", 0, 0.25)]
