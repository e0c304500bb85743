"""From a config's tests to cases, checks and judges, with a list of all that is left behind."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ...cases.case import SAMPLE_OF
from ...cases.conversation import chat_message, looks_like_conversation
from ...checks.base import Check, check_types, tool_names
from ...checks.text import TextCheck
from ...common.errors import LlmgateError
from ...common.jsontext import Row, as_text, encode, parse
from ...judges.rubric import Rubric
from .assertions import CRITERIA, DEFAULT_MODEL, TYPES, CheckKeys, grading_model, rubric_keys
from .config import Config, Test
from .results import RecordedOutput, read_results
from .sharing import Group, Pool, scopes
from .tool_assertions import TOOL_TYPES, require_fitting_trace
from .values import LeftBehind, is_file, listed, render

_READ = ("type", "value", "threshold", "weight", "metric", "provider", "normalizeUnicode")
_CODE = ("javascript", "python", "ruby", "webhook")
_TRANSFORMS = ("transform", "postprocess")
_ON_CALLS = ("tool-call", "tool-sequence", "expected-calls")
_OPTIONS = {
    "transformVars": "it is code",
    "storeOutputAs": "one case cannot read another's output",
    "rubricPrompt": "a judge has its own prompt",
}
_NO_SCORES = "a gate has no scores, so every assertion must pass"


class Left(NamedTuple):
    """Something that did not carry over. `test` is a position, or None for the whole config."""

    test: int | None
    description: str
    name: str
    reason: str


class Conversion(NamedTuple):
    rows: list[Row]
    checks: list[Check]
    judges: list[Rubric]
    left: list[Left]


def convert(path: Path, results: Path | None = None) -> Conversion:
    """Raises LlmgateError if a file cannot be read."""
    config = Config(path)
    recorded = read_results(results, config.tests) if results else {}
    left = [Left(None, "", name, reason) for name, reason in config.left]
    rows: list[Row] = []
    checks, judges = Pool(), Pool()
    for position, test in enumerate(config.tests):
        carried = _Carried(config, test, recorded.get(position))
        left += [Left(position, test.description, *item) for item in carried.left]
        for row in carried.rows(position):
            rows.append(row)
            for pool, found in ((checks, carried.checks), (judges, carried.judges)):
                for name, keys in found.items():
                    pool.add(name, keys, row)
    groups = list(checks.groups())
    made = list(map(_check, groups, scopes(groups, rows)))
    if not made:
        left.append(Left(None, "", "checks", "none carried over, so the gate cannot pass"))
    return Conversion(rows, made, [_judge(group, len(rows)) for group in judges.groups()], left)


class _Carried:
    """What becomes of one test."""

    def __init__(self, config: Config, test: Test, recorded: list[RecordedOutput] | None) -> None:
        self._config, self._test = config, test
        self._names: Counter[str] = Counter()
        self._cells: Row = {}
        self._reads_trace = False
        self.checks: dict[str, CheckKeys] = {}
        self.judges: dict[str, CheckKeys] = {}
        self.left = [(key, why) for key, why in _OPTIONS.items() if test.options.get(key)]
        self.left += [
            (key, _NO_SCORES if key == "threshold" else "a gate has no such key")
            for key in test.other_keys
        ]
        self._outputs = recorded or [self._written_output()]
        holders = [test.options, *(p for p in test.providers if isinstance(p, dict))]
        if any(holder.get(key) for holder in holders for key in _TRANSFORMS):
            self.left.append(("transform", "it is code; only --results holds what it returns"))
            self._outputs = recorded or [RecordedOutput(None)]
        if any(output.output is None for output in self._outputs):
            self.left.append(("output", "none is recorded, so the case fails; pass --results"))
        for prefix, assertions in (("default-", test.defaults), ("", test.assertions)):
            for assertion in assertions:
                self._add(assertion, prefix)
        self._reads_calls = any(keys["type"] in _ON_CALLS for keys in self.checks.values())
        if self._reads_calls and any(looks_like_conversation(o.output) for o in self._outputs):
            self._leave_checks_on_text()

    def _written_output(self) -> RecordedOutput:
        test, prompt = self._test, self._config.prompt(self._test)
        names = [p.get("id") if isinstance(p, dict) else p for p in test.providers]
        # promptfoo calls the provider in place of an empty one, so that is no record of an answer.
        if test.output == "" and not (prompt == "" and names == ["echo"]):
            return RecordedOutput(None, prompt)
        return RecordedOutput(test.output, prompt)

    def rows(self, position: int) -> Iterator[Row]:
        variables = self._test.known_vars()
        for number, (output, prompt, provider, calls) in enumerate(self._outputs, 1):
            row: Row = {"id": str(position)}
            if len(self._outputs) > 1:
                row = {"id": f"{position}#{number}", "group": str(position)}
                row |= {SAMPLE_OF: str(position), "provider": provider}
            cells = {
                "description": self._test.description,
                "input": prompt or variables,
                "vars": variables,
                "left_behind": [name for name, _ in self.left],
            }
            row |= {name: cell for name, cell in cells.items() if cell}
            # promptfoo reads messages as one text of JSON, where a check would read the last
            # answer. So that text is made the answer, unless a check needs the calls.
            if not self._reads_calls and looks_like_conversation(output):
                output = [chat_message("assistant", as_text(output))]
            if self._reads_trace:
                row["tool_calls"] = calls
            yield row | {"output": output} | self._cells

    def _leave_checks_on_text(self) -> None:
        for name in [name for name, keys in self.checks.items() if keys["type"] not in _ON_CALLS]:
            del self.checks[name]
            self.left.append((name, "beside a check on calls, it would read only the last answer"))

    def _add(self, assertion: dict[str, Any], prefix: str) -> None:
        name = assertion["type"]
        kind = name.removeprefix("not-")
        if assertion.get("weight") == 0:
            self.left.append((name, "with weight 0 it never fails a test"))
            return
        if assertion.get("weight", 1) != 1:
            self.left.append(("weight", f"of {name}; {_NO_SCORES}"))
        if name == "assert-set":
            self.left.append((name, f"{_NO_SCORES} in it"))
            for member in assertion.get("assert", ()):
                self._add(member, prefix)
            return
        try:
            if kind not in (*TYPES, *TOOL_TYPES, *CRITERIA):
                raise LeftBehind("it is code" if kind in _CODE else "there is no such check")
            if unread := [k for k, v in assertion.items() if k not in _READ and v is not False]:
                raise LeftBehind(f"a check has nothing like its `{unread[0]}`")
            value = self._filled(assertion.get("value"))
            carry, found = (
                (self._judge, self.judges) if kind in CRITERIA else (self._check, self.checks)
            )
            keys = carry(assertion, kind, value)
        except LeftBehind as reason:
            self.left.append((name, str(reason)))
            return
        name = prefix + name
        self._names[name] += 1
        found[name if self._names[name] == 1 else f"{name}-{self._names[name]}"] = keys

    def _filled(self, value: Any) -> Any:
        """With files read, and variables filled into a text or into a list's texts."""
        if isinstance(value, list):
            return [self._filled(item) if isinstance(item, str) else item for item in value]
        loaded = self._config.files.load(value)
        if not isinstance(loaded, str):
            return loaded
        if is_file(value):
            return loaded.strip()
        if "{{" in loaded and self._test.options.get("transformVars"):
            raise LeftBehind("its variables pass through `transformVars`")
        return render(loaded, self._test.vars)

    def _check(self, assertion: dict[str, Any], kind: str, value: Any) -> CheckKeys:
        try:
            threshold, negate = assertion.get("threshold"), kind != assertion["type"]
            if kind in TOOL_TYPES:
                keys = TOOL_TYPES[kind](value, threshold, negate)
            else:
                keys = TYPES[kind](value, threshold) | {"negate": negate}
            if _compares_accents_as_written(assertion, keys):
                keys["normalize_unicode"] = False
            _try_check(encode(keys))
        except LlmgateError as error:
            raise LeftBehind(str(error)) from None
        if keys["type"] == "tool-call":
            self._cells["tools"] = self._tools()
        if kind.startswith("trajectory:"):
            names, with_arguments = tool_names(_build(keys)), kind == "trajectory:tool-args-match"
            for output in self._outputs:
                require_fitting_trace(output.calls, names, with_arguments=with_arguments)
            self._reads_trace = True
        return keys

    def _tools(self) -> Any:
        configs = [p.get("config") if isinstance(p, dict) else None for p in self._test.providers]
        tools = [c.get("tools") if isinstance(c, dict) else None for c in configs]
        if not tools or not tools[0] or any(other != tools[0] for other in tools):
            raise LeftBehind("the providers do not have one list of `config.tools`")
        load = self._config.files.load
        return [tool for item in listed(load(tools[0])) for tool in listed(load(item))]

    def _judge(self, assertion: dict[str, Any], kind: str, value: Any) -> CheckKeys:
        keys = rubric_keys(kind, value, kind != assertion["type"], assertion.get("threshold"))
        if kind.startswith("context-"):
            if not (context := self._test.known_vars().get("context")):
                raise LeftBehind("the test has no `context` variable")
            self._cells["contexts"] = listed(context)
        model = grading_model(assertion.get("provider", self._test.options.get("provider")))
        if model is None:
            advice = f"its judge asks {DEFAULT_MODEL} until you set `model` and `base_url`"
            self.left.append(("provider", f"of {assertion['type']}; {advice}"))
        return keys | {"model": model or DEFAULT_MODEL}


