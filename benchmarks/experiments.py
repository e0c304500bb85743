"""The leaderboard and the backtest, on 30 real models and on simulated equal ones.

Usage: experiments.py DATA. The labels of swaps_qa.jsonl, which a model made, play the judge.
"""

import json
import random
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import llmgate_nb as lg

SECONDS = 30
TRIALS = 400
OVERLAP = [lg.checks.Grounded(id=f"at-most-{n}-new-words", max=n) for n in (10, 20, 30, 40)]


def swaps(data: Path) -> list[dict]:
    def rows(name: str) -> list[dict]:
        return list(map(json.loads, (data / name).read_text().splitlines()))

    inputs = {row["id"]: row for row in rows("swaps_qa.inputs.jsonl")}
    return [inputs[row["group"]] | row for row in rows("swaps_qa.jsonl")]


def real_models(folder: str, rows: list[dict]) -> bool:
    study, start = lg.Study(folder, rows), time.perf_counter()
    board = study.leaderboard("model", checks=OVERLAP)
    seconds = [time.perf_counter() - start]
    passed = Counter(row["model"] for row in rows if row["label"] == "pass")
    outputs = Counter(row["model"] for row in rows)
    counts = {r.variant: (r.scores["labels"].passed, r.scores["labels"].outputs) for r in board}
    agrees = counts == {model: (passed[model], outputs[model]) for model in outputs}
    print(f"leaderboard: {seconds[0]:.1f} s; counts equal the file's: {agrees}")
    for row in board:
        print(f"  {row.variant}: {row.scores['labels'].rate.value:.1%}, {row.ruling}")
    for on_failures in ("floor", "baseline", "known"):
        start = time.perf_counter()
        result = study.backtest(OVERLAP, "model", on_failures=on_failures)
        seconds.append(time.perf_counter() - start)
        print(f"\nbacktest with {on_failures}: {seconds[-1]:.1f} s\n{result!r}")
    picks = study.suggest()
    print(f"\nsuggested checks:\n{picks!r}\n{study.backtest(picks, 'model')!r}")
    return agrees and max(seconds) < SECONDS


def equal_variants(folder: str) -> bool:
    """Each input has its own chance to pass, which is the same for every variant."""
    rng, worst = random.Random(1), 0
    for variants, inputs, shape in (
        (2, 139, (50, 50)),
        (2, 1000, (50, 50)),
        (3, 500, (50, 50)),
        (4, 30, (1, 1)),
        (4, 139, (9, 1)),
        (10, 139, (50, 50)),
        (30, 139, (1, 1)),
    ):
        wrong = 0
        for _ in range(TRIALS):
            chances = [rng.betavariate(*shape) for _ in range(inputs)]
            rows = [
                {"output": "", "group": n, "variant": variant, "label": rng.random() < chance}
                for variant in range(variants)
                for n, chance in enumerate(chances)
            ]
            wrong += any(row.ruling == "worse" for row in lg.Study(folder, rows).leaderboard())
        print(
            f'{variants} equal variants, {inputs} inputs, beta{shape}: "worse" in {wrong} of {TRIALS}'
        )
        worst = max(worst, wrong)
    return worst <= 0.05 * TRIALS + 2 * (0.05 * 0.95 * TRIALS) ** 0.5  # Two standard errors.


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        results = [real_models(scratch, swaps(Path(sys.argv[1]))), equal_variants(scratch)]
    sys.exit(not all(results))
