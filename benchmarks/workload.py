"""The one seeded workload that the gate and its peers are timed on."""

import json
import random
from pathlib import Path

import yaml

GATE = r"""
format: 1
cases: cases.jsonl
checks:
  - id: shape
    type: json-schema
    value:
      type: object
      required: [category, reply]
      properties: {category: {enum: [billing, bug, account]}, reply: {type: string}}
  - {id: has-reply, type: contains, value: '"reply"'}
  - {id: thanks, type: contains, value: THANK YOU, ignore_case: true}
  - {id: no-disclaimer, type: contains, value: as an AI, negate: true}
  - {id: reference, type: regex, value: 'REF-\d{6}'}
  - {id: object, type: starts-with, value: '{'}
  - {id: category, type: contains-any, value: [billing, bug, account]}
  - {id: near, type: levenshtein, value_from: expected, max: 20}
"""
# The same, but that no check takes its value from the case.
FIXED_GATE = GATE.replace("levenshtein, value_from: expected, max: 20", "ends-with, value: '}'")


def write_cases(path: Path, total: int) -> set[str]:
    """JSON outputs of about 300 bytes, 5% of them bad. Returns the ids of those."""
    rng = random.Random(1)
    words = ["your", "order", "refund", "parcel", "will", "arrive", "today", "please", "check"]
    bad = set()
    with path.open("w") as file:
        for number in range(total):
            reply = f"Thank you. {' '.join(rng.choices(words, k=38))} REF-{rng.randrange(10**6):06}"
            output = expected = json.dumps(
                {"category": rng.choice(["billing", "bug", "account"]), "reply": reply}
            )
            if rng.random() < 0.05:
                bad.add(f"c-{number}")
                output = rng.choice(
                    [output[:150], f"Sure! {output}", output.replace("Thank you", "as an AI")]
                )
            print(
                json.dumps({"id": f"c-{number}", "output": output, "expected": expected}), file=file
            )
    return bad


def lay_out(folder: Path, total: int, gate: str = GATE) -> set[str]:
    folder.mkdir()
    (folder / "speed.gate.yaml").write_text(gate)
    return write_cases(folder / "cases.jsonl", total)


def for_promptfoo(folder: Path) -> None:
    """The same checks as default assertions on recorded outputs, so that no provider is called."""
    schema = yaml.safe_load(GATE)["checks"][0]["value"]
    assertions = [
        {"type": "is-json", "value": schema},
        {"type": "contains", "value": '"reply"'},
        {"type": "icontains", "value": "THANK YOU"},
        {"type": "not-contains", "value": "as an AI"},
        {"type": "regex", "value": r"REF-\d{6}"},
        {"type": "starts-with", "value": "{"},
        {"type": "contains-any", "value": ["billing", "bug", "account"]},
        {"type": "levenshtein", "value": "{{expected}}", "threshold": 20},
    ]
    config = {
        "prompts": ["x"],
        "providers": ["echo"],
        "defaultTest": {"assert": assertions},
        "tests": "file://tests.jsonl",
    }
    (folder / "promptfooconfig.json").write_text(json.dumps(config))
    with (folder / "tests.jsonl").open("w") as file:
        for case in map(json.loads, (folder / "cases.jsonl").read_text().splitlines()):
            test = {
                "description": case["id"],
                "vars": {"expected": case["expected"]},
                "providerOutput": case["output"],
            }
            print(json.dumps(test), file=file)
