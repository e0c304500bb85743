"""A promptfoo config as a flat list of tests, in the order in which promptfoo runs them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ...cases.columns import Columns
from ...cases.rows import json_lines, naming_rows
from ...common.errors import LlmgateError
from ...common.jsontext import as_text, show
from .table import read_table
from .values import DATA, FILE, Files, LeftBehind, is_file, listed, refuse_foreign, render

MAX_COMBINATIONS = 100_000
_MAX_HOPS = 50
_HARMLESS = "description vars assert options metadata providerOutput provider providers prompts"
_HOOKS = {
    "extensions": "they are code, which may change any test",
    "nunjucksFilters": "they are code",
    "derivedMetrics": "a gate has no scores",
    "redteam": "its tests are generated",
}


@dataclass(slots=True)
class Test:
    description: str
    vars: dict[str, Any]  # One that only code could tell holds a LeftBehind.
    written_vars: dict[str, Any]  # Before files are read and templates filled in.
    defaults: list[dict[str, Any]]
    assertions: list[dict[str, Any]]
    options: dict[str, Any]
    output: Any
    providers: list[Any]
    other_keys: dict[str, Any]

    def known_vars(self) -> dict[str, Any]:
        return {k: v for k, v in self.vars.items() if not isinstance(v, LeftBehind)}


class Config:
    """`left` names what belongs to no one test and cannot carry over, each with the reason."""

    def __init__(self, path: Path) -> None:
        self.files = Files(path.parent)
        self._file = path.name
        if path.suffix.lower() not in DATA:
            raise LlmgateError(f"{path}: a config is read from {', '.join(DATA)} files")
        self._root = root = self._mapping(self.files.data(path.name), "a promptfoo config")
        self.left = [(key, reason) for key, reason in _HOOKS.items() if root.get(key)]
        self._default = self._mapping(self._follow(root.get("defaultTest")), "`defaultTest`")
        self._default_vars = self._vars(self._default)
        self._default_assertions = self._assertions(self._default.get("assert"))
        self._providers = self._entries(root.get("providers") or root.get("targets"))
        self._prompt = self._only_prompt()
        written = [*self._written(root.get("tests")), *self._scenarios()]
        if not written and not self.left:
            if root.get("tests") or not self._default:
                raise self._error("it has no `tests`")
            written = [{}]
        self.tests = [test for keys in written for test in self._expanded(keys)]

    def prompt(self, test: Test) -> str | None:
        """What the app was asked, if the config tells."""
        with suppress(LeftBehind):
            return None if self._prompt is None else render(self._prompt, test.vars)
        return None

    def _only_prompt(self) -> str | None:
        """A prompt only serves as the cases' `input`, so one that cannot be read does no harm."""
        with suppress(LlmgateError):
            match listed(self._root.get("prompts")):
                case [str(prompt)] | [{"raw": str(prompt)}]:
                    text = self.files.load(prompt)
                    return text if isinstance(text, str) and "\n---" not in text else None
        return None

    def _error(self, problem: str) -> LlmgateError:
        return LlmgateError(f"{self.files.name(self._file)}: {problem}")

    def _mapping(self, value: Any, what: str) -> dict[str, Any]:
        if value is not None and not isinstance(value, dict):
            raise self._error(f"{what} must be `key: value` lines, not {show(value)}")
        return value or {}

    def _follow(self, value: Any, *, files: bool = True) -> Any:
        """What a `$ref`, or a `file://` of YAML or JSON, stands for."""
        for _ in range(_MAX_HOPS):
            if files and is_file(value) and value.lower().endswith(DATA):
                value = self.files.data(value)
            elif isinstance(value, dict) and isinstance(value.get("$ref"), str):
                target = self._target(value["$ref"])
                beside = {key: item for key, item in value.items() if key != "$ref"}
                value = target | beside if isinstance(target, dict) else target
            else:
                return value
        raise self._error(f"{show(value)} leads round in a circle")

    def _target(self, reference: str) -> Any:
        name, _, pointer = reference.partition("#")
        found = self.files.data(name or self._file)
        try:
            for step in unquote(pointer).split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                found = found[int(key) if isinstance(found, list) else key]
        except (LookupError, TypeError, ValueError):
            raise self._error(f"`$ref: {reference}` points at nothing") from None
        return found

    def _entries(self, value: Any, depth: int = 0) -> list[Any]:
        """A list, with the lists that it refers to spliced in."""
        if depth > _MAX_HOPS:
            raise self._error("a list includes itself")
        value = self._follow(value)
        if not isinstance(value, list):
            return listed(value)
        return [entry for item in value for entry in self._entries(item, depth + 1)]

    def _written(self, tests: Any, folder: Path = Path(), depth: int = 0) -> Iterator[Any]:
        if depth > _MAX_HOPS:
            raise self._error("`tests` includes itself")
        tests = self._follow(tests, files=False)
        if isinstance(tests, dict) and isinstance(tests.get("path"), str):
            tests = tests["path"]
        if isinstance(tests, list):
            for item in tests:
                yield from self._written(item, folder, depth + 1)
        elif isinstance(tests, str):
            try:
                source = tests if "://" in tests else FILE + tests
                if not is_file(source):
                    raise LeftBehind(f"{source} is not fetched; save it as a file")
                refuse_foreign(source)
            except LeftBehind as reason:
                self.left.append(("tests", str(reason)))
                return
            for name in self.files.matching(source):
                inner = Path(name.removeprefix(FILE)).parent
                found = self._written(self._test_file(name), inner, depth + 1)
                # promptfoo has two readers, and only one of them reads the files that a test names.
                eager = depth > 0 or name != source or name.endswith((".yaml", ".yml"))
                yield from (
                    map(self._inlined, found) if eager and not name.endswith(".csv") else found
                )
        elif tests is not None:
            test = self._mapping(tests, "a test")
            yield test | {"vars": self._vars(test, folder)}

    def _inlined(self, test: dict[str, Any]) -> dict[str, Any]:
        """So read, a file's text keeps its last line break and is a template."""
        assertions = self._assertions(test.get("assert"))
        for keys in assertions:
            with suppress(LeftBehind):
                keys["value"] = self.files.load(keys.get("value"))
        # An output is never a path to us, and judging the path's own text would prove nothing.
        output = None if is_file(test.get("providerOutput")) else test.get("providerOutput")
        return test | {"assert": assertions, "providerOutput": output}

    def _test_file(self, name: str) -> Any:
        path = self.files.path(name)
        if path.suffix.lower() in DATA:
            return self.files.data(name)
        if path.suffix.lower() in (".csv", ".tsv"):
            return read_table(self.files, name)
        if path.suffix.lower() != ".jsonl":
            raise self._error(f"tests are read from YAML, JSON, JSONL and CSV files, not {name}")
        with naming_rows(self.files.name(name)):
            return [row for _, row in json_lines(path, Columns({}, labels=False))]

    def _scenarios(self) -> Iterator[dict[str, Any]]:
        inherited = {key: value for key, value in self._default.items() if key != "assert"}
        for entry in self._entries(self._root.get("scenarios")):
            scenario = self._mapping(entry, "a scenario")
            tests = list(self._written(scenario.get("tests") or [{}]))
            for shared, test in product(self._written(scenario.get("config") or [{}]), tests):
                yield (inherited | shared | test) | {
                    "vars": shared["vars"] | test["vars"],
                    "options": self._options(shared) | self._options(test),
                    "assert": [shared.get("assert"), test.get("assert")],
                }

    def _options(self, test: dict[str, Any]) -> dict[str, Any]:
        return self._mapping(self._follow(test.get("options")), "`options`")

    def _vars(self, test: dict[str, Any], folder: Path = Path()) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for part in listed(self._follow(test.get("vars"), files=False)):
            if isinstance(part, str):
                names = self.files.matching(str(folder / part.removeprefix(FILE)))
                for name in names:
                    found |= self._mapping(self.files.data(name), f"{name}, as `vars`,")
            else:
                found |= self._mapping(part, "`vars`")
        return found

    def _assertions(self, listing: Any, depth: int = 0) -> list[dict[str, Any]]:
        found = []
        for entry in self._entries(listing, depth):
            keys = self._mapping(entry, "an assertion")
            keys = {key: value for key, value in keys.items() if value is not None}
            if not isinstance(keys.get("type"), str):
                raise self._error(f"the assertion {show(keys)} has no `type`")
            if "assert" in keys:
                keys["assert"] = self._assertions(keys["assert"], depth + 1)
            # With more keys, it is a schema that refers to its own definitions.
            if isinstance(keys.get("value"), dict) and keys["value"].keys() == {"$ref"}:
                keys["value"] = self._follow(keys["value"], files=False)
            found.append(keys)
        return found

    def _expanded(self, keys: dict[str, Any]) -> Iterator[Test]:
        """A variable that lists texts makes a test of each."""
        own = self._options(keys)
        options = self._options(self._default) | own
        variables = self._default_vars | keys.get("vars", {})
        choices = [
            [value] if options.get("disableVarExpansion") else self._choices(value)
            for value in variables.values()
        ]
        if prod(map(len, choices)) > MAX_COMBINATIONS:
            raise self._error(f"one test's `vars` make more than {MAX_COMBINATIONS:,} tests")
        both = self._default | {key: value for key, value in keys.items() if value is not None}
        assertions = self._assertions(keys.get("assert"))
        defaults = [] if own.get("disableDefaultAsserts") is True else self._default_assertions
        for values in product(*choices):
            written = dict(zip(variables, values, strict=True))
            yield Test(
                description=as_text(keys.get("description") or ""),
                vars=_resolved({name: self._loaded(value) for name, value in written.items()}),
                written_vars=written,
                defaults=defaults,
                assertions=assertions,
                options=options,
                output=keys.get("providerOutput"),
                providers=self._entries(both.get("provider")) or self._providers,
                other_keys={k: v for k, v in both.items() if k not in _HARMLESS.split()},
            )

    def _choices(self, value: Any) -> list[Any]:
        if is_file(value):
            return self.files.matching(value)
        is_texts = isinstance(value, list) and value and isinstance(value[0], str)
        return list(value) if is_texts else [value]

    def _loaded(self, value: Any) -> Any:
        try:
            loaded = self.files.load(value)
        except LeftBehind as reason:
            return reason
        if is_file(value):
            return as_text(loaded).strip()
        return value.removesuffix("\n") if isinstance(value, str) else value


def _resolved(variables: dict[str, Any]) -> dict[str, Any]:
    """With the variables that name other variables filled in."""
    for _ in range(5):
        done = {k: v for k, v in variables.items() if not (isinstance(v, str) and "{{" in v)}
        for name in variables.keys() - done.keys():
            with suppress(LeftBehind):
                variables[name] = render(variables[name], done)
    return {
        name: LeftBehind("it reads the environment")
        if isinstance(value, str) and re.search(r"\{\{\s*env\b", value)
        else value
        for name, value in variables.items()
    }
