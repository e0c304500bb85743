"""The local faithfulness judge on RAGTruth's answers, beside a count of words that the passages lack.

python benchmarks/local_faithfulness.py DATA_FOLDER

It also calibrates the judge.
"""

import re
import sys
from collections import defaultdict
from pathlib import Path

import msgspec
import numpy as np
from calibration import gains_on_shuffled_labels, report
from sklearn.metrics import roc_auc_score

import llmgate_nb as lg
from llmgate_nb.cases.case import to_row
from llmgate_nb.judges.faithfulness import Claim
from llmgate_nb.judges.local import score_by_count
from llmgate_nb.statistics.intervals import rate

RESAMPLES = 2000
STUDY = Path(".llmgate/ragtruth")


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def main(data: Path) -> None:
    # The study is kept, so that a run which was interrupted goes on.
    study = lg.Study(STUDY, lg.load(data / "ragtruth_qa.jsonl"))
    run = study.judge(lg.judges.LocalFaithfulness("faithful", threshold=1))["faithful"]
    if run.failed or run.skipped_cases:
        sys.exit(f"Not every case was judged: {run}")
    cases, judged = study.cases, study.judgements(judge="faithful")
    bad = np.array([case.label == "fail" for case in cases])
    absent = [
        [word not in known for word in words(case.output)]
        for case in cases
        for known in [set(words(" ".join([case.input, *case.contexts])))]
    ]
    signals = {
        "the judge's score (share of sentences supported)": [-row["score"] for row in judged],
        "its number of unsupported sentences": [
            sum(claim["passage"] is None for claim in row["details"]["claims"]) for row in judged
        ],
        "baseline: share of words absent from passages and input": [np.mean(row) for row in absent],
        "baseline: number of such words": [sum(row) for row in absent],
    }
    groups = defaultdict(list)
    for index, case in enumerate(cases):
        groups[case.group].append(index)
    clusters = list(groups.values())
    picks = np.random.default_rng(1).integers(len(clusters), size=(RESAMPLES, len(clusters)))
    samples = [np.concatenate([clusters[n] for n in pick]) for pick in picks]
    print(
        f"AUROC on {len(cases)} answers, {bad.sum()} with a hallucination; bootstrap over {len(clusters)} questions"
    )
    for name, values in signals.items():
        signal = np.array(values)
        low, high = np.quantile(
            [roc_auc_score(bad[rows], signal[rows]) for rows in samples], [0.025, 0.975]
        )
        print(f"  {name}: {roc_auc_score(bad, signal):.3f} ({low:.3f} to {high:.3f})")
    agreement = study.agreement()["faithful"]
    print(f"  At a threshold of 1, bad answers failed: {agreement.true_negative_rate}")
    print(f"  Good answers passed: {agreement.true_positive_rate}")

    # The two ways of scoring share their claims, so the model need not run twice.
    claims = [msgspec.convert(row["details"]["claims"], list[Claim]) for row in judged]
    by_count = [
        {"id": case.id, "judge": "by-count", "repeat": 0, "score": score_by_count(found)}
        for case, found in zip(cases, claims, strict=True)
    ]
    study.add_judgements(by_count, threshold=1)
    print("Calibration: held-out balanced accuracy, before and after")
    report('scoring="share"', study, "faithful")
    report('scoring="count"', study, "by-count")
    claimed = gains_on_shuffled_labels(STUDY, [to_row(case) for case in cases], "by-count")
    print(f"  Gains claimed on shuffled labels: {rate(sum(claimed), len(claimed))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
