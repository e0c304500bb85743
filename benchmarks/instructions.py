"""IFEval's instructions as gate checks, against the verdicts of its strict checker.

python benchmarks/instructions.py DATA_FOLDER
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import llmgate_nb as lg

Keys = dict[str, Any]
SCRIPTS = {
    "Arabic": "ar fa ur",
    "Bengali": "bn",
    "Cyrillic": "bg ru",
    "Devanagari": "hi mr ne",
    "Gujarati": "gu",
    "Gurmukhi": "pa",
    "Kannada": "kn",
    "Korean": "ko",
    "Tamil": "ta",
    "Telugu": "te",
    "Thai": "th",
}


def bounded(kind: str, relation: str, number: int, **keys: Any) -> Keys:
    return {"type": kind, **keys} | (
        {"min": number} if relation == "at least" else {"max": number - 1}
    )


def regex(pattern: str, **keys: Any) -> Keys:
    return {"type": "regex", "value": pattern, **keys}


def times(pattern: str, number: int, **keys: Any) -> Keys:
    return regex(rf"\A(?:[\s\S]*?{pattern}){{{number}}}", **keys)


def script(language: str) -> Keys:
    name = next((name for name, codes in SCRIPTS.items() if language in codes.split()), "Latin")
    return {"type": "script", "value": name}


def paragraphs(first_word: str, num_paragraphs: int, nth_paragraph: int) -> list[Keys]:
    skipped = rf"(?:(?:[^\n]+\n)+\n+){{{nth_paragraph - 1}}}"
    return [
        {"type": "paragraph-count", "min": num_paragraphs, "max": num_paragraphs},
        regex(rf"""\A{skipped}["']?{re.escape(first_word)}\b""", ignore_case=True),
    ]


def parted(mark: str, parts: int) -> Keys:
    return {"type": "phrase-count", "value": mark, "min": parts - 1, "max": parts - 1}


KINDS: dict[str, Callable[..., Keys | list[Keys]]] = {
    "capital_word_frequency": lambda capital_relation, capital_frequency: times(
        r"\b\p{Lu}[\p{Lu}-]*\b", capital_frequency, negate=capital_relation == "less than"
    ),
    "english_capital": lambda: {"type": "letter-case", "value": "upper"},
    "english_lowercase": lambda: {"type": "letter-case", "value": "lower"},
    "repeat_prompt": lambda prompt_to_repeat: {
        "type": "starts-with",
        "value": prompt_to_repeat.strip(),
        "ignore_case": True,
    },
    "two_responses": lambda: parted("******", 2),
    "number_placeholders": lambda num_placeholders: times(r"\[[^\]\n]*\]", num_placeholders),
    "postscript": lambda postscript_marker: {
        "type": "contains",
        "value": postscript_marker,
        "ignore_case": True,
    },
    "constrained_response": lambda: {
        "type": "contains-any",
        "value": [f"My answer is {word}." for word in ("yes", "no", "maybe")],
    },
    "json_format": lambda: {"type": "is-json", "strip_fence": True},
    "multiple_sections": lambda section_spliter, num_sections: times(
        rf"{section_spliter}\s?\d", num_sections
    ),
    "number_bullet_lists": lambda num_bullets: {
        "type": "bullet-count",
        "numbered": False,
        "min": num_bullets,
        "max": num_bullets,
    },
    "number_highlighted_sections": lambda num_highlights: times(r"\*[^\n*]+\*", num_highlights),
    "title": lambda: regex(r"<<[^\n]+>>"),
    "existence": lambda keywords: {"type": "contains-all", "value": keywords, "ignore_case": True},
    "forbidden_words": lambda forbidden_words: regex(
        rf"\b(?:{'|'.join(forbidden_words)})\b", ignore_case=True, negate=True
    ),
    "frequency": lambda relation, keyword, frequency: bounded(
        "phrase-count", relation, frequency, value=keyword, ignore_case=True
    ),
    "letter_frequency": lambda let_relation, letter, let_frequency: bounded(
        "phrase-count", let_relation, let_frequency, value=letter, ignore_case=True
    ),
    "response_language": script,
    "nth_paragraph_first_word": paragraphs,
    "number_paragraphs": lambda num_paragraphs: parted("***", num_paragraphs),
    "number_sentences": lambda relation, num_sentences: bounded(
        "sentence-count", relation, num_sentences
    ),
    "number_words": lambda relation, num_words: bounded("word-count", relation, num_words),
    "no_comma": lambda: {"type": "contains", "value": ",", "negate": True},
    "end_checker": lambda end_phrase: regex(
        rf'{re.escape(end_phrase.strip())}"?\s*\z', ignore_case=True
    ),
    "quotation": lambda: regex(r'(?s)\A\s*".*"\s*\z'),
}


def main(data: Path) -> bool:
    source = (data / "ifeval_gpt4.jsonl").absolute()
    checks, strict = [], {}
    for case in lg.load(source):
        given = zip(*map(case.get, ("instruction_ids", "kwargs", "strict")), strict=True)
        for number, (name, arguments, followed) in enumerate(given):
            kind = name.partition(":")[2]
            made = KINDS[kind](**arguments)
            strict[f"{kind}/{case.id}/{number}"] = followed
            checks += [
                keys | {"id": f"{kind}/{case.id}/{number}#{part}", "when": {"id": case.id}}
                for part, keys in enumerate(made if isinstance(made, list) else [made])
            ]
    with TemporaryDirectory() as scratch:
        gate = Path(scratch, "instructions.gate.yaml")
        keys = {"format": 1, "cases": str(source), "checks": checks}
        gate.write_text(json.dumps(keys, ensure_ascii=False), encoding="utf-8")
        verdict = lg.run_gate(gate)
    if verdict.error:
        sys.exit(verdict.error)
    failed = {check.id.partition("#")[0] for check in verdict.checks if check.status != "pass"}
    differing = [name for name, followed in strict.items() if followed == (name in failed)]
    agreement = 1 - len(differing) / len(strict)
    print(
        f"IFEval: {len(KINDS)} kinds; the gate agrees on {len(strict) - len(differing)} of "
        f"{len(strict)} instructions, {agreement:.1%}"
    )
    totals = Counter(name.partition("/")[0] for name in strict)
    for (kind, followed), number in sorted(
        Counter((name.partition("/")[0], strict[name]) for name in differing).items()
    ):
        print(f"  {kind}: {number} of {totals[kind]} {'fail' if followed else 'pass'} only here")
    # IFEval's tokenizer runs lines of verse together into one sentence, and ours does not.
    others = len(strict) - totals["number_sentences"]
    same = others - sum(not name.startswith("number_sentences/") for name in differing)
    print(
        f"  The {len(KINDS) - 1} kinds other than number_sentences: {same} of {others}, {same / others:.1%}"
    )
    return same / others >= 0.98


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1])))
