"""NAME.advisory.yaml: the judges and demoted checks that report and never block.

Beside it, NAME.frozen.jsonl holds outputs that never change, so that a change in their scores is
the judge's.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Final, Literal, NamedTuple

from ..cases.case import Case
from ..checks.base import Check, check_keys
from ..checks.secrets import find_secrets
from ..common import yaml_nodes, yaml_read
from ..common.files import relative, write_atomically
from ..common.jsontext import as_text, fingerprint
from ..common.spec import Spec, Word, to_keys
from ..common.yaml_write import dump
from ..gate.file import read_checks
from ..judges.base import NamedJudge
from ..judges.registry import JUDGE_TYPES, judge_keys
from .export.case_file import json_lines

FORMAT: Final = 1


class AdvisoryHeader(Spec, frozen=True, kw_only=True):
    format: Literal[1]
    name: Word
    gate: Word


class Advisory(NamedTuple):
    header: AdvisoryHeader
    judges: Sequence[NamedJudge]
    checks: Sequence[Check]


def advisory_text(advisory: Advisory) -> str:
    judges, checks = map(judge_keys, advisory.judges), map(check_keys, advisory.checks)
    return dump(to_keys(advisory.header) | {"judges": list(judges), "checks": list(checks)})


def read_advisory(path: Path) -> Advisory:
    root = yaml_nodes.read(path, path.name)
    yaml_read.require_format(root, FORMAT)
    header = yaml_read.build(root, AdvisoryHeader, "an advisory file", skip=("judges", "checks"))
    keys = yaml_read.mapping(root, "an advisory file")
    judges: dict[str, NamedJudge] = {}
    for node in yaml_read.items(keys.get("judges"), "judges"):
        judge = yaml_read.build_typed(node, JUDGE_TYPES, "a judge")
        if judges.setdefault(judge.id, judge) is not judge:
            raise node.error(f"`id` {judge.id} is repeated; give each judge its own")
    return Advisory(header, list(judges.values()), read_checks(keys.get("checks"), path.parent))


FROZEN_CASES = 50


def frozen_file(advisory: Path) -> Path:
    return advisory.with_name(f"{advisory.stem.removesuffix('.advisory')}.frozen.jsonl")


def stable_sample(cases: Sequence[Case], size: int) -> list[Case]:
    """A random sample by the hash of each id, so that the same cases give the same sample."""
    kept = set(sorted((str(case.id) for case in cases), key=fingerprint)[:size])
    return [case for case in cases if case.id in kept]


def freeze(cases: Sequence[Case], advisory: Path) -> str | None:
    """Write the frozen cases, unless they are there already. Returns the file's name if it did."""
    path, answered = frozen_file(advisory), (case for case in cases if case.output is not None)
    safe = [case for case in answered if not any(find_secrets(as_text(case.output)))]
    if path.exists() or not safe:
        return None
    write_atomically(path, json_lines(stable_sample(safe, FROZEN_CASES)))
    return relative(path)
