"""promptfoo's ways to spell a value: `file://`, `{{var}}` and lists parted by commas."""

import glob
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

from ...common.errors import LlmgateError
from ...common.files import read_text, relative
from ...common.jsontext import NotJson, as_text, parse, show
from ...common.yaml_nodes import compose

FILE = "file://"
DATA = (".yaml", ".yml", ".json")
_CODE = re.compile(r"^package:|^(?:file://).*\.(?:[cm]?[jt]s|py|rb)(?::[\w.]+)?$")
_NOT_TEXT = re.compile(
    r"(?i)\.(?:pdf|png|jpe?g|gif|webp|bmp|svg|tiff?|mp[34]|wav|m4a|ogg|flac|mov|webm|xlsx?(?:#.*)?)$"
)
_LITERAL = r"""(?:"[^"\\]*"|'[^'\\]*'|-?\d+)"""
_STEP = re.compile(rf"\.(\w+)|\[({_LITERAL})\]")
_FILTER = re.compile(rf"\s*\|\s*(\w+)(?:\(((?:\s*{_LITERAL}\s*,?)*+)\))?")
_EXPRESSION = re.compile(
    rf"(?P<head>{_LITERAL}|[^\W\d]\w*)(?P<steps>(?:{_STEP.pattern})*)(?P<filters>(?:{_FILTER.pattern})*)"
)
_ITEM = re.compile(r'[\s,]*+(?:"((?:\\.|""|[^"])*+)"\s*+(?=,|\Z)|([^,"][^,]*+)|\Z)', re.DOTALL)
_UNDEFINED: Any = object()


class LeftBehind(LlmgateError):
    """Something in the config that a gate cannot say. The message is the reason."""


class Files:
    """The files that a config names, each read once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.text = cache(self._text)
        self.data = cache(self._data)

    def _text(self, name: str) -> str:
        return read_text(self.path(name), self.name(name))

    def _data(self, name: str) -> Any:
        if self.path(name).suffix.lower() != ".json":
            return from_yaml(self.text(name), self.name(name))
        try:
            return parse(self.text(name))
        except NotJson as error:
            raise LlmgateError(f"{self.name(name)}: not valid JSON: {error}") from None

    def path(self, name: str) -> Path:
        return self.folder / name.removeprefix(FILE)

    def name(self, name: str) -> str:
        return relative(self.path(name))

    def matching(self, name: str) -> list[str]:
        """The file, or those that a glob matches."""
        if not glob.has_magic(name) or self.path(name).exists():
            return [name]
        found = glob.glob(name.removeprefix(FILE), root_dir=self.folder, recursive=True)  # noqa: PTH207
        if not found:
            raise LlmgateError(f"{name}: no file matches")
        return [FILE + match for match in sorted(found)]

    def load(self, value: Any) -> Any:
        """What a `file://` holds, and any other value as it is."""
        refuse_foreign(value)
        if not is_file(value):
            return value
        return self.data(value) if value.lower().endswith(DATA) else self.text(value)


def is_file(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(FILE)


def refuse_foreign(value: Any) -> None:
    if isinstance(value, str) and _CODE.search(value):
        raise LeftBehind(f"{value} is code, which is not run")
    if is_file(value) and (_NOT_TEXT.search(value) or "{{" in value):
        raise LeftBehind(f"{value} is not the plain name of a text file")


def from_yaml(text: str, name: str) -> Any:
    return _merged(compose(text, name).json())


def _merged(value: Any) -> Any:
    """With YAML's `<<` keys applied."""
    if isinstance(value, list):
        return [_merged(item) for item in value]
    if not isinstance(value, dict):
        return value
    keys = {key: _merged(item) for key, item in value.items()}
    for base in listed(keys.pop("<<", None)):
        keys = (base if isinstance(base, dict) else {"<<": base}) | keys
    return keys


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def js_text(value: Any) -> str:
    """A scalar as JavaScript prints it: 3.0 is 3."""
    if isinstance(value, dict | list):
        raise LeftBehind(f"{show(value)} stands where text is needed")
    if isinstance(value, float):
        if value == 0 or 1e-6 <= abs(value) < 1e21:
            return f"{Decimal(repr(value + 0)).normalize():f}"
        return repr(value).replace("e-0", "e-")
    return as_text(value)


