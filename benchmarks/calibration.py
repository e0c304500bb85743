"""`calibrate` on a published judge's scores for Topical-Chat, and on shuffled labels.

python benchmarks/calibration.py DATA_FOLDER
"""

import json
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import llmgate_nb as lg
from llmgate_nb.statistics.intervals import rate

SHUFFLES = 100
# A reply is good if people's mean rating is above this, and the judge starts from it too.
MIDDLES = {"naturalness": 2, "coherence": 2, "engagingness": 2, "groundedness": 0.5}


def report(name: str, study: lg.Study, judge: str) -> None:
    found = study.calibrate(judge)
    ruling = "better" if found.better else "no better"
    print(
        f"  {name}, {found.after.total} cases: {found.before} to {found.after}, "
        f"at {found.candidate.threshold:g}; {ruling} (p = {found.p_value:.2g})"
    )


def gains_on_shuffled_labels(folder: Path, rows: list[dict[str, Any]], judge: str) -> list[bool]:
    labels, chance = [row["label"] for row in rows], random.Random(1)
    claimed = []
    for _ in range(SHUFFLES):
        chance.shuffle(labels)
        shuffled = [row | {"label": label} for row, label in zip(rows, labels, strict=True)]
        claimed.append(lg.Study(folder, shuffled).calibrate(judge).better)
    return claimed


def main(data: Path, scratch: Path) -> None:
    lines = (data / "topicalchat_geval_x20.jsonl").read_bytes().splitlines()
    claimed = []
    print("Topical-Chat: held-out balanced accuracy, before and after")
    for criterion, middle in MIDDLES.items():
        rated = [row for row in map(json.loads, lines) if row["criterion"] == criterion]
        # The file has no texts.
        rows = [
            {"id": r["id"], "output": r["id"], "group": r["group"], "label": r["human"] > middle}
            for r in rated
        ]
        means = {
            r["id"]: sum(given) / len(given)
            for r in rated
            if (given := [score for score in r["scores"] if score is not None])
        }
        study = lg.Study(scratch / criterion, rows)
        study.add_judgements(
            [{"id": name, "judge": "mean", "repeat": 0, "score": x} for name, x in means.items()],
            threshold=middle,
        )
        report(criterion, study, "mean")
        claimed += gains_on_shuffled_labels(scratch / criterion, rows, "mean")
    print(f"  Gains claimed on shuffled labels: {rate(sum(claimed), len(claimed))}")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
