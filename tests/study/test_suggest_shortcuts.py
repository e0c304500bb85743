"""The search measures many candidates at once. Each must fail just the cases that the gate would."""

import json
import random

import numpy as np
import pytest

import llmgate_nb as lg
from llmgate_nb.gate.results import run_checks
from llmgate_nb.study.suggest.candidates import candidates, columns
from llmgate_nb.study.suggest.measurements import Measurements

WORDS = ["parcel", "Depot", "Straße", "track", "12", "3,400", "seven", "www.shop.example", "Ada"]
MARKS = ["no caf\u00e9 today", "No cafe\u0301 today", "NO CAFÉ TODAY"]


def text(seed, *, bad):
    draw = random.Random(seed)
    start = draw.choice(MARKS) if bad else "Thank you"
    return f"{start}, {' '.join(draw.choices(WORDS, k=draw.randint(1, 6)))}."


def plain(n, bad):
    return text(n, bad=bad)


def escaped_json(n, bad):
    whole = json.dumps([{"reply": text(n, bad=bad)}, {"reply": text(-n, bad=n % 25 == 1)}])
    return whole[:-9] if n % 20 == 0 else whole


def calls_or_words(n, bad):
    call = {"name": "send", "arguments": json.dumps({"body": text(n, bad=bad)})}
    if n % 3:
        return {"role": "assistant", "content": text(n, bad=bad)}
    return {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": call}]}


@pytest.mark.parametrize("output", [plain, escaped_json, calls_or_words])
def test_a_candidate_that_is_not_run_again_fails_what_its_check_fails(output):
    bad = np.arange(60) % 4 == 0
    cases = lg.load(
        [
            {
                "input": f"Where is parcel {n}?",
                "contexts": [text(n + 100, bad=False)],
                "output": output(n, bad[n]),
                "finish_reason": "length" if n == 7 else "stop",
            }
            for n in range(60)
        ]
    )
    found = candidates(Measurements(cases), columns(cases), ~bad, bad)
    exact = [candidate for candidate in found if candidate.exact]
    kinds = {type(candidate.check) for candidate in exact}
    assert {lg.checks.ContainsAny, lg.checks.Grounded, lg.checks.WordCount} <= kinds
    for candidate in exact:
        real = run_checks([candidate.check], cases)[candidate.check.id]
        assert candidate.fails.tolist() == [miss is not None for _, miss in real], candidate.check
