"""Checks on an agent's tool calls."""

from abc import abstractmethod
from collections import Counter
from typing import Annotated, Any

from ..cases.conversation import CALL_COLUMNS, Call, ToolDefinition, read_tools, tool_for
from ..common.errors import FieldError, LlmgateError, count, some
from ..common.jsontext import NotJson, show
from ..common.spec import Word
from .base import Ask, Check, doc
from .counts import Count
from .schemas import compile_schema
from .view import Unreadable, View


class OnCalls(Check, frozen=True, kw_only=True):
    _reads = tuple(CALL_COLUMNS)

    @abstractmethod
    def _fault(self, view: View) -> str | None: ...

    def _ask(self, value: Any) -> Ask:
        return lambda view: self._fault(view) is None

    def _reason(self, view: View, value: Any) -> str:
        return f"{view.name} {self._fault(view) or 'makes the calls that it must not'}"


class ToolCall(OnCalls, frozen=True, kw_only=True, tag="tool-call"):
    """It makes at least `min_calls` calls, and each one's name and arguments fit the case's `tools`.

    It also takes the keys of every check, such as `path` and `negate`: see `lg.checks.Check`.

    Args:
        min_calls: The fewest calls; 0 lets a plain answer pass.
        declared_only: Refuses arguments that the tool does not declare.

    Example:
        >>> call = {"type": "function", "function": {"name": "track", "arguments": "{}"}}
        >>> reply = {"role": "assistant", "tool_calls": [call]}
        >>> check = lg.checks.ToolCall()
        >>> lg.assert_passes(lg.Case(output=reply, tools=[{"name": "track"}]), check)
        >>> lg.assert_passes(lg.Case(output=reply, tools=[{"name": "refund"}]), check)
        Traceback (most recent call last):
        AssertionError: tool-call: output calls "track", which is not among its tools: refund
    """

    _reads = ("tools", *CALL_COLUMNS)
    _requires = "tools"
    min_calls: Annotated[Count, doc("The fewest calls; 0 lets a plain answer pass.")] = 1
    declared_only: Annotated[bool, doc("Refuses arguments that the tool does not declare.")] = False

    def _fault(self, view: View) -> str | None:
        tools = [] if view.case.tools is None else read_tools(view.case.tools)
        made = view.calls()
        if len(made) < self.min_calls:
            return f"makes {count(len(made), 'tool call')}, but must make at least {self.min_calls}: {view.quoted()}"
        if made and view.case.tools is None:
            raise Unreadable(
                f"the case has no `tools` to hold its call to {show(made[0].name)} against"
            )
        listed = view.conversation.listed_tools if view.conversation else []
        for call in made:
            tool = tool_for(call, tools, listed)
            if tool is None:
                names = some(sorted(tool.name for tool in tools)) or "none"
                return f"calls {show(call.name)}, which is not among its tools: {names}"
            if fault := self._fault_in(call, tool):
                return f"calls {show(call.name)} {fault}"
        return None

    def _fault_in(self, call: Call, tool: ToolDefinition) -> str | None:
        if (call.kind == "custom") != (tool.kind == "custom"):
            return f"as a {call.kind} tool, but it is declared as a {tool.kind} tool"
        if tool.kind == "custom":  # It takes any text.
            return None
        try:
            arguments = call.arguments()
        except NotJson as error:
            return f"with arguments that are not JSON ({error}): {show(call.written)}"
        if not isinstance(arguments, dict):
            return f"with {show(arguments)}, which is no object of arguments"
        if tool.schema is None and (tool.kind == "built-in" or tool.server):
            return None  # The provider or the server keeps its schema.
        given = {} if tool.schema is None else tool.schema
        try:
            schema = compile_schema(given, False)
        except LlmgateError as error:
            raise LlmgateError(f"in its `tools` cell, the tool {show(tool.name)} {error}") from None
        if not schema.accepts(arguments):
            return f"wrongly: {schema.objection(arguments, 'arguments')}"
        if self.declared_only and isinstance(given, dict):
            declared = given.get("properties", {})
            if extra := sorted(key for key in arguments if key not in declared):
                return f"with arguments that it does not declare: {some(extra)}"
        return None


class ToolSequence(OnCalls, frozen=True, kw_only=True, tag="tool-sequence"):
    """Its calls keep to `required`, `forbidden`, `order` and `max_calls`.

    It also takes the keys of every check, such as `path` and `negate`: see `lg.checks.Check`.

    Args:
        required: Tools that it must call. One listed twice must be called twice.
        forbidden: Tools that it must not call.
        order: Tools that it must call in this order, none before its turn.
        max_calls: The most calls.

    Example:
        >>> call = {"type": "function", "function": {"name": "refund", "arguments": "{}"}}
        >>> check = lg.checks.ToolSequence(forbidden=["refund"])
        >>> lg.assert_passes("It ships today.", check)
        >>> lg.assert_passes({"role": "assistant", "tool_calls": [call]}, check)
        Traceback (most recent call last):
        AssertionError: tool-sequence: output calls refund, which is forbidden
    """

    required: Annotated[
        list[Word], doc("Tools that it must call. One listed twice must be called twice.")
    ] = []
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
        calls = view.calls(watched=self.forbidden)
        names = [call.name for call in calls]
        made = f"its calls are {some(names, 10)}" if names else "it makes no call"

        def times(name: str) -> int:
            return sum(call.goes_by(name) for call in calls)

        if called := list(filter(times, self.forbidden)):
            return f"calls {some(called)}, which is forbidden"
        if missing := [n for n in dict.fromkeys(self.required + self.order) if not times(n)]:
            return f"never calls {some(missing)}; {made}"
        for name, wanted in Counter(self.required).items():
            if times(name) < wanted:
                return f"calls {name} {count(times(name), 'time')}, but must call it {wanted} times"
        if not _in_order(calls, self.order):
            return f"must call {some(self.order, 10)} in that order; {made}"
        if self.max_calls is not None and len(names) > self.max_calls:
            return f"makes {count(len(names), 'call')}, but may make at most {self.max_calls}: {some(names, 10)}"
        return None


def _in_order(calls: list[Call], order: list[str]) -> bool:
    """The calls take in `order` from first to last, and no tool is first called before its turn."""
    names = [name for call in calls for name in dict.fromkeys(order) if call.goes_by(name)]
    rest = iter(names)
    return [*dict.fromkeys(names)] == [*dict.fromkeys(order)] and all(
        name in rest for name in order
    )
