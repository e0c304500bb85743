"""The whole process's time for 10,000 cases and 8 checks.

python benchmarks/speed.py LLMGATE_NB_COMMAND
"""

import json
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

CASES = 10_000
RUNS = 7
TARGET_SECONDS = 1.5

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


def write_cases(path: Path, total: int) -> int:
    """JSON outputs of about 300 bytes, 5% of them bad. Returns how many are bad."""
    rng = random.Random(1)
    words = ["your", "order", "refund", "parcel", "will", "arrive", "today", "please", "check"]
    bad = 0
    with path.open("w") as file:
        for number in range(total):
            reply = f"Thank you. {' '.join(rng.choices(words, k=38))} REF-{rng.randrange(10**6):06}"
            output = expected = json.dumps(
                {"category": rng.choice(["billing", "bug", "account"]), "reply": reply}
            )
            if rng.random() < 0.05:
                bad += 1
                output = rng.choice(
                    [output[:150], f"Sure! {output}", output.replace("Thank you", "as an AI")]
                )
            print(
                json.dumps({"id": f"c-{number}", "output": output, "expected": expected}), file=file
            )
    return bad


def main(command: Path) -> bool:
    print(f"{CASES:,} cases, 8 checks, whole process; median of {RUNS} runs")
    medians = []
    with TemporaryDirectory() as scratch:
        bad = write_cases(Path(scratch, "cases.jsonl"), CASES)
        Path(scratch, "speed.gate.yaml").write_text(GATE)
        for name, flags in (("through papermill", []), ("--no-notebook", ["--no-notebook"])):
            times = []
            for _ in range(RUNS):
                start = time.perf_counter()
                arguments = [command, "gate", "speed.gate.yaml", "--failures", "failures", *flags]
                done = subprocess.run(arguments, cwd=scratch, capture_output=True)
                times.append(time.perf_counter() - start)
                failed = {
                    json.loads(line)["case"]
                    for line in Path(scratch, "failures").read_bytes().splitlines()
                }
                if (done.returncode, len(failed)) != (1, bad):
                    sys.exit(f"Exit {done.returncode}, and {len(failed)} failed of {bad} bad cases")
            medians.append(statistics.median(times))
            print(f"  {name}: {medians[-1]:.2f} s ({min(times):.2f} to {max(times):.2f})")
    return medians[0] < TARGET_SECONDS


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]).absolute()))
