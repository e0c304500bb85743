"""Do the printed intervals and rulings hold when each input has several outputs? A seeded simulation.

Usage: grouped_data.py [TRIALS]. Every figure comes from a Study, a gate, a nightly or the advice of `diff`.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from advice import JUDGE, version
from scipy.stats import ttest_rel

import llmgate_nb as lg
from llmgate_nb.review.advice.compare import compare_advice

# Each input has its own chances, drawn from beta distributions with these shapes.
GOOD = 1.4, 0.6  # That an output is good.
RIGHT = 1.6, 0.4  # That the judge, or the check, is right about it.
FLIPS = 0.2, 1.8  # That a noisy judge fails it.
IS_GOOD = lg.checks.Contains(id="good", value="good")
Found = Iterator[tuple[str, bool]]


class Shape(NamedTuple):
    inputs: int
    samples: tuple[int, ...]  # The inputs take turns to have each of these numbers.
    named_by: str | None  # With None, only the equal `input` shows what belongs together.

    def __str__(self) -> str:
        return f"{self.inputs} x {'/'.join(map(str, self.samples))}, {self.named_by or 'ids only'}"

    @property
    def owners(self) -> np.ndarray:
        """Each case's input."""
        return np.repeat(range(self.inputs), np.resize(self.samples, self.inputs))

    def rows(self, good: np.ndarray) -> list[dict]:
        return [
            {
                "id": f"c{n}",
                "input": f"Question {owner}",
                "output": f"{'good' if ok else 'bad'} {n}",
            }
            | ({self.named_by: f"q{owner}"} if self.named_by else {})
            for n, (owner, ok) in enumerate(zip(self.owners, good, strict=True))
        ]


SHAPES = (
    Shape(30, (8,), "group"),
    Shape(10, (8,), None),
    Shape(40, (1, 2, 12), "sample_of"),
    Shape(60, (1,), None),
)
rng = np.random.default_rng(1)


def mean(shapes: tuple[float, float]) -> float:
    return shapes[0] / sum(shapes)


def draw(shape: Shape, chances: np.ndarray) -> np.ndarray:
    return rng.random(len(shape.owners)) < chances[shape.owners]


def judged(folder: str, rows: list[dict], scores: dict[str, np.ndarray]) -> lg.Study:
    """`scores` has, by judge, a row for each repeat."""
    study = lg.Study(folder, rows)
    study.add_judgements(
        [
            {"id": row["id"], "judge": judge, "repeat": repeat, "score": int(score)}
            for judge, repeats in scores.items()
            for repeat, run in enumerate(repeats)
            for row, score in zip(rows, run, strict=True)
        ]
    )
    return study