def _printed(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_printed, value))
    return "" if value is None else js_text(value)


_FILTERS: dict[str, Callable[..., Any]] = {
    "upper": str.upper,
    "lower": str.lower,
    "trim": str.strip,
    "capitalize": str.capitalize,
    "title": lambda text: " ".join(map(str.capitalize, text.split(" "))),
    "replace": lambda text, old, new: _printed(text).replace(str(old), str(new)),
    "join": lambda items, between="": between.join(map(_printed, list.copy(items))),
    "first": lambda items: items[0],
    "last": lambda items: items[-1],
    "length": len,
    "string": _printed,
    "safe": _printed,
    "dump": lambda value: as_text([value])[1:-1],
    "default": lambda value, other: other if value is _UNDEFINED else value,
}


def render(template: str, variables: Mapping[str, Any]) -> str:
    """Fills in `{{ var.key | filter }}`. Jinja would read more of Nunjucks, but some of it wrongly."""
    if "{" not in template:
        return template
    template = re.sub(r"(?<!\s)\s*+\{\{-", "{{", re.sub(r"-\}\}\s*+", "}}", template))
    parts = re.split(r"\{\{(.*?)\}\}", template, flags=re.DOTALL)
    if tag := re.search(r"\{[{%#]", " ".join(parts[::2])):
        raise LeftBehind(f"its template has `{tag[0]}`, and only {{{{ var | filter }}}} is read")
    parts[1::2] = [_printed(_evaluate(part.strip(), variables)) for part in parts[1::2]]
    return "".join(parts)


def _evaluate(expression: str, variables: Mapping[str, Any]) -> Any:
    unread = LeftBehind(f"{{{{ {expression} }}}} is more than a variable with simple filters")
    if not (match := _EXPRESSION.fullmatch(expression)):
        raise unread
    head = match["head"]
    value = variables.get(head, _UNDEFINED) if head.isidentifier() else _literal(head)
    if isinstance(value, LeftBehind):
        raise LeftBehind(f"the variable `{head}` is unknown: {value}")
    if value is _UNDEFINED and head == "env":
        raise LeftBehind(f"{{{{ {expression} }}}} would write the environment into a file")
    for word, literal in _STEP.findall(match["steps"]):
        value = _step(value, word or str(_literal(literal)))
    for name, arguments in _FILTER.findall(match["filters"]):
        if value is _UNDEFINED and name != "default":
            break
        try:
            value = _FILTERS[name](value, *map(_literal, re.findall(_LITERAL, arguments)))
        except (LookupError, TypeError, AttributeError):
            raise unread from None
    if value is _UNDEFINED:
        raise LeftBehind(f"{{{{ {expression} }}}} is not defined")
    return value


def _literal(text: str) -> str | int:
    return text[1:-1] if text[0] in "\"'" else int(text)


def _step(value: Any, key: str) -> Any:
    if isinstance(value, list | str):
        value = {str(n): item for n, item in enumerate(value)} | {"length": len(value)}
    return value.get(key, _UNDEFINED) if isinstance(value, dict) else _UNDEFINED


def comma_items(text: str) -> list[str]:
    """`a, "b, c"` as two items."""
    items, at = [], 0
    while at < len(text):
        if not (match := _ITEM.match(text, at)):
            raise LeftBehind(f"a quote in {show(text)} does not end its item")
        quoted, plain, at = *match.groups(), match.end()
        if quoted is not None:
            items.append(re.sub(r'\\(["\\])|"(")', r"\1\2", quoted))
        elif plain:
            items.append(plain.strip())
    return items
