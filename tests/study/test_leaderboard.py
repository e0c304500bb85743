import random

import pytest
from variants import rows_of, without

import llmgate_nb as lg

AGREES = lg.checks.Contains(id="agrees", value="Yes")


def board_of(*parts, **options):
    return lg.Study("study", [row for part in parts for row in part]).leaderboard(**options)


def rulings(board):
    return {row.variant: row.ruling for row in board}


def test_variants_are_ranked_and_each_is_paired_with_the_best():
    parts = rows_of("poor", range(20)), rows_of("close", [0, 1]), rows_of("top", [0])
    board = board_of(*parts, checks=[AGREES, lg.checks.WordCount(max=1)])
    assert list(rulings(board).items()) == [
        ("top", "best"),
        ("close", "not clearly worse"),
        ("poor", "worse"),
    ]
    assert board.contenders == ["top", "close"]
    poor = board["poor"].scores
    assert {name: score.passed for name, score in poor.items()} == {
        "labels": 20,
        "checks": 20,
        "agrees": 20,
        "word-count": 40,
    }
    assert poor["agrees"].difference.value == pytest.approx(-19 / 40)
    assert board.to_frame()["labels"].tolist() == [39 / 40, 38 / 40, 0.5]
    assert "Not clearly different from top: close" in repr(board)


def test_a_gap_that_is_clear_between_two_is_not_among_many():
    pair = rows_of("a"), rows_of("b", range(8))
    assert board_of(*pair)["b"].ruling == "worse"
    assert board_of(*pair, *(rows_of(f"c{n}") for n in range(8)))["b"].ruling == "not clearly worse"


def test_equal_variants_are_seldom_told_apart():
    """With plain 95% intervals, about half of these boards would call a variant worse."""
    rng = random.Random(0)

    def has_a_loser():
        draws = ([n for n in range(40) if rng.random() < 0.5] for _ in range(10))
        board = board_of(*(rows_of(f"v{n}", bad) for n, bad in enumerate(draws)))
        return "worse" in rulings(board).values()

    assert sum(has_a_loser() for _ in range(20)) <= 1


def test_a_crash_fails_whatever_its_label_and_counts_against_its_model():
    crashes = [row | {"output": None, "model": None} for row in rows_of("a", inputs=range(20))]
    parts = crashes, rows_of("a", inputs=range(20, 40), model="m1"), rows_of("b", [0], model="m2")
    board = board_of(*parts, by="model")
    assert rulings(board) == {"m2": "best", "m1": "worse"}
    assert (board["m1"].crashes, board["m1"].scores["labels"].rate.value) == (20, 0.5)


def test_a_judge_that_fails_on_the_bad_outputs_does_not_make_them_good():
    rows = without("label", rows_of("a", range(20)) + rows_of("b", [0, 1], good="Yes!"))
    study = lg.Study("study", rows)
    scores = [
        {"id": case.id, "judge": "kind", "repeat": 0, "score": int(case.output != "No.")}
        for case in study.cases
        if case.id.startswith("b/") or case.output != "No."
    ]
    study.add_judgements(scores)
    board = study.leaderboard()
    assert (board.target, rulings(board)) == ("kind", {"b": "best", "a": "incomplete"})
    assert (board["a"].scores["kind"].unmeasured, board.contenders) == (20, ["b"])


def test_a_variant_gains_nothing_from_lacking_hard_inputs_or_having_more_easy_ones():
    board = board_of(
        rows_of("skips", inputs=range(10, 40)),
        rows_of("adds", range(8), inputs=range(400)),
        rows_of("plain", range(6)),
    )
    assert [(row.variant, row.scores["labels"].rate.value) for row in board] == [
        ("plain", 34 / 40),
        ("adds", 32 / 40),
        ("skips", 30 / 30),
    ]
    assert board["skips"].ruling == "incomplete"
    assert "Left out for all: 360 inputs" in repr(board)


def labelled_only(rows, inputs):
    return [row if n in inputs else row | {"label": None} for n, row in enumerate(rows)]


def test_a_rate_is_of_the_outputs_that_were_measured():
    partly = labelled_only(rows_of("partly", [0], inputs=range(83)), range(21))
    board = board_of(partly, rows_of("wholly", range(50), inputs=range(83)))
    assert "95.2% of 21, 62 missing" in repr(board)
    assert (board.best, board["partly"].ruling) == (None, "incomplete")


