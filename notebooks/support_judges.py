"""A judge that is a plain function. It lives in a module so that the advisory file can name it."""

import re

import llmgate_nb as lg


def words(text: object) -> set[str]:
    return set(re.findall(r"\w{4,}|\d+", str(text).lower()))


@lg.judges.function(threshold=0.6, version="1")
def sticks_to_passage(case: lg.Case) -> tuple[float, str]:
    said = words(case.output) - {"category", "reply"}
    new = said - words([case.input, case.contexts])
    return 1 - len(new) / max(len(said), 1), f"New words: {', '.join(sorted(new)) or 'none'}."
