"""The claims that a judge found no passage for, each beside the passage that comes nearest."""

from typing import NamedTuple

from rapidfuzz import fuzz, process, utils

from ..cases.columns import as_list
from .scores import JudgedCase


class Unsupported(NamedTuple):
    claim: str
    passage: str
    source: str  # Its document's id, or else its number.


def unsupported(judged: JudgedCase) -> list[Unsupported]:
    """From any of the repeats."""
    details = (j.details for j in judged.judgements.values() if isinstance(j.details, dict))
    claims = (claim for found in details for claim in found.get("claims", ()))
    case, found = judged.case, []
    documents = as_list(case.get("document_ids"))
    for claim in dict.fromkeys(claim["claim"] for claim in claims if claim["passage"] is None):
        near = process.extractOne(
            claim, case.contexts, scorer=fuzz.token_set_ratio, processor=utils.default_process
        )
        passage, _, index = near or ("", 0, 0)
        named = len(documents) == len(case.contexts) > 0 and documents[index] not in ("", "null")
        source = f"document {documents[index]}" if named else f"number {index + 1}"
        found.append(Unsupported(claim, passage, source))
    return found
