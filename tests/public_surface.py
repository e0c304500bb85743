"""All that a user's program can name: functions, classes, arguments, attributes and flags.

To pin a release, in an empty folder: python tests/public_surface.py > tests/stored/api-COMMIT.json
"""

import argparse
import inspect
import io
import json
from contextlib import redirect_stdout
from pathlib import Path

import llmgate_nb as lg
from llmgate_nb.cli.main import parser

POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def surface():
    """For each name, a list of facts. A later release must keep every fact."""
    found = {}
    for module in (lg, lg.checks, lg.judges, lg.nightly):
        for name in module.__all__:
            value = getattr(module, name)
            found[f"{module.__name__}.{name}"] = arguments(value)
            if isinstance(value, type):
                found[f"{module.__name__}.{name}"] += attributes(value)
    with redirect_stdout(io.StringIO()):
        found |= {f"result: {name}": attributes(value) for name, value in results().items()}
    return found | flags()


def arguments(call, prefix=""):
    try:
        parameters = list(inspect.signature(call).parameters.values())
    except ValueError:
        return []
    facts = []
    for place, parameter in enumerate(parameters):
        if parameter.kind in POSITIONAL:
            facts.append(f"{prefix}argument {place}")
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            facts.append(f"{prefix}{parameter.name}=")
        if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
            facts.append(f"{prefix}argument {place} is {parameter.name}")
        if parameter.default is not parameter.empty:
            facts.append(f"{prefix}{parameter.name} is optional")
    return facts


def attributes(value):
    inherited = {*dir(Exception), *dir(list)}
    facts = [f".{name}" for name in ("__iter__", "__getitem__", "__len__") if hasattr(value, name)]
    for name in dir(value):
        if not name.startswith("_") and (name not in inherited or name == "count"):
            facts.append(f".{name}")
            if inspect.isfunction(member := inspect.getattr_static(value, name, None)):
                facts += arguments(member, f".{name}: ")
    if not isinstance(value, type) and hasattr(value, "to_frame"):
        facts += [f"column {name}" for name in value.to_frame().columns]
    return facts


def results():
    rows = [
        {"id": f"c{n}", "input": f"Q{n}", "output": "yes" if n % 3 else "no", "expected": "yes"}
        | {"label": "pass" if n % 3 else "fail"}
        for n in range(90)
    ]
    Path("cases.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    study = lg.Study("study", "cases.jsonl")
    judging = study.judge(lg.judges.function(lambda case: case.output == "yes", id="j"), repeats=2)
    scores = [
        {"id": f"c{n}", "judge": "k", "repeat": repeat, "score": (n + repeat) % 2}
        for n in range(90)
        for repeat in range(2)
    ]
    study.label("c1", "pass")
    checks = [lg.checks.Equals(value="yes")]
    made = {
        "load": lg.load("cases.jsonl"),
        "judge": judging,
        "add_judgements": study.add_judgements(scores),
        "judgements": study.judgements(),
        "labels": study.labels(),
        "stability": study.stability(),
        "agreement": study.agreement(),
        "failure_rate": study.failure_rate(),
        "queue_risk": study.queue_risk("k", 0.5),
        "accuracy": study.accuracy(),
        "fields": lg.Study("study", [{"output": {"a": 1}, "expected": {"a": 2}}]).fields(),
        "reliability": lg.Study("study", [row | {"group": "g"} for row in rows]).reliability(),
        "compare": study.compare(study, checks=checks),
        "suggest": study.suggest(),
        "evaluate": study.evaluate(checks),
        "strength": study.strength(checks),
        "export": study.export("a.gate.yaml", checks, on_failures="strict"),
        "run_gate": lg.run_gate("a.gate.yaml"),
        "workbench": lg.workbench(study),
        "nightly": lg.nightly.run("a.advisory.yaml"),
    }
    for name in ("judge", "stability", "agreement", "failure_rate", "compare"):
        made[f"{name}[…]"] = next(iter(made[name]))
    return made | {
        "stability.flips": made["stability"].flips,
        "agreement.disputes": made["agreement"].disputes,
        "rate": made["accuracy"].overall,
        "estimate": made["queue_risk"].risk,
        "run_gate.checks[…]": made["run_gate"].checks[0],
        "run_gate.checks[…].failures[…]": made["run_gate"].checks[0].failures[0],
    }


def flags():
    [commands] = (a for a in parser()._actions if isinstance(a, argparse._SubParsersAction))
    return {
        f"llmgate-nb {name}": [
            flag for action in command._actions for flag in action.option_strings or [action.dest]
        ]
        for name, command in commands.choices.items()
    }


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in surface().items()]
    print("{\n" + ",\n".join(lines) + "\n}")
