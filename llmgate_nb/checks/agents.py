"""Checks on an agent's tool calls."""

from abc import abstractmethod
from typing import Annotated, Any

from ..cases.tool_calls import Call, schemas
from ..common.errors import FieldError, LlmgateError, count, some
from ..common.jsontext import NotJson, show
from ..common.spec import Word
from .base import Ask, Check, doc
from .measures import Count
from .schemas import compile_schema
from .view import View

__all__ = ["ToolCall", "ToolSequence"]


class OnCalls(Check, frozen=True, kw_only=True):
    @abstractmethod
    def _fault(self, view: View) -> str | None: ...

    def _ask(self, value: Any) -> Ask:
        return lambda view: self._fault(view) is None

    def _reason(self, view: View, value: Any) -> str:
        return f"{view.name} {self._fault(view) or 'makes the calls that it must not'}"


class ToolCall(OnCalls, frozen=True, kw_only=True, tag="tool-call"):
    """It makes at least `min_calls` calls, and each one's name and arguments fit the case's `tools`."""

    min_calls: Annotated[Count, doc("The fewest calls; 0 lets a plain answer pass.")] = 1
    declared_only: Annotated[bool, doc("Refuses arguments that the tool does not declare.")] = False

    def _inputs(self) -> list[str]:
        return ["tools"]

    def _columns(self) -> list[tuple[str, str]]:
        return [*super()._columns(), ("type", "tools")]

    def _fault(self, view: View) -> str | None:
        tools = {} if view.case.tools is None else schemas(view.case.tools)
        made = view.calls()
        if len(made) < self.min_calls:
            return f"makes {count(len(made), 'tool call')}, but must make at least {self.min_calls}: {view.quoted()}"
        return next(filter(None, (self._fault_in(call, tools) for call in made)), None)

    def _fault_in(self, call: Call, tools: dict[str, Any]) -> str | None:
        name = show(call.name)
        if call.name not in tools:
            return f"calls {name}, which is not among its tools: {some(sorted(tools)) or 'none'}"
        try:
            schema = compile_schema(tools[call.name], False)
        except LlmgateError as error:
            raise LlmgateError(f"in its `tools` cell, the tool {name} {error}") from None
        try:
            arguments = call.arguments()
        except NotJson as error:
            return f"calls {name} with arguments that are not JSON ({error}): {show(call.holder[call.key])}"
        if not isinstance(arguments, dict):
            return f"calls {name} with {show(arguments)}, which is no object of arguments"
        if not schema.accepts(arguments):
            return f"calls {name} wrongly: {schema.objection(arguments, 'arguments')}"
        if self.declared_only and isinstance(tools[call.name], dict):
            declared = tools[call.name].get("properties", {})
            if extra := sorted(key for key in arguments if key not in declared):
                return f"calls {name} with arguments that it does not declare: {some(extra)}"
        return None


class ToolSequence(OnCalls, frozen=True, kw_only=True, tag="tool-sequence"):
    """Its calls keep to `required`, `forbidden`, `order` and `max_calls`."""

    required: Annotated[list[Word], doc("Tools that it must call.")] = []
    forbidden: Annotated[list[Word], doc("Tools that it must not call.")] = []
    order: Annotated[
        list[Word], doc("Tools that it must call in this order, none before its turn.")
    ] = []
    max_calls: Annotated[Count | None, doc("The most calls.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.required or self.forbidden or self.order) and self.max_calls is None:
            raise FieldError(
                "required",
                "or `forbidden`, `order` or `max_calls` is needed: without one every case passes",
            )
        if both := sorted({*self.required, *self.order}.intersection(self.forbidden)):
            raise FieldError("forbidden", f"lists {some(both)}, which must be called as well")

    def _fault(self, view: View) -> str | None:
        names = [call.name for call in view.calls()]
        made = f"its calls are {some(names, 10)}" if names else "it makes no call"
        if called := [name for name in self.forbidden if name in names]:
            return f"calls {some(called)}, which is forbidden"
        if missing := [n for n in dict.fromkeys(self.required + self.order) if n not in names]:
            return f"never calls {some(missing)}; {made}"
        rest = iter(names)
        firsts = [name for name in dict.fromkeys(names) if name in self.order]
        if firsts != [*dict.fromkeys(self.order)] or not all(name in rest for name in self.order):
            return f"must call {some(self.order, 10)} in that order; {made}"
        if self.max_calls is not None and len(names) > self.max_calls:
            return f"makes {count(len(names), 'call')}, but may make at most {self.max_calls}: {some(names, 10)}"
        return None
