"""Reproduce published figures on LLMBar and Topical-Chat, through the public API alone.

python benchmarks/published_judges.py DATA_FOLDER
"""

import json
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import llmgate_nb as lg

ORDERS = {"False": "verdict_original_order", "True": "verdict_swapped_order"}


def read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def llmbar(data: Path, folder: Path) -> bool:
    rows = read(data / "llmbar_swap.jsonl")
    published = json.loads((data / "llmbar_published.json").read_bytes())
    # The file has no texts. A pass says that output 1 is the better of the pair.
    pairs = {
        r["group"]: {"id": r["group"], "output": "", "subset": r["subset"], "label": r["gold"] == 1}
        for r in rows
    }
    study = lg.Study(folder, list(pairs.values()))
    study.add_judgements(
        [
            {
                "id": r["group"],
                "judge": r["judge"],
                "repeat": 0,
                "variant": order,
                "score": r[column] and 2 - r[column],
            }
            for r in rows
            for order, column in ORDERS.items()
        ]
    )
    stated = re.search(
        r"out of 419: (.*)\. GPT-4 accuracy", (data / "README.md").read_text("utf-8")
    )[1]
    wanted_flips = {name: int(n) for name, n in re.findall(r"([A-Z][\w-]+) (\d+)", stated)}
    flips = {result.judge: result.order_flipped for result in study.stability()}
    print("LLMBar: verdicts changed by the swap")
    for judge, flipped in flips.items():
        print(f"  {judge}: {flipped}; stated {wanted_flips[judge]}")
    matches = []
    for subset in dict.fromkeys(pair["subset"] for pair in pairs.values()):
        part = lg.Study(folder, [pair for pair in pairs.values() if pair["subset"] == subset])
        stability = part.stability()
        for result in part.agreement():
            right, swapped = result.by_order, stability[result.judge].order_flipped
            ours = {f"correct_{name}": f"{r.count} / {r.total}" for name, r in right.items()}
            ours["equal"] = f"{swapped.total - swapped.count} / {swapped.total}"
            theirs = published[result.judge][subset]
            average = 50 * sum(right[order].value for order in ORDERS)
            matches += [theirs[key].startswith(f"{text} =") for key, text in ours.items()]
            matches.append(abs(average - float(theirs["correct_average"].rstrip("%"))) < 1e-9)
            if (result.judge, subset) == ("GPT-4", "Natural"):
                print(f"  GPT-4's accuracy on Natural: {average:.1f}%")
    print(f"  {sum(matches)} of {len(matches)} published figures match")
    return (
        all(matches) and {judge: flipped.count for judge, flipped in flips.items()} == wanted_flips
    )


def topical_chat(data: Path, folder: Path) -> bool:
    rows = read(data / "topicalchat_geval_x20.jsonl")
    study = lg.Study(
        folder, [{"id": row["id"], "output": "", "human": row["human"]} for row in rows]
    )
    study.add_judgements(
        [
            {"id": row["id"], "judge": row["criterion"], "repeat": repeat, "score": score}
            for row in rows
            for repeat, score in enumerate(row["scores"])
        ]
    )
    stability, table = study.stability(), (data / "README.md").read_text("utf-8")
    print("Topical-Chat: failed judgements | Pearson's r | Krippendorff's alpha")
    held = True
    for result in study.agreement(score_column="human"):
        ours = f"{result.failed} | {result.pearson:.4f} | {stability[result.judge].alpha:.4f}"
        stated = bool(re.search(rf"\| {result.judge} .* \| {re.escape(ours)} \|", table))
        print(f"  {result.judge}: {ours}; as stated: {stated}")
        held &= stated
    return held


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        results = [
            run(Path(sys.argv[1]), Path(scratch, run.__name__)) for run in (llmbar, topical_chat)
        ]
    sys.exit(not all(results))