def intervals(shape: Shape) -> Found:
    """Whether each covers the truth."""
    good, right = (draw(shape, rng.beta(*shapes, shape.inputs)) for shapes in (GOOD, RIGHT))
    flips, passes = rng.beta(*FLIPS, shape.inputs), good == right
    rows = shape.rows(good)
    for row, owner, ok, fine in zip(rows, shape.owners, good, passes, strict=True):
        output = {"class": "ab"[(owner + (not ok)) % 2], "id": row["id"], "fine": bool(fine)}
        row |= {
            "output": json.dumps(output),
            "expected": {"class": "ab"[owner % 2]},
            "label": bool(ok),
        }
    scores = {"judge": [passes], "noisy": [~draw(shape, flips) for _ in range(2)]}
    study = judged("all", rows, scores)
    accuracy, agreement = study.accuracy("$.class"), study.agreement()["judge"]
    stability, recall = study.stability()["noisy"], accuracy.to_frame().iloc[0]
    evidence = study.evaluate([lg.checks.Equals(path="$.fine", value=True)])
    a, b = FLIPS
    disagree = 2 * a * b / (a + b) / (a + b + 1)
    estimates = {
        "accuracy": (accuracy.overall, mean(GOOD)),
        "fields": (study.fields()["$.class"], mean(GOOD)),
        "failure_rate, all labelled": (study.failure_rate()["judge"].estimate, 1 - mean(GOOD)),
        "agreement, true positives": (agreement.true_positive_rate, mean(RIGHT)),
        "agreement, true negatives": (agreement.true_negative_rate, mean(RIGHT)),
        "stability, flips": (stability.flipped, disagree),
        "stability, two runs disagree": (stability.disagreement, disagree),
        "evaluate, falsely failed": (evidence.falsely_failed, 1 - mean(RIGHT)),
    }
    if evidence.caught.value is not None:
        estimates["evaluate, caught"] = evidence.caught, mean(RIGHT)
    for name, labelled in (
        ("a third of the cases", rng.random(len(rows)) < 1 / 3),
        ("half of the inputs", shape.owners < shape.inputs / 2),
    ):
        some = [
            row if kept else row | {"label": None} for row, kept in zip(rows, labelled, strict=True)
        ]
        found = lg.Study("all", some).failure_rate()["judge"].estimate
        estimates[f"failure_rate, {name} labelled"] = found, 1 - mean(GOOD)
    a, b = GOOD
    for name, ask, truth in (
        ("calibrate", lambda: study.calibrate("judge").before, mean(RIGHT)),
        (
            "reliability",
            lambda: study.reliability().pass_all(2),
            a * (a + 1) / (a + b) / (a + b + 1),
        ),
    ):
        try:
            estimates[name] = ask(), truth
        except lg.LlmgateError:  # It takes more inputs, or more samples.
            continue
    for name, (estimate, truth) in estimates.items():
        yield f"covers: {name}", estimate.low <= truth <= estimate.high
    yield "covers: accuracy, recall", recall["recall_low"] <= mean(GOOD) <= recall["recall_high"]


def recordings(shape: Shape) -> dict[str, np.ndarray]:
    """An app, the same again, and two that lose ten points: everywhere, or on inputs that break."""
    chances, kept = rng.beta(*GOOD, shape.inputs), 1 - 0.1 / mean(GOOD)
    return {
        "old": draw(shape, chances),
        "equal": draw(shape, chances),
        "all slip": draw(shape, chances * kept),
        "some break": draw(shape, chances * (rng.random(shape.inputs) < kept)),
    }


def comparisons(shape: Shape) -> Found:
    apps = recordings(shape)
    old = lg.Study("old", shape.rows(apps["old"]))
    for name in ("equal", "all slip", "some break"):
        result = old.compare(shape.rows(apps[name]), checks=[IS_GOOD])["good"]
        shares = [
            np.bincount(shape.owners, apps[n]) / np.bincount(shape.owners) for n in ("old", name)
        ]
        test, truth = ttest_rel(*shares), 0 if name == "equal" else -0.1
        yield f"covers: compare, {name}", result.difference.low <= truth <= result.difference.high
        if name == "equal":
            yield "equal told apart: compare", result.ruling != "no clear change"
            yield "for reference, equal told apart: t-test", test.pvalue < 0.05
        else:
            yield f"finds {name}: compare", result.ruling == "worse"
            yield f"finds {name}: t-test", test.pvalue < 0.05 and test.statistic > 0
    rows = [row | {"variant": name} for name in ("old", "equal") for row in shape.rows(apps[name])]
    board = lg.Study("both", rows).leaderboard(checks=[IS_GOOD])
    rate = board["old"].scores["good"].rate
    yield "covers: leaderboard", rate.low <= mean(GOOD) <= rate.high
    yield "equal told apart: leaderboard", any(row.ruling == "worse" for row in board)


def shared_luck(shape: Shape) -> Found:
    """Two apps that are as good as each other, but good at different inputs."""
    apps = {name: shape.rows(draw(shape, rng.beta(*GOOD, shape.inputs))) for name in "ab"}
    ruling = lg.Study("a", apps["a"]).compare(apps["b"], checks=[IS_GOOD])["good"].ruling
    yield "equal told apart: compare, other strengths", ruling != "no clear change"
    rows = [row | {"variant": name} for name in apps for row in apps[name]]
    board = lg.Study("both", rows).leaderboard(checks=[IS_GOOD])
    yield "equal told apart: leaderboard, other strengths", any(r.ruling == "worse" for r in board)


