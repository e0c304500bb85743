"""What `study.suggest()`, with its defaults, catches on held-out public outputs.

python benchmarks/suggestions.py DATA_FOLDER [SET…]
"""

import json
import random
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import llmgate_nb as lg

Row = dict[str, Any]
SEEDS, SHUFFLES, SECONDS = 10, 20, 20
# The share of bad outputs that we aim to catch, and the most of good ones that may fail.
TARGETS = {
    "srag_rate_context": (0.99, 0.01),
    "srag_paraphrase_questions": (0.99, 0.01),
    "srag_generate_answers_with_confidence": (0.99, 0.01),
    "bfcl_fc": (0.45, 0.02),
    "ragtruth_qa": (0.35, 0.05),
    "tau_airline": (0, 0.05),  # No aim was set for what it catches.
}
BFCL_TYPES = {"dict": "object", "float": "number", "tuple": "array"}


def json_schema(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    converted = {key: json_schema(value) for key, value in schema.items()}
    if isinstance(kind := converted.get("type"), str):
        converted["type"] = BFCL_TYPES.get(kind, kind)
        if kind == "any":
            del converted["type"]
    return converted


def in_openai_shape(row: Row) -> Row:
    """OpenAI allows no dot in a name, so the tool and its calls both get underscores."""
    tool = row["tool"]
    function = {
        "name": tool["name"].replace(".", "_"),
        "parameters": json_schema(tool["parameters"]),
    }
    try:
        calls = [
            {
                "type": "function",
                "function": {"name": name.replace(".", "_"), "arguments": arguments},
            }
            for call in json.loads(row["output"])
            for name, arguments in call.items()
        ]
        message = {"role": "assistant", "content": None, "tool_calls": calls}
    except (ValueError, AttributeError, TypeError):
        message = {"role": "assistant", "content": row["output"]}
    kept = {key: row[key] for key in ("id", "input", "label", "model", "group")}
    return kept | {
        "output": [message],
        "tools": [{"type": "function", "function": tool | function}],
    }


def read(data: Path, name: str) -> list[Row]:
    rows = map(json.loads, (data / f"{name}.jsonl").read_bytes().splitlines())
    return list(map(in_openai_shape, rows) if name == "bfcl_fc" else rows)


def suggestions(rows: list[Row], seeds: int) -> Iterator[tuple[Any, float]]:
    with TemporaryDirectory() as folder:
        study = lg.Study(folder, rows)
        for seed in range(seeds):
            start = time.perf_counter()
            yield study.suggest(seed=seed), time.perf_counter() - start


def measure(name: str, rows: list[Row]) -> bool:
    runs, seconds = zip(*suggestions(rows, SEEDS), strict=True)
    caught, failed = (
        [getattr(r, rate).value for r in runs] for rate in ("caught", "falsely_failed")
    )
    print(
        f"{name}: caught {fmean(caught):.1%} ({min(caught):.1%} to {max(caught):.1%}), failed "
        f"{fmean(failed):.1%} ({min(failed):.1%} to {max(failed):.1%}); {len(rows):,} cases in at most "
        f"{max(seconds):.1f} s; {', '.join(check.id for check in runs[0])}"
    )
    model_of = {row["id"]: row.get("model", "one model") for row in rows}
    flags = defaultdict(list)
    for case in (case for run in runs for case in run.cases):
        flags[model_of[case["id"]], case["bad"]].append(bool(case["failed"]))
    for model in sorted(set(model_of.values())):
        bad, good = (
            f"{fmean(side):.1%} of {len(side) // SEEDS}" if side else "none"
            for side in (flags[model, True], flags[model, False])
        )
        print(f"  {model}: caught {bad}, failed {good}", flush=True)
    least, most = TARGETS[name]
    if fmean(caught) < least:
        print(f"  short of the aim of {least:.0%} caught")
    return fmean(caught) >= least and fmean(failed) <= most and max(seconds) < SECONDS


def shuffled(rows: list[Row]) -> bool:
    quiet = 0
    for seed in range(SHUFFLES):
        labels = random.Random(seed).sample([row["label"] for row in rows], len(rows))
        [(run, _)] = suggestions([r | {"label": x} for r, x in zip(rows, labels, strict=True)], 1)
        quiet += not run
    print(f"  labels shuffled: nothing suggested in {quiet} of {SHUFFLES}", flush=True)
    return quiet >= SHUFFLES - 1


def long_texts(rows: list[Row]) -> bool:
    """RAGTruth's are the longest texts here. Copies of them time 2,000 such cases."""
    many = [row | {"id": str(n)} for n, row in enumerate((rows * 3)[:2000])]
    [(_, seconds)] = suggestions(many, 1)
    print(f"  2,000 such cases take {seconds:.1f} s")
    return seconds < SECONDS


def main(data: Path, names: list[str]) -> bool:
    results = []
    for name in names or TARGETS:
        rows = read(data, name)
        results += [measure(name, rows), shuffled(rows), name != "ragtruth_qa" or long_texts(rows)]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), sys.argv[2:]))
