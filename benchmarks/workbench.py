"""The workbench on 10,000 cases with 5 repeats of 3 judges, timed in the browser.

PYTHONPATH=tests python benchmarks/workbench.py
"""

import json
import random
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import nbformat
from playwright.sync_api import Locator

import llmgate_nb as lg

from browser import jupyterlab, settle

CASES, TRIES, OPENS, ANSWERS = 10_000, 9, 2.0, 0.2
SET_UP = """\
import llmgate_nb as lg
study = lg.Study("study", "cases.jsonl")
checks = [lg.checks.IsJson(), lg.checks.WordCount(path="$.reply", max=45), lg.checks.NoLeak(),
          lg.checks.OneOf(path="$.category", value=["a", "b"]), lg.checks.Grounded(max=30)]"""
# From the user's act until the frame after the answer was drawn.
TIMED = """async (input, value) => {
  const root = input.closest(".lg"), start = performance.now();
  if (value === null) input.click();
  else Object.assign(input, { value }).dispatchEvent(new Event("input", { bubbles: true }));
  while (root.ariaBusy === "true") await new Promise((go) => setTimeout(go));
  await new Promise(requestAnimationFrame);
  return (performance.now() - start) / 1000;
}"""


def lay_out(folder: Path) -> None:
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdefghiklmnoprstu", k=6)) for _ in range(300)]

    def text(most: int) -> str:
        return " ".join(rng.choices(words, k=rng.randint(most // 2, most)))

    cases = [
        {
            "id": f"c{n}",
            "input": text(20),
            "contexts": [text(80)],
            "output": json.dumps({"category": rng.choice("aaaabbbbc"), "reply": text(50)}),
            "label": "pass" if rng.random() < 0.9 else "fail",
        }
        for n in range(CASES)
    ]
    (folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    lg.Study(folder / "study", cases).add_judgements(
        [
            {"id": case["id"], "judge": judge, "repeat": repeat, "score": score, "reason": text(20)}
            for case in cases
            for judge in ("first", "second", "third")
            for level in [rng.uniform(0.3, 0.9)]
            for repeat in range(5)
            for score in [round(level + rng.uniform(-0.1, 0.1), 2)]
        ]
    )
    cells = [SET_UP, "lg.workbench(study, checks=checks)"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "big.ipynb")


def timed(name: str, control: Locator, values: list[str | None]) -> bool:
    seconds = [control.evaluate(TIMED, value) for value in values]
    print(f"{name}: {1000 * median(seconds):.0f} ms, at most {1000 * max(seconds):.0f}")
    return median(seconds) <= ANSWERS


def main(folder: Path) -> bool:
    lay_out(folder)
    with jupyterlab(folder) as lab:
        lab.open("big.ipynb")
        lab.command("notebook:run-cell-and-select-next")
        start = time.perf_counter()
        lab.command("notebook:run-cell")
        bench = lab.page.locator(".lg")
        bench.locator(".item").first.wait_for()
        opened = time.perf_counter() - start
        settle(bench)
        print(
            f"opens in {opened:.2f} s; its 5 checks have run after {time.perf_counter() - start:.1f} s"
        )

        def go(view: str) -> None:
            bench.get_by_role("tab", name=view).click()
            settle(bench)

        met = [opened <= OPENS, timed("search", bench.get_by_label("Search"), [*"abcdefghi"])]
        bench.get_by_label("Add a filter").select_option("score:first")
        limits: list[str | None] = [f"< 0.{n + 1}" for n in range(TRIES)]
        met.append(timed("filter", bench.get_by_label("first: mean score", exact=True), limits))
        go("Judges")
        met.append(
            timed("slider", bench.get_by_role("slider"), [f"0.{n + 1}" for n in range(TRIES)])
        )
        go("Label")
        met.append(timed("label", bench.get_by_role("button", name="Pass"), [None] * TRIES))
        go("Checks")
        met.append(timed("tick", bench.get_by_label("one-of", exact=True), [None] * TRIES))
        lab.command("docmanager:save")
    sizes = [(folder / name).stat().st_size / 1000 for name in ("big.ipynb", "cases.jsonl")]
    print(f"the saved notebook has {sizes[0]:,.0f} kB; the cases have {sizes[1]:,.0f} kB")
    return all(met)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch)))
