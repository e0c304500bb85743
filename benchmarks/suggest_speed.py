"""The processor time of `study.suggest()` on 10,000 cases.

python benchmarks/suggest_speed.py DATA_FOLDER [SET…]

Each set is copied until it has that many cases. Every copy has its own texts, which
differ by white space at the end, so that no work can be shared between them.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from suggestions import Row, read

import llmgate_nb as lg

CASES, SECONDS = 10_000, 20
SETS = ("ragtruth_qa", "srag_generate_answers_with_confidence", "bfcl_fc")


def copied(rows: list[Row], size: int) -> list[Row]:
    made = []
    for number in range(size):
        copy, place = divmod(number, len(rows))
        row = rows[place] | {"id": str(number)}
        for column in ("input", "output"):
            if isinstance(row.get(column), str):
                row[column] += " " * copy
        if row.get("contexts"):
            row["contexts"] = [text + " " * copy for text in row["contexts"]]
        made.append(row)
    return made


def measure(data: Path, name: str) -> bool:
    with TemporaryDirectory() as folder:
        study = lg.Study(folder, copied(read(data, name), CASES))
        start = time.process_time()
        picks = study.suggest()
        seconds = time.process_time() - start
    print(f"{name}: {seconds:.1f} s; {', '.join(check.id for check in picks)}", flush=True)
    return seconds < SECONDS


if __name__ == "__main__":
    met = [measure(Path(sys.argv[1]), name) for name in sys.argv[2:] or SETS]
    sys.exit(not all(met))
