"""How many of IFEval's instructions a model turns into a right check, given only the prompt.

python benchmarks/proposals.py DATA_FOLDER MODEL [--develop]

The model is served at OPENAI_BASE_URL. Its replies are kept in .llmgate/proposals, so a run that
was interrupted goes on. With --develop it takes other rows, on which to work on the wording.
"""

import argparse
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from instructions import KINDS

import llmgate_nb as lg
from llmgate_nb.checks.base import check_keys, check_types
from llmgate_nb.checks.evaluate import miss
from llmgate_nb.common.jsontext import leaves
from llmgate_nb.judges.replies import BadReply
from llmgate_nb.statistics.intervals import clustered, rate
from llmgate_nb.study.propose.report import Proposals

REPORTED = 100
DEVELOPMENT = 8
CLOSE = 0.9
SETTINGS = {"temperature": 0, "max_tokens": 250, "structured": True, "timeout": 3600}


def reference(kind: str, arguments: dict[str, Any]) -> list[lg.checks.Check]:
    """The checks that benchmarks/instructions.py holds against IFEval's own checker."""
    made = KINDS[kind](**arguments)
    listed = made if isinstance(made, list) else [made]
    return [check_types()[keys.pop("type")](**keys) for keys in listed]


def near_misses(output: str, arguments: dict[str, Any]) -> list[str]:
    """Texts that tell a check on the instruction's words from one that fails or passes everything."""
    words = [word for word in leaves(arguments) if word not in ("at least", "less than")]
    texts = [" ".join(words), "\n\n".join([output] * 5)]
    for word in words:
        texts += [f"{word} {output} Bye.", f"Well {output} {word}", word[:-3], word[3:]]
        texts += [" ".join([word] * times) for times in range(1, 31)]
    return texts


def passes(checks: Iterable[lg.checks.Check], texts: Sequence[str]) -> np.ndarray:
    cases = [lg.Case(output=text) for text in texts]
    return np.all([[miss(c, case) is None for case in cases] for c in checks], axis=0)


def match(found: np.ndarray, wanted: np.ndarray) -> float:
    """The lower of two shares: of texts to pass that are passed, and of those to fail that are failed."""
    if wanted.all() or not wanted.any():
        return 0  # These texts cannot show that a check is right.
    return min(float((found == wanted)[side].mean()) for side in (wanted, ~wanted))


def attempts(proposed: Sequence[lg.checks.Check]) -> list[list[lg.checks.Check]]:
    """Each check alone, and those of one type together, such as one for each required word."""
    by_type = defaultdict(list)
    for check in proposed:
        by_type[type(check), check.negate].append(check)
    return [[check] for check in proposed] + [same for same in by_type.values() if len(same) > 1]


def main(data: Path, model: str, develop: bool) -> None:
    everything = list(lg.load(data / "ifeval_gpt4.jsonl"))
    outputs = [case.output for case in everything]
    random.Random(0).shuffle(everything)
    cases = everything[REPORTED : REPORTED + DEVELOPMENT] if develop else everything[:REPORTED]

    def ask(case: lg.Case) -> Proposals | None:
        # One output says nothing of an app's fields, so the study is given a plain text.
        study = lg.Study(".llmgate/proposals", [{"output": "Text."}])
        try:
            return study.propose(case.input, model=model, **SETTINGS)
        except BadReply:
            return None

    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(ask, cases))
    best, kinds, prompts, useful = [], [], [], []
    for case, proposed in zip(cases, replies, strict=True):
        checks, used = list(proposed or ()), set()
        for name, arguments in zip(case.get("instruction_ids"), case.get("kwargs"), strict=True):
            kind = name.partition(":")[2]
            texts = outputs + near_misses(case.output, arguments)
            wanted = passes(reference(kind, arguments), texts)
            scored = [(match(passes(some, texts), wanted), some) for some in attempts(checks)]
            used |= {check.id for score, some in scored if score >= CLOSE for check in some}
            best.append(max((score for score, _ in scored), default=0))
            kinds.append(kind)
            prompts.append(case.id)
            if develop:
                print(f"{best[-1]:.2f} {kind} {arguments}")
        useful += [check.id in used for check in checks]
        if develop:
            print(
                case.input,
                *map(check_keys, checks),
                proposed is None or list(proposed.dropped),
                "",
                sep="\n",
            )

    right, close = [score == 1 for score in best], [score >= CLOSE for score in best]
    print(f"{model} on {len(cases)} prompts; {replies.count(None)} replies were unusable")
    print(f"  Instructions with a right check: {clustered(right, prompts)}")
    print(f"  With a right or a close one: {clustered(close, prompts)}")
    print(f"  Valid proposals that are right or close: {rate(sum(useful), len(useful))}")
    print(f"  Proposals dropped: {sum(len(r.dropped) for r in replies if r is not None)}")
    for kind, total in Counter(kinds).most_common():
        own = [n for n, name in enumerate(kinds) if name == kind]
        counts = sum(right[n] for n in own), sum(close[n] for n in own)
        print(f"    {kind}: {counts[0]} right, {counts[1]} right or close, of {total}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model")
    parser.add_argument("--develop", action="store_true")
    main(**vars(parser.parse_args()))
