"""For `init --app`: a recipe for the user's own function, from reading its code. None of it runs."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...common import modules
from ...common.errors import LlmgateError
from ...common.files import relative
from ...recording.imports import files_of_module
from ...recording.providers import PROVIDERS, is_telemetry
from ...recording.replay.lacking import as_yaml

_ADAPTER = "llmgate_app"
_ADVICE = "Write a function that takes the input and returns the answer, and name that"
_OPENAI, _AZURE = "api.openai.com", "AZURE_OPENAI_ENDPOINT"
# Their SDKs read the address from a variable, which also lets `record` use another server.
_SERVICES = {
    _OPENAI: {"OPENAI_BASE_URL": "https://api.openai.com/v1"},
    "api.anthropic.com": {"ANTHROPIC_BASE_URL": "https://api.anthropic.com"},
}
_MODEL = re.compile(r"(?:([a-z_-]+)[:/])?([a-z]+)[\w./:-]*\d[\w.:-]*")  # Such as openai:gpt-5.
_URL = re.compile(r"https?://([\w.-]+(?::\d+)?)(?:/\S*)?")
_REGION = re.compile(r"[a-z]{2}-[a-z]+-\d")
_RECIPE = """\
# How llmgate-nb runs your app. Paths are relative to this file.
format: 1
inputs: app.inputs.jsonl
cases: app.jsonl
function: {function}

# `record` stores the app's calls to these, and the gate runs the app against them, with no key.
# If the app does anything else, `record` stops it first and lists the lines to add here.
replay:
"""


def files_for(spec: str, top: Path, recipe: str) -> dict[str, str]:
    """The recipe, and an adapter if the function takes something else than a case."""
    folder = (top / recipe).parent
    if "." in spec.partition(":")[2]:
        raise LlmgateError(f"--app {spec} is a method. {_ADVICE}")
    if not (found := modules.find(spec, folder)):
        raise LlmgateError(
            f"--app {spec}: there is no such module in {relative(top)} or its src/. "
            "Name it as you would import it from there, as in backend.agent:answer"
        )
    (root, file), (module, name) = found, modules.split(spec)
    tree = _parsed(file)
    files = {}
    if (body := _adapter(tree, module, name, f"--app {spec}: {relative(file)}")) is not None:
        spec = f"{_ADAPTER}:answer"
        files[relative(root / f"{_ADAPTER}.py", top.resolve())] = (
            '"""How llmgate-nb calls the app. `case.input` is the input, and `case.get` gives another column."""\n\n'
            f"import {module}\n\n\n{body}\n"
        )
    trees = []
    for each in files_of_module(f"{module}:{name}", folder).values():
        with suppress(LlmgateError):  # Such as a module for another version of Python.
            trees.append(_parsed(each))
    return files | {recipe: _RECIPE.format(function=spec) + "".join(_replay_lines(trees))}


def _parsed(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes())
    except (SyntaxError, ValueError) as error:
        raise LlmgateError(f"{relative(file)} cannot be read as Python: {error}") from None


def _adapter(tree: ast.Module, module: str, name: str, where: str) -> str | None:
    """A function that calls the user's with a case. None if theirs takes a case as it is."""
    definition = dict(modules.definitions(tree)).get(name)
    imported = {alias.asname or alias.name for alias in _nodes([tree], ast.alias)}
    if not (definition or name in imported):
        raise LlmgateError(f"{where} has no function `{name}` at its top level. {_ADVICE}")
    arguments = _arguments(definition) if definition else "case.input"
    call = f"{module}.{name}({arguments})"
    if definition and _yields(definition):
        if isinstance(definition, ast.AsyncFunctionDef):
            return f'async def answer(case):\n    return "".join([piece async for piece in {call}])'
        return f'def answer(case):\n    return "".join({call})'
    return None if arguments == "case" else f"def answer(case):\n    return {call}"


def _yields(node: ast.AST) -> bool:
    """Itself, and not in a function inside it."""
    inner = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    children = (child for child in ast.iter_child_nodes(node) if not isinstance(child, inner))
    return any(isinstance(child, ast.Yield | ast.YieldFrom) or _yields(child) for child in children)


def _arguments(definition: ast.FunctionDef | ast.AsyncFunctionDef) -> str:
    """The first gets the input, and each other that it needs gets the column of its name."""
    given = definition.args
    in_order = [*given.posonlyargs, *given.args]
    needed = in_order[: len(in_order) - len(given.defaults)]
    named = [a for a, d in zip(given.kwonlyargs, given.kw_defaults, strict=True) if d is None]
    if not (in_order or named or given.vararg):
        raise LlmgateError(
            f"--app: `{definition.name}` takes no argument, so it cannot be asked. {_ADVICE}"
        )
    first, *_ = [*in_order, *named, ast.arg("")]
    kind = ast.unparse(first.annotation) if first.annotation else ""
    is_case = first.arg == "case" or re.search(r"\bCase\b", kind)
    values = ["case" if is_case else "case.input"]
    if first in named:
        values = [f"{first.arg}={values[0]}"]
    values += [_column(each.arg) for each in needed[1:]]
    values += [f"{each.arg}={_column(each.arg)}" for each in named if each is not first]
    return ", ".join(values)


def _column(name: str) -> str:
    return "case.history" if name.endswith("history") else f'case.get("{name}")'


def _replay_lines(trees: list[ast.Module]) -> Iterator[str]:
    texts = [node.value for node in _nodes(trees, ast.Constant) if isinstance(node.value, str)]
    imported = [
        alias.name for node in _nodes(trees, ast.Import | ast.ImportFrom) for alias in node.names
    ]
    imported += [node.module or "" for node in _nodes(trees, ast.ImportFrom)]
    words = {word for name in imported for word in re.split("[._]", name)} - {"google"}
    words |= {model[1] or model[2] for model in map(_MODEL.fullmatch, texts) if model}
    written = {url[1] for url in map(_URL.fullmatch, texts) if url}
    hosts = [each.host for each in PROVIDERS if each.host in written or words & {*each.names}]
    if "bedrock-runtime" in texts or "bedrock" in words:
        region = next(
            filter(_REGION.fullmatch, texts), os.getenv("AWS_DEFAULT_REGION", "us-east-1")
        )
        hosts.append(f"bedrock-runtime.{region}.amazonaws.com")
    by_variable = [host for host in hosts or [_OPENAI] if host in _SERVICES.keys() - written]
    services = {name: url for host in by_variable for name, url in _SERVICES[host].items()}
    if any(re.fullmatch(r"(?:Async)?Azure\w*OpenAI\w*", word) for word in words):
        services.pop("OPENAI_BASE_URL", None)
        services[_AZURE] = os.getenv(_AZURE, "https://YOUR-RESOURCE.openai.azure.com")
    if services:
        yield "  services: # The variable from which the app reads an address, and the real address.\n"
        yield from (f"    {name}: {url}\n" for name, url in services.items())
    if fixed := [host for host in hosts if host not in by_variable]:
        yield f"  hosts: {as_yaml(fixed)} # Addresses that are written in code.\n"
    # They may take a payment or send a message, so it is for the user to list them.
    if others := sorted(host for host in written - {*hosts} if not is_telemetry(host)):
        yield f"  # The code also names these. Add those that it calls to `hosts`: {as_yaml(others)}\n"


def _nodes(trees: Iterable[ast.Module], kind: Any) -> list[Any]:
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, kind)]