def _compares_accents_as_written(assertion: dict[str, Any], keys: CheckKeys) -> bool:
    """promptfoo does so by default. The key is only written where the value could have an accent."""
    if assertion.get("normalizeUnicode") or not issubclass(check_types()[keys["type"]], TextCheck):
        return False
    return any(
        unicodedata.combining(character)
        for character in unicodedata.normalize("NFD", as_text(keys["value"]))
    )


@lru_cache(maxsize=1024)
def _try_check(keys: bytes) -> None:
    _build(parse(keys.decode()))


def _build(keys: CheckKeys) -> Check:
    return check_types()[keys["type"]](**{k: v for k, v in keys.items() if k != "type"})


def _check(group: Group, when: dict[str, Any] | None) -> Check:
    source = {"value_from": group.column} if group.column else {}
    # Counting the cases shows when a later recording loses some of them.
    scope = {"when": when, "min_cases": len(group.rows)} if when else {}
    return _build(group.keys | source | scope | {"id": group.id})


def _judge(group: Group, cases: int) -> Rubric:
    keys = dict(group.keys)
    if column := group.column:
        keys["columns"] = ("contexts", "input", column)
        criteria = f'The output meets the criteria that are given under "{column.capitalize()}".'
    else:
        criteria = keys.pop("value")
    if len(group.rows) < cases:
        keys["needs"] = (f"judge-{group.id}",)
        for row in group.rows:
            row[f"judge-{group.id}"] = True
    return Rubric(group.id, criteria, **keys)
