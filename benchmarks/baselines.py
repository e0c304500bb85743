"""What do baselines catch, how often do they trip on an unchanged app, and how quick are they?

Usage: baselines.py DATA. In the simulated app a fifth of the inputs pass 15% of the time, and the
rest 98.5%. Each trial draws a baseline and a second recording, with 4 samples of each input.
"""

import json
import sys
from contextlib import chdir, redirect_stdout
from io import StringIO
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

import llmgate_nb as lg
from llmgate_nb.gate.baseline.exact import Pair, Passes, p_value
from llmgate_nb.gate.false_alarms import FALSE_ALARMS, risk_each
from llmgate_nb.statistics import floors
from llmgate_nb.statistics.baselines import detection

SAMPLES = 4
TRIALS = 2000
QUIET_TRIALS = 10_000
rng = np.random.default_rng(1)


def app(inputs: int) -> np.ndarray:
    return np.where(np.arange(inputs) < inputs // 5, 0.15, 0.985)


def paired(old: np.ndarray, new: np.ndarray) -> list[Pair]:
    passes = [Passes(n, SAMPLES) for n in range(SAMPLES + 1)]
    return [(passes[a], passes[b]) for a, b in zip(old.tolist(), new.tolist(), strict=True)]


def red_shares(broken: int) -> tuple[float, float]:
    """Of a baseline and of a floor. The inputs that break are drawn from all 200."""
    rates, by_baseline, by_floor = app(200), 0, 0
    for _ in range(TRIALS):
        old, new = rng.binomial(SAMPLES, rates, (2, 200))
        new[rng.choice(200, broken, replace=False)] = 0
        by_baseline += p_value(paired(old, new)) <= risk_each(1)
        lowest = floors.floor(floors.Sample(1 - old.mean() / SAMPLES, 200), risk_each(1))
        by_floor += new.mean() / SAMPLES < lowest
    return by_baseline / TRIALS, by_floor / TRIALS


def false_alarms(inputs: int, baselines: int, with_floor: bool) -> float:
    """Of a whole gate. Its checks fail independently, which is the worst case."""
    rates, risk, red = app(inputs), risk_each(baselines + with_floor), 0
    for _ in range(QUIET_TRIALS):
        draws = rng.binomial(SAMPLES, rates, (baselines, 2, inputs))
        trips = any(p_value(paired(old, new)) <= risk for old, new in draws)
        if with_floor:  # On failures that move about, and with no groups to make it cautious.
            old, new = rng.binomial(inputs, 0.9, 2) / inputs
            trips |= new < floors.floor(floors.Sample(1 - old, inputs), risk)
        red += trips
    return red / QUIET_TRIALS


def stated_power() -> None:
    rates, caught = app(200), []
    said = []
    for _ in range(TRIALS // 4):
        old, new = rng.binomial(SAMPLES, rates, (2, 200))
        broken = detection([Passes(n, SAMPLES) for n in old.tolist()], risk_each(1)).catches
        new[rng.choice(np.flatnonzero(old == SAMPLES), broken, replace=False)] = 0
        said.append(broken)
        caught.append(p_value(paired(old, new)) <= risk_each(1))
    print(
        f"  export says {min(said)} to {max(said)} broken inputs; that many were caught in {np.mean(caught):.0%}"
    )


def write_rows(name: str, rows: list[dict]) -> str:
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def exported(name: str, rows: list[dict], check: lg.checks.Check, how: str) -> Path:
    with redirect_stdout(StringIO()):
        study = lg.Study(name, write_rows(f"{name}.jsonl", rows))
        return study.export(f"{name}.gate.yaml", [check], on_failures=how).path


def speed() -> float:
    def recording() -> list[dict]:
        passes = rng.random((10_000, SAMPLES)) < app(10_000)[:, None]
        return [
            {"id": f"q{n}#{k}", "group": f"q{n}", "input": f"Q{n}", "output": str(passed)}
            for (n, k), passed in np.ndenumerate(passes)
        ]

    gate = exported("large", recording(), lg.checks.Equals(value="True"), "baseline")
    write_rows("large.jsonl", recording())
    start = process_time()
    verdict = lg.run_gate(gate)
    seconds = [process_time() - start]
    print(
        f"  a whole gate, reading 40,000 cases and the baseline: {seconds[0]:.2f} s ({verdict.status})"
    )
    for name, rates, sizes in (
        ("the simulated app", app(10_000), [4]),
        ("every input at 50%", 0.5, [4]),
        ("every input at 50%, 1 to 10 samples", 0.5, range(1, 11)),
    ):
        samples = rng.choice(sizes, (10_000, 2))
        passed = rng.binomial(samples, np.reshape(rates, (-1, 1)))
        pairs = [
            (Passes(a, m), Passes(b, n)) for a, b, m, n in np.hstack([passed, samples]).tolist()
        ]
        start = process_time()
        p_value(pairs)
        seconds.append(process_time() - start)
        print(f"  the test alone, {name}: {seconds[-1]:.2f} s")
    return max(seconds[1:])


def real_agent(data: Path) -> bool:
    rows = list(map(json.loads, (data / "tau_airline.jsonl").read_text().splitlines()))
    check = lg.checks.ExpectedCalls(
        id="calls",
        value_from="expected_calls",
        only=["book_*", "cancel_*", "send_certificate", "update_*"],
        skip_failed="^Error",
    )
    sorry = [{"role": "assistant", "content": "Sorry, no."}]
    idle = write_rows("idle.jsonl", [row | {"output": sorry} for row in rows])
    verdicts = {
        how: lg.run_gate(exported(how, rows, check, how), cases=idle)
        for how in ("floor", "baseline")
    }
    print(f"  the idle agent, under a floor: {verdicts['floor'].status}")
    baseline = verdicts["baseline"]
    print(f"  under a baseline: {baseline.status}; {baseline.checks[0].remarks[0]}")
    statuses = []
    for trials in combinations("0123", 2):
        name = "trials" + "".join(trials)
        gate = exported(name, [row for row in rows if row["id"][-1] in trials], check, "baseline")
        write_rows(f"{name}.jsonl", [row for row in rows if row["id"][-1] not in trials])
        verdict = lg.run_gate(gate)
        statuses.append(verdict.status)
        print(
            f"  {name} against the others: {verdict.status};",
            verdict.checks[0].remarks[0].partition(":")[0],
        )
    return verdicts["baseline"].status == "fail" and statuses == ["pass"] * 6


def main(data: Path) -> bool:
    with TemporaryDirectory() as scratch, chdir(scratch):
        print("tau-bench's airline agent")
        agent_holds = real_agent(data)
        print("10,000 inputs, in seconds of CPU")
        slowest = speed()
    print(f"200 inputs, {TRIALS:,} trials a row")
    shares = {broken: red_shares(broken) for broken in (0, 10, 20)}
    for broken, (baseline, floor) in shares.items():
        print(
            f"  {broken / 200:.0%} break: a baseline is red in {baseline:.1%}, a floor in {floor:.1%}"
        )
    stated_power()
    print(f"False alarms of a whole gate, {QUIET_TRIALS:,} trials a cell")
    worst = 0.0
    for inputs in (20, 200, 2000):
        one, several = false_alarms(inputs, 1, False), false_alarms(inputs, 3, True)
        print(f"  {inputs:,} inputs: 1 baseline {one:.2%}; 3 baselines and a floor {several:.2%}")
        worst = max(worst, one, several)
    catches = shares[10][0] >= 0.985 and shares[20][0] >= 0.995
    return agent_holds and slowest < 1 and catches and worst <= FALSE_ALARMS


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]).resolve()))
