"""Does a gate with no Python give tau-bench's reward, and does `expected-calls` agree with agentevals?

python benchmarks/agents.py DATA PYTHON    (a Python that has agentevals)
"""

import json
import os
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import llmgate_nb as lg

Row = dict[str, Any]

TAU_CHECKS = """
  - id: right-changes
    type: expected-calls
    value_from: expected_calls
    only: [book_*, cancel_*, send_certificate, update_*]
    skip_failed: ^Error
  - id: tells-the-user
    type: contains-all
    value_from: must_say
    turns: any
    ignore_case: true
    ignore_characters: ","
"""
# Our `match` and `arguments`, with agentevals' names for them. Its `subset` swaps the two sides,
# and so its words for arguments. Its `unordered` tests both ways, so it has no `partial`.
SHARED_MODES = {
    ("exact", "exact"): ("strict", "exact"),
    ("exact", "partial"): ("strict", "superset"),
    ("exact", "ignore"): ("strict", "ignore"),
    ("unordered", "exact"): ("unordered", "exact"),
    ("unordered", "ignore"): ("unordered", "ignore"),
    ("at-least", "exact"): ("superset", "exact"),
    ("at-least", "partial"): ("superset", "superset"),
    ("at-least", "ignore"): ("superset", "ignore"),
    ("at-most", "exact"): ("subset", "exact"),
    ("at-most", "partial"): ("subset", "subset"),
    ("at-most", "ignore"): ("subset", "ignore"),
}
UNEXPLAINED = "unexplained"


def read_lines(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def failures(checks: str, rows: list[Row], scratch: Path) -> list[Row]:
    (scratch / "cases.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (scratch / "a.gate.yaml").write_text(f"format: 1\ncases: cases.jsonl\nchecks:\n{checks}")
    verdict = lg.run_gate(scratch / "a.gate.yaml", failures=scratch / "failures.jsonl")
    if verdict.error:
        sys.exit(verdict.error)
    return read_lines(scratch / "failures.jsonl")


def reward(tau: list[Row], scratch: Path) -> bool:
    failed = {failure["case"] for failure in failures(TAU_CHECKS, tau, scratch)}
    differing = [row for row in tau if (row["id"] in failed) != (row["label"] == "fail")]
    print(f"tau-bench's reward: the same on {len(tau) - len(differing)} of {len(tau)}")
    for row in differing:
        print(f"  {row['id']}: the reward says {row['label']}")
    return len(tau) - len(differing) >= 195


def as_messages(calls: list[Row]) -> list[Row]:
    """One call a message, since agentevals' `strict` compares messages and not only calls."""
    functions = ({"name": c["name"], "arguments": json.dumps(c["arguments"])} for c in calls)
    messages = [
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": f"c{n}", "type": "function", "function": function}],
        }
        for n, function in enumerate(functions)
    ]
    return [*messages, {"role": "assistant", "content": "Done."}]


def tau_pairs(tau: list[Row]) -> list[tuple[list[Row], list[Row]]]:
    def calls_of(row: Row) -> list[Row]:
        made = (c["function"] for message in row["output"] for c in message.get("tool_calls") or ())
        return [{"name": call["name"], "arguments": json.loads(call["arguments"])} for call in made]

    return [(calls_of(row), row["expected_calls"]) for row in tau]


def random_pairs(size: int) -> list[tuple[list[Row], list[Row]]]:
    """Few names and values, and calls that are edits of those expected, so that many nearly fit."""
    chance = random.Random(0)

    def call() -> Row:
        keys = chance.sample("xy", chance.randint(0, 2))
        return {"name": chance.choice("ab"), "arguments": {k: chance.randint(2, 3) for k in keys}}

    def edited(old: Row) -> Row:
        widened = old | {"arguments": call()["arguments"] | old["arguments"]}
        return chance.choice([old, old, old, widened, widened, call()])

    pairs = []
    for _ in range(size):
        expected = [call() for _ in range(chance.randint(1, 4))]
        made = [edited(old) for old in expected if chance.random() < 0.9]
        made += [call() for _ in range(chance.choice([0, 0, 1]))]
        if chance.random() < 0.5:
            chance.shuffle(made)
        pairs.append((made, expected))
    return pairs


def has_more_keys(found: Any, wanted: Any) -> bool:
    """Our rule for `partial`, which holds at any depth."""
    if isinstance(found, dict) and isinstance(wanted, dict):
        return all(key in found and has_more_keys(found[key], wanted[key]) for key in wanted)
    if isinstance(found, list) and isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(has_more_keys, found, wanted))
    return bool(found == wanted)


def has_more_top_keys(found: Row, wanted: Row) -> bool:
    """agentevals' rule."""
    return wanted.items() <= found.items()


def can_be_paired(
    made: list[Row], expected: list[Row], match: str, rule: Callable[[Row, Row], bool]
) -> bool:
    """By trying every pairing."""

    def fits(one: Row, wanted: Row) -> bool:
        return one["name"] == wanted["name"] and rule(one["arguments"], wanted["arguments"])

    if match == "at-least":
        return any(all(map(fits, some, expected)) for some in permutations(made, len(expected)))
    return any(all(map(fits, made, some)) for some in permutations(expected, len(made)))


def cause(made: list[Row], expected: list[Row], mode: tuple[str, str], we_pass: bool) -> str:
    match, arguments = mode
    if match == "at-least" and made and not expected and not we_pass:
        return "an empty list allows no call here, and any call there"
    if we_pass and arguments == "partial" and match != "exact":
        if can_be_paired(made, expected, match, has_more_top_keys):
            return "a pairing exists, and agentevals' greedy search misses it"
        if can_be_paired(made, expected, match, has_more_keys):
            return "an object inside an argument has more keys, which only we allow"
    return UNEXPLAINED


def agreement(
    name: str, pairs: list[tuple[list[Row], list[Row]]], python: str, scratch: Path
) -> bool:
    rows = [
        {"id": str(n), "output": as_messages(made), "expected": as_messages(expected)}
        for n, (made, expected) in enumerate(pairs)
    ]
    theirs = subprocess.run(
        [python, Path(__file__).with_name("with_agentevals.py")],
        input=json.dumps({"modes": list(SHARED_MODES.values()), "rows": rows}).encode(),
        env=os.environ | {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"},
        stdout=subprocess.PIPE,
        check=True,
    )
    causes: Counter[str] = Counter()
    passes = 0
    for mode, verdicts in zip(SHARED_MODES, json.loads(theirs.stdout), strict=True):
        check = f"- {{type: expected-calls, value_from: expected, match: {mode[0]}, arguments: {mode[1]}}}"
        failed = {int(failure["case"]) for failure in failures(check, rows, scratch)}
        passes += len(rows) - len(failed)
        for n, they_pass in enumerate(verdicts):
            if they_pass == (n in failed):
                causes[cause(*pairs[n], mode, not they_pass)] += 1
    total = len(rows) * len(SHARED_MODES)
    print(
        f"agentevals, {name}: the same on {total - causes.total():,} of {total:,}; we pass {passes:,}"
    )
    for why, times in causes.most_common():
        print(f"  {times:,}: {why}")
    return UNEXPLAINED not in causes


def main(data: Path, python: str, scratch: Path) -> bool:
    tau = read_lines(data / "tau_airline.jsonl")
    met = reward(tau, scratch)
    met &= agreement("tau-bench's calls", tau_pairs(tau), python, scratch)
    return agreement("random calls", random_pairs(1000), python, scratch) and met


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        sys.exit(0 if main(Path(sys.argv[1]), sys.argv[2], Path(temporary)) else 1)
