"""200 runs of one gate, over hash seeds, locales, time zones, case orders, jobs and load."""

import json
import os
import random
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import workload

MORE = r"""  - {id: each, type: word-count, path: $..reply, max: 40, min_pass_rate: 0.5}
  - {id: known, type: is-json, known_failures: [c-1, c-2]}
  - {id: grounded, type: grounded, ignore: [REF]}
  - {id: form, type: no-repetition}
  - {id: turkish, type: contains, value: ı, ignore_case: true, negate: true}
"""
LOCALES = "C", "C.UTF-8", "POSIX", "tr_TR.UTF-8", "de_DE.ISO-8859-1"
ZONES = "UTC0", "FAR-13:45", "WEST+11", "Asia/Kolkata"


def verdict(folder: Path, lines: list[str], seed: int) -> str:
    rng = random.Random(seed)
    cases, report = folder / f"{seed}.jsonl", folder / f"{seed}.json"
    cases.write_text("".join(rng.sample(lines, len(lines))))
    settings = {
        "PYTHONHASHSEED": str(seed),
        "LC_ALL": rng.choice(LOCALES),
        "TZ": rng.choice(ZONES),
        "PYTHONUTF8": rng.choice("01"),
    }
    flags = [
        f"--cases={cases}",
        f"--json={report}",
        f"--jobs={rng.randint(1, 3)}",
        *rng.choice([[], ["--no-notebook"]]),
    ]
    command = [sys.executable, "-m", "llmgate_nb", "gate", "speed.gate.yaml", *flags]
    subprocess.run(command, cwd=folder, env=os.environ | settings, capture_output=True)
    cases.unlink()
    return report.read_text("utf-8")


def main(folder: Path) -> bool:
    workload.lay_out(folder, 4500)
    (folder / "speed.gate.yaml").write_text(workload.GATE + MORE, "utf-8")
    rows = map(json.loads, (folder / "cases.jsonl").read_text().splitlines())
    lines = [json.dumps(row | {"input": "Thank you. Your order"}) + "\n" for row in rows]
    found: Counter[str] = Counter()
    # The second half runs six at a time, which overloads a small machine.
    for seeds, at_once in ((range(100), 1), (range(100, 200), 6)):
        with ThreadPoolExecutor(at_once) as pool:
            found.update(pool.map(lambda seed: verdict(folder, lines, seed), seeds))
    for line, runs in found.items():
        print(f"{runs} runs: {json.loads(line)['status']}, digest {json.loads(line)['digest']}")
    return len(found) == 1 and json.loads(min(found))["status"] == "fail"


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch, "work")))
