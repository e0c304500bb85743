"""The workload in DeepEval's quickest way: each metric measured directly, with no test run or report.

It has no metric without a model for a schema or an edit distance, so those two are plain code.
"""

import json
import sys
from pathlib import Path
from typing import Literal

from deepeval.metrics import PatternMatchMetric
from deepeval.test_case import LLMTestCase
from pydantic import BaseModel, ValidationError
from rapidfuzz.distance.Levenshtein import distance

PATTERNS = (
    '.*"reply".*',
    "(?i).*THANK YOU.*",
    "(?!.*as an AI).*",
    r".*REF-\d{6}.*",
    r"\{.*",
    ".*(billing|bug|account).*",
)


class Reply(BaseModel):
    category: Literal["billing", "bug", "account"]
    reply: str


metrics = [PatternMatchMetric(pattern=pattern) for pattern in PATTERNS]
for row in map(json.loads, Path("cases.jsonl").read_text().splitlines()):
    case = LLMTestCase(input="x", actual_output=row["output"])
    scores = [metric.measure(case, _show_indicator=False) for metric in metrics]
    try:
        scores.append(bool(Reply.model_validate_json(row["output"])))
    except ValidationError:
        scores.append(False)
    if not all([*scores, distance(row["output"], row["expected"], score_cutoff=20) <= 20]):
        print(row["id"])
sys.exit(1)
