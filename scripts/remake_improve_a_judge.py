"""Remake the stored replies of examples/improve_a_judge.ipynb, by running it against a real model.

OPENAI_BASE_URL must serve the model under the name that the notebook gives it. The committed
replies came from llama.cpp, with granite-3.3-2b-instruct as Q4_0, in 20 minutes on two cores.
Other replies may hold other tags and figures: read the notebook afterwards, and update its text.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from llmgate_nb.runner.kernel import run_on_kernel

NAME = "improve_a_judge"
DATA = Path(__file__).resolve().parents[1] / "examples" / NAME
PARTS = ("replies", "judgements")


def remake(scratch: Path, *, fresh: bool) -> None:
    shutil.copytree(DATA, scratch / NAME)
    if fresh:
        for part in PARTS:
            shutil.rmtree(scratch / NAME / "stored" / part)
            (scratch / NAME / "stored" / part).mkdir()
    run_on_kernel(DATA.with_suffix(".ipynb"), scratch / "executed.ipynb", folder=scratch)
    for part in PARTS:
        shutil.rmtree(DATA / "stored" / part)
        shutil.copytree(scratch / ".llmgate" / NAME / "study" / part, DATA / "stored" / part)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fresh", action="store_true", help="also ask what is already stored")
    with TemporaryDirectory() as folder:
        remake(Path(folder), fresh=parser.parse_args().fresh)
