"""The JSON Schema and JSONPath test suites, through gate files.

python benchmarks/specifications.py DATA_FOLDER
"""

import json
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import llmgate_nb as lg
from llmgate_nb.checks.evaluate import select
from llmgate_nb.checks.view import Unreadable
from llmgate_nb.common.yaml_write import dump

DRAFTS = {
    "draft2020-12": "https://json-schema.org/draft/2020-12/schema",
    "draft7": "http://json-schema.org/draft-07/schema#",
}


def status(folder: Path, check: dict[str, Any], value: Any) -> str:
    (folder / "cases.jsonl").write_text(json.dumps({"output": json.dumps(value)}))
    (folder / "gate.yaml").write_text(
        dump({"format": 1, "cases": "cases.jsonl", "checks": [check]}), "utf-8"
    )
    return lg.run_gate(folder / "gate.yaml").status


def schemas(specs: Path, folder: Path) -> None:
    for draft, address in DRAFTS.items():
        total, differing = 0, Counter[str]()
        for file, groups in json.loads((specs / f"json_schema_{draft}.json").read_bytes()).items():
            for group in groups:
                schema = group["schema"]
                schema = {"$schema": address} | schema if isinstance(schema, dict) else schema
                for test in group["tests"]:
                    total += 1
                    found = status(
                        folder,
                        {"type": "json-schema", "value": schema, "strict": False},
                        test["data"],
                    )
                    if found != ("pass" if test["valid"] else "fail"):
                        differing[f"{file}: {found}"] += 1
        print(f"JSON Schema {draft}: {total - differing.total():,} of {total:,}; {dict(differing)}")


def paths(specs: Path, folder: Path) -> None:
    """The gate must pass on exactly the expected values. Their order, which no verdict shows, is compared too."""
    tests, differing = json.loads((specs / "jsonpath_cts.json").read_bytes())["tests"], []
    for test in tests:
        path, document = test["selector"], test.get("document")
        results = [] if test.get("invalid_selector") else test.get("results") or [test["result"]]
        check = {
            "type": "json-schema",
            "path": path,
            "value": {"enum": [*results[0], "other"]} if results else True,
        }
        wanted = "error" if not results else "pass" if results[0] else "fail"
        right = status(folder, check, document) == wanted
        if right and results:
            try:
                values = [
                    view.value
                    for view in select(lg.Case(output=json.dumps(document)), "output", path)
                ]
            except Unreadable:
                values = []
            right = values in results
        differing += [test["name"]] * (not right)
    print(f"JSONPath: {len(tests) - len(differing)} of {len(tests)}; {differing}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for suite in (schemas, paths):
            suite(Path(sys.argv[1], "specs"), Path(scratch))