def in_ci(shape: Shape) -> Found:
    """Advice, a floor and the nightly's table."""
    apps, versions = recordings(shape), {}
    for name in ("old", "equal", "all slip"):
        rows = [
            row | {"judged": "pass" if "good" in row["output"] else "fail"}
            for row in shape.rows(apps[name])
        ]
        versions[name] = version(Path(name), rows, advise=True)
    for name, truth in (("equal", 0), ("all slip", -0.1)):
        [advice] = compare_advice(versions["old"], versions[name], "").judges
        change = advice.figures.difference
        yield f"covers: advice, {name}", change.low <= truth <= change.high
        if name == "equal":
            yield "equal told apart: advice", advice.ruling in ("better", "worse")
        else:
            yield "finds all slip: advice", advice.ruling == "worse"
    try:
        lg.Study("floor", "old/cases.jsonl").export("f.gate.yaml", [IS_GOOD], on_failures="floor")
    except lg.LlmgateError:  # Too few inputs pass for a floor.
        return
    night = lg.nightly.run("f.advisory.yaml", cases="equal/cases.jsonl").to_frame().iloc[0]
    yield "covers: nightly", night["passed_low"] <= mean(GOOD) <= night["passed_high"]
    Path("old/cases.jsonl").write_bytes(Path("equal/cases.jsonl").read_bytes())
    yield "false alarms: floor", lg.run_gate("f.gate.yaml").status != "pass"


def each_loses_one() -> str:
    shape = SHAPES[0]
    before, after = (shape.rows(np.arange(240) % 8 >= lost) for lost in (0, 1))
    result = lg.Study("one", before).compare(after, checks=[IS_GOOD])["good"]
    return result.ruling


def trial(experiment: Callable[[Shape], Found], shape: Shape) -> list[tuple[str, bool]]:
    with (
        TemporaryDirectory() as scratch,
        chdir(scratch),
        redirect_stdout(StringIO()),
        redirect_stderr(StringIO()),
    ):
        Path(".git").mkdir()  # Where the search for the judge's module ends.
        Path("labels.py").write_text(JUDGE)
        try:
            return list(experiment(shape))
        finally:
            sys.modules.pop("labels", None)


def misses_aim(name: str, shares: dict[str, float], trials: int) -> bool:
    """Beyond two standard errors of the simulation."""
    share, kind = shares[name], name.partition(":")[0]
    if kind.startswith("finds"):
        return name.endswith("compare") and share < shares[f"{kind}: t-test"] - 0.1
    wrong = 1 - share if kind == "covers" else share
    aim = {"covers": 0.07, "equal told apart": 0.05, "false alarms": 0.01}.get(kind, 1)
    return wrong > aim + 2 * (aim * (1 - aim) / trials) ** 0.5


def main(trials: int) -> bool:
    with TemporaryDirectory() as scratch, chdir(scratch):
        ruling = each_loses_one()
    print(f"Every input loses one sample of its 8: {ruling}")
    is_met = ruling == "worse"
    for shape in SHAPES:
        found = defaultdict(list)
        times = {intervals: trials, comparisons: trials, shared_luck: trials, in_ci: trials // 5}
        for experiment, number in times.items():
            for _ in range(number):
                for name, happened in trial(experiment, shape):
                    found[name].append(happened)
        shares = {name: float(np.mean(each)) for name, each in found.items()}
        print(f"\n{shape}")
        for name in sorted(found):
            missed = misses_aim(name, shares, len(found[name]))
            print(
                f"  {name}: {shares[name]:.1%} of {len(found[name]):,}{', MISSED' if missed else ''}",
                flush=True,
            )
            is_met &= not missed
    return is_met


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 1000))
