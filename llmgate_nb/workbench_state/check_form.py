"""A check as the fields of a form, made from its class, and back."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import NODEFAULT, UNSET
from msgspec import inspect as types
from msgspec.structs import replace

from ..checks.base import Check, check_keys, check_types, refuse_warnings, substance, summary
from ..checks.examples import try_examples
from ..common.errors import FieldError, LlmgateError
from ..common.jsontext import NotJson, as_text, encode, parse
from ..common.spec import fields
from ..common.yaml_nodes import compose
from ..common.yaml_write import dump
from .choices import Pick, make_check
from .jobs import Jobs
from .state import WorkbenchState

# Export sets these, and an edit keeps them.
_HIDDEN = ("examples", "known_failures", "min_pass_rate", "baseline", "min_cases")
_RARE = ("column", "strip_fence", "turns", "when", "per", "leak", "value_file", "strict")


class Field(NamedTuple):
    name: str
    shape: str  # flag, choice, text, number, lines, values, value or yaml
    about: str
    default: Any
    options: list[str]
    rare: bool


def form(kind: str) -> list[Field]:
    """Its own keys come first."""
    made = {
        name: _field(name, field.type, field.default)
        for name, field in fields(check_types()[kind]).items()
    }
    own = sorted(
        (name for name in made if name not in fields(Check)), key=lambda name: name != "value"
    )
    return [
        made[name]
        for name in dict.fromkeys(["path", *own, "negate", "id", "why", *made])
        if name not in _HIDDEN
    ]


def _field(name: str, annotation: Any, default: Any) -> Field:
    info, about = types.type_info(annotation), ""
    while isinstance(info, types.Metadata | types.UnionType):
        if isinstance(info, types.Metadata):
            about, info = about or (info.extra_json_schema or {}).get("description", ""), info.type
        else:
            real = [t for t in info.types if not isinstance(t, types.NoneType)]
            info = next((t for t in real if isinstance(t, types.DictType)), real[0])
    shapes = {
        types.BoolType: "flag",
        types.LiteralType: "choice",
        types.StrType: "text",
        types.AnyType: "value",
    }
    shape = shapes.get(type(info), "yaml" if isinstance(info, types.DictType) else "number")
    if isinstance(info, types.ListType):
        shape = "values" if isinstance(info.item_type, types.AnyType) else "lines"
    options = list(map(str, info.values)) if isinstance(info, types.LiteralType) else []
    default = None if default in (NODEFAULT, UNSET) else default
    return Field(name, shape, about, default, options, name in _RARE)


def typed_in(field: Field, keys: Mapping[str, Any]) -> str | bool:
    """What the form shows for a check's key."""
    if field.shape == "flag":
        return bool(keys.get(field.name, field.default))
    if field.name not in keys:
        return ""
    value = keys[field.name]
    if field.shape == "yaml":
        return dump(value).removesuffix("...\n").rstrip()
    if field.shape in ("lines", "values"):
        return "\n".join(map(_spelt if field.shape == "values" else str, value))
    return _spelt(value) if field.shape == "value" else as_text(value)


def build(kind: str, typed: Mapping[str, Any], was: Mapping[str, Any]) -> Check:
    """`was` holds the keys of the check being edited. What was not retyped stays exactly."""
    keys = {"type": kind} | {key: was[key] for key in _HIDDEN if key in was}
    for field in form(kind):
        text = typed.get(field.name, "")
        if field.name in was and was.get("type") == kind and text == typed_in(field, was):
            keys[field.name] = was[field.name]
        elif text != "":
            try:
                keys[field.name] = _read(field, text)
            except LlmgateError as error:
                raise FieldError(field.name, str(error)) from None
    check = make_check(keys)
    refuse_warnings(check)
    try:
        try_examples(check)
    except LlmgateError:  # They were examples of the check as it was.
        return replace(check, examples={})
    return check


def _read(field: Field, text: Any) -> Any:
    if field.shape == "yaml":
        return compose(text, "is not YAML or JSON, at line").json()
    if field.shape in ("lines", "values"):
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        return list(map(_value, lines)) if field.shape == "values" else lines
    if field.shape == "number":
        try:
            return float(text) if "." in text or "e" in text else int(text)
        except ValueError:
            raise LlmgateError("must be a number") from None
    return _value(text) if field.shape == "value" else text


def _value(text: str) -> Any:
    """JSON if it is spelt exactly so, and else text: 3 is a number, "3" and 1.10 are text."""
    try:
        value = parse(text)
    except NotJson:
        return text
    return value if isinstance(value, str | dict | list) or as_text(value) == text else text


def _spelt(value: Any) -> str:
    return value if isinstance(value, str) and _value(value) == value else encode(value).decode()


class Form:
    """Adds or edits one check, and tries it as it is typed."""

    def __init__(self, state: WorkbenchState, pick: Pick | None) -> None:
        self._state, self.pick = state, pick
        self._was = pick.keys if pick else {"type": "contains"}
        self.kind: str = self._was["type"]
        self.typed = {f.name: typed_in(f, self._was) for f in form(self.kind)}
        if pick and pick.origin in ("suggested", "offered"):
            # Its figures are about the check as it was.
            self.typed["why"] = ""

    def take(self, name: str, value: Any) -> None:
        if name != "type":
            self.typed[name] = value
            return
        old = {field.name: field.shape for field in form(self.kind)}
        self.kind = value
        self.typed = {
            f.name: self.typed[f.name]
            if old.get(f.name) == f.shape and f.name != "leak"
            else typed_in(f, {})
            for f in form(value)
        }

    def _check(self) -> Check:
        taken = {pick.id for pick in self._state.choices.picks if pick.id != self._was.get("id")}
        numbered = (f"{self.kind}-{n + 2}" for n in range(len(taken)))
        free = (name for name in (self.kind, *numbered) if name not in taken)
        if (name := self.typed["id"] or next(free)) in taken:
            raise FieldError("id", f"is taken: there is a check called {name}")
        return build(self.kind, self.typed | {"id": name}, self._was)

    def context(self, jobs: Jobs) -> dict[str, Any]:
        state, job, fault = self._state, None, None
        try:
            check = self._check()
            state.runner.forget([check, *(pick.check() for pick in state.choices.picks)])
            key = state.runner, substance(check)
            job = jobs.need("draft", key, "Trying it", lambda: state.runner.run_one(check))
        except LlmgateError as error:
            fault = str(error)
        return {
            "kinds": sorted(check_types()),
            "about": summary(check_types()[self.kind]),
            "fields": form(self.kind),
            "fault": fault,
            "job": job,
        }

    def store(self, *, remove: bool) -> None:
        """An edited check is the user's own, and its held-out figures no longer hold."""
        was = self.pick
        if remove:
            self._state.put(None, was.id if was else None)
            return
        check = self._check()
        is_offer = was and was.origin != "own" and not was.given
        if (
            was
            and is_offer
            and check_keys(check) | {"why": check.why or was.check().why} == was.keys
        ):
            return
        given = was.given if was else None
        asks_the_same = was and substance(was.check()) == substance(check)
        new = Pick(
            keys=check_keys(check),
            origin="notebook" if given else "own",
            ticked=was.ticked if was and asks_the_same else True,
            given=given,
        )
        self._state.put(new, was.id if was else None)
