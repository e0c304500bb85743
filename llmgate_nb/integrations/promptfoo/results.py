"""The outputs in a file that `promptfoo eval -o results.json` wrote, and the calls in its traces."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ...common.errors import LlmgateError
from ...common.files import read_text
from ...common.jsontext import Row, as_text, parse, show
from ...common.spec import complaint
from .config import Test
from .values import is_file

_NAME_KEYS = (
    *("tool.name", "tool_name", "tool", "function.name", "function_name", "ai.toolCall.name"),
    *("gen_ai.tool.name", "agent.tool_name", "agent.tool", "agent.toolName", "codex.mcp.tool"),
)
_ARGUMENTS_KEY = re.compile(r"(?:\A|[._])(?:args|arguments|input)\Z")
# promptfoo also takes a tool's name from other keys, by a guess that we do not repeat.
_MAY_NAME_A_TOOL = re.compile(r"(?i)(?:tool|function).?name|(?:\A|[._])tool(?:\Z|[._])")
_NO_NAME = re.compile(r"(?i)result|output|definition")


class RecordedOutput(NamedTuple):
    output: Any
    prompt: Any = None
    provider: Any = None
    calls: list[Row] | None = None  # Those of its trace.


class _ResultRow(msgspec.Struct, rename="camel"):
    test_idx: int
    prompt_idx: int = 0
    test_case: dict[str, Any] = {}
    vars: dict[str, Any] = {}
    prompt: dict[str, Any] = {}
    provider: dict[str, Any] = {}
    response: dict[str, Any] | None = None
    trace_id: str | None = None


def read_results(path: Path, tests: Sequence[Test]) -> dict[int, list[RecordedOutput]]:
    """Each test's outputs, by its position: one for each prompt, provider and repeat."""
    text = read_text(path, path)
    try:
        found = parse(text)
        traces = msgspec.convert(
            found.get("traces", []) if isinstance(found, dict) else [], list[_Trace]
        )
        while isinstance(found, dict):
            found = found.get("results")
        rows = msgspec.convert(found, list[_ResultRow])
    except (LlmgateError, msgspec.ValidationError) as error:
        problem = error if isinstance(error, LlmgateError) else f"`results` {complaint(error)}"
        raise LlmgateError(f"{path}: not the JSON of `promptfoo eval -o`: {problem}") from None
    traced: dict[str | None, list[Row] | None] = {t.trace_id: t.calls() for t in traces}
    by_vars = defaultdict(set)
    for position, test in enumerate(tests):
        by_vars[test.description, _key(test.written_vars)].add(position)
    outputs = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row.test_idx, row.prompt_idx)):
        position = row.test_idx
        key = _key(row.vars)
        fitting = by_vars[as_text(row.test_case.get("description")), key] or by_vars["", key]
        in_place = 0 <= position < len(tests) and _fits(tests[position], row)
        # A run that was filtered or repeated numbers its tests in another way.
        if not in_place or (fitting and position not in fitting):
            if not fitting and row.vars and all(cell == "" for cell in row.vars.values()):
                continue  # promptfoo runs a table's empty rows too.
            if len(fitting) != 1:
                raise LlmgateError(
                    f"{path}: its test {position}, with {show(row.vars)}, is no one test of the "
                    "config; run `promptfoo eval` on this config again"
                )
            [position] = fitting
        response = row.response or {}
        output = None if response.get("error") else response.get("output")
        provider = row.provider.get("label") or row.provider.get("id")
        outputs[position].append(
            RecordedOutput(output, row.prompt.get("raw"), provider, traced.get(row.trace_id))
        )
    return outputs


def _fits(test: Test, row: _ResultRow) -> bool:
    """An output must never be judged by another test's assertions."""
    if test.description and test.description != row.test_case.get("description", test.description):
        return False
    given = row.vars or row.test_case.get("vars")
    return given is None or all(
        name in given and _same(given[name], value, test.vars[name])
        for name, value in test.written_vars.items()
    )


def _same(recorded: Any, written: Any, filled: Any) -> bool:
    # promptfoo hides secrets, loses dates, and fills in the environment.
    if (
        recorded == {}
        or "[REDACTED]" in as_text(recorded)
        or re.search(r"\{\{\s*env\b", as_text(written))
    ):
        return True
    return _bare(recorded) == _bare(written) or recorded == filled


def _key(variables: dict[str, Any]) -> frozenset[tuple[str, str]]:
    return frozenset((k, _bare(v)) for k, v in variables.items() if not k.startswith("_"))


def _bare(value: Any) -> str:
    """Without what promptfoo spells anew: white space, JSON, a file's folder, `007`."""
    if is_file(value):
        return re.split(r"[/\\]", value)[-1]
    with suppress(LlmgateError):
        value = parse(value) if isinstance(value, str) else value
    text = re.sub(r"\s+|\.0+\b", "", as_text(value))
    return text.lstrip("0") if text.isdigit() else text


class _Span(msgspec.Struct, rename="camel"):
    name: str = ""
    start_time: float = 0
    end_time: float | None = None
    attributes: dict[str, Any] = {}


class _Trace(msgspec.Struct, rename="camel"):
    trace_id: str
    spans: list[_Span] = []

    def calls(self) -> list[Row] | None:
        """In order of time. None if the trace is empty, or a span may be a call that we cannot read."""
        calls = []
        for span in sorted(self.spans, key=lambda s: (s.start_time, s.end_time or s.start_time)):
            names = (span.attributes.get(key) for key in _NAME_KEYS)
            if name := next((n.strip() for n in names if isinstance(n, str) and n.strip()), None):
                calls.append({"name": name, "arguments": _arguments(span)})
            elif _may_be_a_call(span):
                return None
        return calls if self.spans else None


def _arguments(span: _Span) -> Any:
    """A key that speaks of the tool is surer than a bare `input`."""
    keys = [key for key in span.attributes if _ARGUMENTS_KEY.search(key)]
    keys.sort(key=lambda key: not re.search("tool|function|mcp", key))
    return span.attributes[keys[0]] if keys else span.attributes.get("input.value")


def _may_be_a_call(span: _Span) -> bool:
    return span.name.startswith("mcp ") or any(
        isinstance(value, str)
        and not value.startswith(("{", "["))
        and _MAY_NAME_A_TOOL.search(key)
        and not _NO_NAME.search(key)
        for key, value in span.attributes.items()
    )
