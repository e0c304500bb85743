"""Ask a model for checks, and keep those that are valid."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from ...cases.case import Case
from ...checks.base import substance
from ...checks.evaluate import select
from ...common.errors import LlmgateError
from ...common.jsontext import Row, as_text, clip, fingerprint, show
from ...common.model_settings import ChatModel
from ...common.secrets import mask
from ...statistics.outcomes import outcomes, refuse_errors
from ...statistics.target import Target
from ..storage import origins
from ..storage.folder import StudyFolder
from ..storage.replies import Question
from .question import about_notes, about_prompt
from .reading import SECRETS_OF, check_in, quoted_sentence, refuse_secrets
from .report import Proposal, Proposals, Source

_MOST_NOTES = 40
_MOST_FIELDS = 30
# One word, or a line such as `my prompts/support.txt`.
_FILE_NAME = re.compile(r"[!-~]*|[\w .:~/\\-]+\.(?:txt|md|prompt|j2|jinja2?|ya?ml|json)")


def propose(folder: StudyFolder, prompt: str, model: ChatModel) -> Proposals:
    """The prompt and the notes are asked about apart, so that the prompt's checks saw no label."""
    if not isinstance(prompt, str) or _FILE_NAME.fullmatch(prompt.strip()):
        raise LlmgateError(
            f"`prompt` is the text of the app's prompt, or its Path, not {clip(mask(repr(prompt)), 80)}"
        )
    cases = [case for case in folder.cases() if case.output is not None]
    if not cases:
        raise LlmgateError("no case has an output to try checks on")
    target, paths = folder.target(None), _fields(cases)

    def ask(question: Question) -> list[Any]:
        items = folder.replies.ask(model, question).get("checks")
        if not isinstance(items, list):
            raise LlmgateError(
                f"{model.model} replied with no list of `checks`; {folder.replies.advice()}"
            )
        return items

    found = _Collector(cases)
    # Requests are stored in the study, so they hold no secret.
    found.add(ask(about_prompt(mask(prompt, SECRETS_OF["prompt"]), paths)), "prompt", [prompt])
    if notes := _notes_to_show(folder, target):
        texts = list(dict.fromkeys(notes.values()))
        found.add(ask(about_notes(list(map(mask, texts)), paths)), "notes", texts)
    for proposal in found.kept.values():
        if proposal.source == "notes":
            origins.record(folder.path, proposal.check, list(map(folder.case, notes)))
    return Proposals(list(found.kept.values()), found.dropped, target, model.model)


class _Collector:
    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases = cases
        self._ids: Counter[str] = Counter()
        self.kept: dict[str, Proposal] = {}  # By what each check asks.
        self.dropped: list[Row] = []

    def add(self, items: list[Any], source: Source, texts: Sequence[str]) -> None:
        for item in items:
            try:
                self._keep(item, source, texts)
            except LlmgateError as error:
                reason = mask(str(error))
                self.dropped.append(
                    {"from": source, "reason": reason, "proposal": mask(as_text(item))}
                )

    def _keep(self, item: Any, source: Source, texts: Sequence[str]) -> None:
        if not isinstance(item, dict):
            raise LlmgateError(f"{show(item)} is not a JSON object")
        check = check_in(item)
        quote = quoted_sentence(item.get("quote"), texts)
        refuse_secrets(item, quote, source)
        if earlier := self.kept.get(substance(check)):
            raise LlmgateError(f"it repeats {earlier.check.id}")
        results = outcomes([check], self._cases)[check.id]
        refuse_errors(check.id, results)
        self._ids[check.id] += 1
        number = self._ids[check.id]
        name = check.id if number == 1 else f"{check.id}-{number}"
        check = replace(check, id=name, why=f"From the {source}: {quote}")
        self.kept[substance(check)] = Proposal(check, source, quote, results)


def _notes_to_show(folder: StudyFolder, target: Target) -> dict[str, str]:
    """By case id, the notes of at most half of the bad inputs. The other half can test the checks."""
    notes = folder.notes()
    bad = [marked for marked in target.marked if marked.bad]
    noted = [m for m in bad if m.case.id in notes]
    half = max(1, len({marked.cluster for marked in bad}) // 2)
    clusters = sorted({marked.cluster for marked in noted}, key=fingerprint)[:half]
    shown = [marked.case.id for marked in noted if marked.cluster in clusters][:_MOST_NOTES]
    return {name: notes[name] for name in shown}


def _fields(cases: Sequence[Case]) -> list[str]:
    """The path of each field that most outputs have, if they are JSON objects."""
    seen: Counter[str] = Counter()
    for case in cases:
        try:
            value = select(case, "output", "$")[0].value
        except LlmgateError:
            continue
        if isinstance(value, dict):
            seen.update(f"$.{key}" for key in value if key.isidentifier())
    return sorted(path for path, times in seen.items() if times > len(cases) / 2)[:_MOST_FIELDS]
