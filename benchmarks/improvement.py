"""`improve` with a real model, on a rule that the first rubric does not state.

python benchmarks/improvement.py DATA_FOLDER MODEL

The outputs are first sentences of RAGTruth's answers. A program labels them and writes the notes:
an answer fails if it speaks of the passages, which the person who asked has never seen.
The model is served at OPENAI_BASE_URL. Its replies are kept in .llmgate/improvement.
"""

import random
import re
import sys
from pathlib import Path
from typing import Any

import llmgate_nb as lg
from llmgate_nb.common.language import sentences

EACH_LABEL = 30
MAX_CALLS = 170
LONGEST = 130
RULE = re.compile(
    r"(?i)\bpassages?\b|\b(given|provided) (context|information|text)|information provided"
)
NOTE = "It refers to the passages, which the reader cannot see."


def sample(data: Path) -> list[dict[str, Any]]:
    """One short answer for each question, as many good as bad."""
    cases = list(lg.load(data / "ragtruth_qa.jsonl"))
    random.Random(0).shuffle(cases)
    rows: dict[str, dict[str, Any]] = {}
    for case in cases:
        first = next(iter(sentences(case.output)), "")
        label = "fail" if RULE.search(first) else "pass"
        wanted = sum(row["label"] == label for row in rows.values()) < EACH_LABEL
        if wanted and case.group not in rows and len(first) <= LONGEST and first.endswith("."):
            rows[case.group] = {"id": case.id, "input": case.input, "output": first, "label": label}
    return list(rows.values())


def main(data: Path, model: str) -> None:
    rows = sample(data)
    study = lg.Study(".llmgate/improvement", rows)
    if not study.labels():
        for row in rows:
            note = NOTE if row["label"] == "fail" else ""
            study.label(row["id"], row["label"], note=note, source="import")
    judge = lg.judges.Rubric(
        "good",
        "The output is a good start of an answer to the question.",
        model=model,
        temperature=0,
        max_tokens=120,
        structured=True,
        timeout=3600,
    )
    found = study.improve(judge, max_calls=MAX_CALLS, concurrency=2, rewriter={"max_tokens": 300})
    print(found)
    print(f"Criteria: {found.candidate.criteria}\nExamples: {len(found.candidate.examples)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
