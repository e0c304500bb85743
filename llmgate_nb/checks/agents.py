"""What the checks on an agent's tool calls share, and the check that each call is valid."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from ..cases.conversation import CALL_COLUMNS, Call, MadeCall, ToolDefinition, read_tools, tool_for
from ..common.errors import FieldError, LlmgateError, count, some
from ..common.jsontext import NotJson, show
from .base import Ask, Check, doc
from .counts import Count
from .patterns import searcher
from .schemas import compile_schema
from .view import Spot, Unreadable, View


class Fault(NamedTuple):
    words: str  # They follow the name of the output.
    spots: tuple[Spot, ...] = ()


def refuse_bad_pattern(key: str, pattern: str) -> None:
    """A pattern that matches every text would decide every case alike."""
    if "\b" in pattern:
        raise FieldError(key, "holds a backspace; put a pattern with \\b in single quotes")
    try:
        search = searcher(pattern)
    except LlmgateError as error:
        raise FieldError(key, str(error)) from None
    has_exceptions = "(?!" in pattern or "(?<!" in pattern
    if not has_exceptions and all(map(search, ("", "\0", pattern))):
        raise FieldError(key, f"has the pattern {show(pattern)}, which matches any text")


class OnCalls(Check, frozen=True, kw_only=True):
    _reads = tuple(CALL_COLUMNS)
    _reads_text = False

    @abstractmethod
    def _faults(self, view: View) -> Iterator[Fault]:
        """The first is the reason."""

    def _ask(self, value: Any) -> Ask:
        return lambda view: not any(self._faults(view))

    def _reason(self, view: View, value: Any) -> str:
        fault = next(self._faults(view), Fault("makes the calls that it must not"))
        return f"{view.name} {fault.words}"

    def _spots(self, view: View, value: Any) -> list[Spot]:
        spots: list[Spot] = []
        with suppress(LlmgateError):  # The gate stopped at the first fault, and never met this.
            for fault in self._faults(view):
                spots += fault.spots
        return spots


def _is_of_a_function(made: MadeCall) -> bool:
    """The app's own call of one of the recipe's `functions`, which no model was offered."""
    return made.place.in_trace and made.call.kind == "function" and ":" in made.call.name


class ToolCall(OnCalls, frozen=True, kw_only=True, tag="tool-call"):
    """It makes at least `min_calls` calls, and each one's name and arguments fit the case's `tools`.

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

    def _faults(self, view: View) -> Iterator[Fault]:
        tools = [] if view.case.tools is None else read_tools(view.case.tools)
        made = [each for each in view.made_calls().calls if not _is_of_a_function(each)]
        if len(made) < self.min_calls:
            calls = count(len(made), "tool call")
            yield Fault(f"makes {calls}, but must make at least {self.min_calls}: {view.quoted()}")
        if made and view.case.tools is None:
            raise Unreadable(
                f"the case has no `tools` to hold its call to {show(made[0].call.name)} against"
            )
        listed = view.conversation.listed_tools if view.conversation else []
        for each in made:
            call = each.call
            tool = tool_for(call, tools, listed)
            if tool is None:
                names = some(sorted(tool.name for tool in tools)) or "none"
                words = f"calls {show(call.name)}, which is not among its tools: {names}"
                yield Fault(words, (Spot(each.place, "unknown tool"),))
            elif fault := self._fault_in(call, tool):
                yield Fault(f"calls {show(call.name)} {fault}", (Spot(each.place, "not valid"),))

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
