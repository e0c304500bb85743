"""How many of promptfoo's assertions carry over, and do they keep its verdict?

python benchmarks/promptfoo_oracle.py FOLDER    (with oracle.jsonl and projects/)
"""

import io
import json
import sys
import time
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import llmgate_nb as lg
from llmgate_nb.cli.main import main as command


def verdicts(config: Path, scratch: Path) -> dict[int, bool | None]:
    """Whether each test passes; None if it left something behind."""
    with redirect_stdout(io.StringIO()):
        code = command(["from-promptfoo", str(config), "--out", str(scratch), "--force"])
    verdict = lg.run_gate(scratch / "promptfoo.gate.yaml", failures=scratch / "failures.jsonl")
    if code == 2 or verdict.error:
        sys.exit(f"{config} gave no verdict: {verdict.error}")
    failed = {row["case"] for row in read_lines(scratch / "failures.jsonl")}
    return {
        int(row["id"]): None if "left_behind" in row else row["id"] not in failed
        for row in read_lines(scratch / "promptfoo.cases.jsonl")
    }


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_config(cases: list[dict[str, Any]], scratch: Path) -> Path:
    tools = next((case["tools"] for case in cases if "tools" in case), None)
    config = {
        "prompts": [""],
        "providers": [{"id": "echo", "config": {"tools": tools}}],
        "tests": [
            {"vars": case.get("vars"), "providerOutput": case["output"], "assert": [case["assert"]]}
            for case in cases
        ],
    }
    (scratch / "config.json").write_text(json.dumps(config))
    return scratch / "config.json"


def main(folder: Path, scratch: Path) -> bool:
    every = read_lines(folder / "oracle.jsonl")
    cases = [case for case in every if case["verdict"] != "error" and "doubt" not in case]
    errors = sum(case["verdict"] == "error" for case in every)
    print(
        f"left out: {len(every) - len(cases)} of {len(every)}. promptfoo gives an error for {errors}, "
        "and the data marks its verdict on the others as a likely bug"
    )
    ours = verdicts(write_config(cases, scratch), scratch)
    left = Counter(case["assert"]["type"] for n, case in enumerate(cases) if ours[n] is None)
    differing = [c for n, c in enumerate(cases) if ours[n] is (c["verdict"] == "fail")]
    carried = len(cases) - left.total()
    agreed = carried - len(differing)
    print(f"carried over: {carried} of {len(cases)} ({carried / len(cases):.1%})")
    print(f"same verdict: {agreed} of {carried} ({agreed / carried:.1%})")
    print(f"left behind: {dict(left.most_common())}")
    for case in differing:
        print(f"  promptfoo says {case['verdict']}: {case['assert']} on {case['output']!r}")
    met = carried >= 0.8 * len(cases) and agreed >= 0.97 * carried

    for project in sorted((folder / "projects").iterdir()):
        ours = verdicts(project / "promptfooconfig.yaml", scratch)
        expected = json.loads((project / "expected.json").read_bytes())
        same = [ours[t["index"]] == t["pass"] for t in expected if ours[t["index"]] is not None]
        print(f"{project.name}: {len(same)} of {len(expected)} whole, {sum(same)} the same")
        met &= all(same)

    for size in (10_000, 20_000):
        kinds = ("contains", "regex", "equals", "not-icontains")
        many = [
            {"output": f"answer {n}", "assert": {"type": kinds[n % 4], "value": f"answer {n}"}}
            for n in range(size)
        ]
        config, start = write_config(many, scratch), time.perf_counter()
        verdicts(config, scratch)
        lines = len((scratch / "promptfoo.gate.yaml").read_bytes().splitlines())
        print(f"{size:,} tests: {time.perf_counter() - start:.1f} s with the gate of {lines} lines")
    return met


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        sys.exit(0 if main(Path(sys.argv[1]), Path(temporary)) else 1)
