"""Does the advice on a pull request say "worse" for real regressions, and seldom otherwise?

Usage: advice.py DATA. Each of the 30 models of swaps_qa.jsonl is one version of an app, and the
file's labels play the judge. Every figure comes from `advise` and from the ruling that `diff` prints.
"""

import json
import random
import sys
from collections import defaultdict
from contextlib import chdir, redirect_stdout
from io import StringIO
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory

from llmgate_nb.cli.main import main as command
from llmgate_nb.review.advice.compare import compare_advice
from llmgate_nb.review.version import Version

EXCHANGES = 1000
JUDGE = "def by_label(case):\n    return case.get('judged') == 'pass'\n"
GATE = "format: 1\ncases: cases.jsonl\nchecks: [{type: length, min: 1}]\n"
ADVISORY = """format: 1
name: app
gate: app.gate.yaml
judges: [{id: faithful, type: python, value: "labels:by_label", version: "1"}]
"""


def version(folder: Path, rows: list[dict], *, advise: bool) -> Version:
    folder.mkdir(exist_ok=True)
    (folder / "cases.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "app.gate.yaml").write_text(GATE)
    (folder / "app.advisory.yaml").write_text(ADVISORY)
    if advise:
        with redirect_stdout(StringIO()):
            assert command(["advise", str(folder / "app.gate.yaml")]) == 0
    return Version(folder / "app.gate.yaml")


def ruling(old: Version, new: Version) -> str:
    [advice] = compare_advice(old, new, "").judges
    assert advice.figures, advice.notes
    return advice.ruling


def main(data: Path) -> bool:
    recordings = defaultdict(list)
    for row in map(json.loads, (data / "swaps_qa.jsonl").read_text().splitlines()):
        case = {"id": row["group"], "output": row["output"], "judged": row["label"]}
        recordings[row["model"]].append(case)
    for rows in recordings.values():
        rows.sort(key=lambda row: row["id"])
    rates = {
        m: sum(r["judged"] == "pass" for r in rows) / len(rows) for m, rows in recordings.items()
    }
    Path("labels.py").write_text(JUDGE)
    versions = {m: version(Path(m), rows, advise=True) for m, rows in recordings.items()}

    bands: dict[str, list[bool]] = defaultdict(list)
    for old, new in permutations(recordings, 2):
        loss = 100 * (rates[old] - rates[new])
        band = next((f"{least} points or more" for least in (15, 10, 5) if loss >= least), "less")
        bands[band if loss > 0 else "nothing"].append(
            ruling(versions[old], versions[new]) == "worse"
        )
    for band, said in sorted(bands.items()):
        print(f'swaps that lose {band}: "worse" for {sum(said)} of {len(said)}')

    rng, false_alarms = random.Random(1), 0
    for _ in range(EXCHANGES):
        models = rng.sample(sorted(recordings), 2)
        pairs = [rng.sample(pair, 2) for pair in zip(*map(recordings.get, models), strict=True)]
        sides = []
        for side, model in enumerate(models):
            # The two models' advice between them covers every output of both sides.
            folder = Path(f"side-{side}")
            sides.append(version(folder, [pair[side] for pair in pairs], advise=False))
            (folder / "app.advice.jsonl").write_bytes(Path(model, "app.advice.jsonl").read_bytes())
        false_alarms += ruling(*sides) == "worse"
    print(f'outputs exchanged at random: "worse" for {false_alarms} of {EXCHANGES:,}')
    large = bands["15 points or more"]
    return sum(large) >= 0.9 * len(large) and false_alarms <= 0.05 * EXCHANGES


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with TemporaryDirectory() as scratch, chdir(scratch):
        Path(".git").mkdir()  # Where the search for the judge's module ends.
        sys.exit(not main(folder))
