import pytest
from variants import rows_of, without

import llmgate_nb as lg

from support import write, write_cases

OLD = without("label", without("variant", rows_of("", inputs=range(3))))
NEW = without("label", rows_of("new", bad=[0], inputs=range(3)))


def test_a_glob_loads_recordings_with_the_same_ids_and_skips_their_inputs_and_calls():
    write_cases(without("output", OLD), "app.inputs.jsonl")
    write("app.new.calls.jsonl", '{"format":1}\n')
    write_cases(NEW, "app.new.jsonl")
    assert [case.id for case in lg.load("app.*.jsonl")] == ["q0", "q1", "q2"]
    write_cases(OLD, "app.v1.2.jsonl")
    assert [case.id for case in lg.load("app.*.jsonl")][2:4] == ["new/q2", "v1.2/q0"]
    with pytest.raises(lg.LlmgateError, match="no `output` column"):
        lg.load(["app.inputs.jsonl", "app.new.jsonl"])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (OLD, OLD),
        (OLD, [row | {"input": "Another", "output": "Other"} for row in OLD]),
        (OLD, without("variant", rows_of("", good="Sure.", inputs=range(2, 6)))),
        (NEW, [row | {"output": "Other"} for row in NEW]),
        (without("input", OLD), [{"id": row["id"], "output": "Other"} for row in OLD]),
    ],
    ids=["a copy", "numbered again", "parts that overlap", "one variant twice", "nothing to go by"],
)
def test_an_id_that_is_truly_repeated_is_still_refused(first, second):
    with pytest.raises(lg.LlmgateError, match=r'b.jsonl:1: the id "q\d" is repeated'):
        lg.load([write_cases(first, "a.jsonl"), write_cases(second, "b.jsonl")])


def test_labels_and_judgements_hold_whether_a_recording_is_loaded_alone_or_not():
    files = [write_cases(OLD, "app.jsonl"), write_cases(NEW, "app.new.jsonl")]
    agrees = lg.judges.function(lambda case: case.output == "Yes.", id="agrees")
    alone = lg.Study("study", files[0])
    alone.label("q0", "pass")
    alone.judge(agrees)
    alone.add_judgements([{"id": "q0", "judge": "stars", "repeat": 0, "score": 1}])

    together = lg.Study("study", files)
    together.label("app/q1", "fail")
    assert {c.id: c.label for c in together.cases if c.label} == {
        "app/q0": "pass",
        "app/q1": "fail",
    }
    assert not any(row["stale"] for row in together.labels())
    assert together.judge(agrees)["agrees"].new == len(NEW)
    assert [row["id"] for row in together.judgements(judge="stars")] == ["app/q0"]
    assert [case.label for case in alone.cases] == ["pass", "fail", None]
    assert together.promote(["new/q2"], "inputs.jsonl") == ["q2"]