def test_a_row_that_would_lose_even_if_all_its_gaps_passed_is_worse():
    board = board_of(rows_of("a"), labelled_only(rows_of("b", range(20)), range(20)))
    assert rulings(board) == {"a": "best", "b": "worse"}


def test_a_row_with_no_label_has_no_rate():
    usage = {"model": "m", "input_tokens": 10, "output_tokens": 10}
    parts = rows_of("a", **usage), without("label", rows_of("b", good="Yes!", **usage))
    board = board_of(*parts, prices={"m": (1, 1)})
    assert (board["b"].ruling, board["b"].scores["labels"].rate.value) == ("incomplete", None)
    assert "none measured" in lg.plot(board)._repr_mimebundle_()["image/svg+xml"]


@pytest.mark.parametrize(("bad", "rate"), [(range(40), "0.0%"), ([0], "97.5%")])
def test_a_tie_has_no_best(bad, rate):
    board = board_of(rows_of("a", bad), rows_of("b", bad))
    assert (board.best, rulings(board)) == (None, {"a": "tied", "b": "tied"})
    assert board.contenders == ["a", "b"]
    assert f"Tied at {rate}: a, b" in repr(board)


def test_the_labels_of_one_input_rank_nothing():
    parts = [labelled_only(rows, [0]) for rows in (rows_of("a", range(1, 30)), rows_of("b", [0]))]
    assert (board_of(*parts).best, board_of(*parts).contenders) == (None, [])
    assert "too few of the 40" in repr(board_of(*parts))
    by_checks = board_of(*parts, checks=[AGREES])
    assert (by_checks.target, by_checks.best) == ("agrees", "b")


def test_the_samples_of_an_input_count_as_one_input():
    def samples(variant, bad):
        rows = rows_of(variant, bad, inputs=range(4))
        return [r | {"id": f"{r['id']}#{n}", "group": r["id"]} for r in rows for n in range(25)]

    score = board_of(samples("a", []), samples("b", [0, 1]))["b"].scores["labels"]
    assert (score.outputs, score.rate.total) == (100, 4)
    assert score.difference.high > 0


def test_cost_and_latency_are_shown_and_an_unknown_price_stays_unknown():
    usage = {"input_tokens": 1000, "output_tokens": 100}
    timed = [row | {"latency_ms": n + 1} for n, row in enumerate(rows_of("a", model="m1", **usage))]
    parts = timed, rows_of("b", model="m2", **usage), rows_of("c", model="not-listed", **usage)
    board = board_of(*parts, prices={"m1": (2, 10), "m2": (0.02, 0.1)})
    assert board["a"].cost == pytest.approx(0.003)
    assert (board["a"].median_ms, board["a"].p95_ms) == (20.5, 38)
    assert (board["c"].cost, board["c"].input_tokens, board["c"].p95_ms) == (None, 1000, None)
    assert "No price is known for not-listed" in repr(board)
    assert "the very same outputs: a, b, c" in repr(board)

    def picture(board):
        return lg.plot(board)._repr_mimebundle_()["image/svg+xml"]

    assert "their cost is unknown: 1" in picture(board)
    assert "No cost is known" in picture(board_of(*parts))


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (rows_of("a"), {}, "every case has the `variant` a"),
        (rows_of("a") + rows_of("b"), {"by": "varient"}, "did you mean `variant`"),
        (rows_of("a", model="m") + rows_of("b"), {"by": "model"}, "`model` is empty in 40 cases"),
        (rows_of("a") + rows_of("b", inputs=[50]), {}, "share no input"),
        (without("label", rows_of("a") + rows_of("b")), {}, "nothing to rank by"),
        (rows_of("a") + rows_of("b"), {"target": "checks"}, "nothing to rank by"),
        (
            without("label", rows_of("a") + rows_of("b")),
            {"target": "labels", "checks": [AGREES]},
            "is measured by the labels",
        ),
    ],
)
def test_what_cannot_be_compared_is_refused_with_its_cause(rows, options, cause):
    with pytest.raises(lg.LlmgateError, match=cause):
        board_of(rows, **options)
