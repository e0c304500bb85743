"""The recipe's `functions`. At each call the parent has the function run, or gives its stored result."""

import asyncio
import inspect
import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial, wraps
from itertools import count
from types import FunctionType, ModuleType
from typing import Any, NoReturn

from ...common.errors import LlmgateError, describe_crash
from .importing import Importer, replace_function
from .messages import Called, Channel, Message, Reply, Returned, Run
from .running import follow_into_threads, is_inside_a_function, running_for_real
from .tasks import current_task
from .values import (
    compared,
    compared_self,
    is_users_class,
    restored,
    restored_error,
    stored,
    stored_error,
)

# Errors that say how the world was just then. Stored, they would be the function's answer for ever.
_PASSING = re.compile(
    "Connect|Timeout|TimedOut|Unavailable|RateLimit|Operational|ServerError|Authentication|gaierror"
)
_ADVICE = "list a function whose values are JSON, dataclasses or Pydantic models, in its place"


class Functions:
    """`problem` says why a function cannot be recorded, once that is known."""

    def __init__(self, channel: Channel, project: str) -> None:
        self._channel, self._project = channel, project
        self._numbers = count(-1, -1)  # The parent's are positive.
        self._listed: list[str] = []
        self._process = os.getpid()
        self._wrappers: dict[Callable[..., Any], str] = {}
        self.problem = ""

    def watch(self, specs: Iterable[str], importer: Importer) -> None:
        follow_into_threads()
        self._listed = list(specs)
        for spec in self._listed:
            module, _, name = spec.partition(":")
            importer.decorate(module, name, partial(self._decorated, spec))
            importer.after(module, partial(self._replace_unless_decorated, spec))

    def _decorated(self, spec: str, function: Any) -> Any:
        """A decorator may have made something else of the function, such as a framework's tool."""
        if not inspect.isfunction(function) or function in self._wrappers:
            return function
        if inspect.iscoroutinefunction(function) != _is_async(function):
            return function  # Only the wrapper below the decorator knows that it must await.
        return self._wrapped(spec, function)

    def _replace_unless_decorated(self, spec: str, module: ModuleType) -> None:
        """For a name that the module imports, or a method that its class inherits."""
        if spec not in self._wrappers.values():
            try:
                replace_function(module, spec.partition(":")[2], partial(self._wrapped, spec))
            except (AttributeError, TypeError) as error:
                self._give_up(f"{spec}, of the recipe's `functions`, cannot be found: {error}")

    def _wrapped(self, spec: str, function: Callable[..., Any]) -> Callable[..., Any]:
        inner = inspect.unwrap(function)
        if inspect.isclass(inner) or not callable(inner):
            self._give_up(f"{spec}, of the recipe's `functions`, is not a function")
        if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
            self._give_up(f"{spec} is a generator; {_ADVICE}")

        @wraps(function)
        def call(*given: Any, **named: Any) -> Any:
            if is_inside_a_function():
                return function(*given, **named)
            number = next(self._numbers)
            told = self._called(number, spec, _bound(function, given, named)).result()
            if not isinstance(told, Run):
                return self._replayed(spec, told)
            with self._running(number, spec) as run:
                run.result = function(*given, **named)
            run.turn.result()
            return run.outcome()

        @wraps(function)
        async def call_async(*given: Any, **named: Any) -> Any:
            if is_inside_a_function():
                return await function(*given, **named)
            number = next(self._numbers)
            answer = self._called(number, spec, _bound(function, given, named))
            try:
                told = await asyncio.shield(asyncio.wrap_future(answer))
            except asyncio.CancelledError:
                cancelled = Returned(number, {}, f"the app stopped waiting for {spec}")
                answer.add_done_callback(lambda _: self._channel.send(cancelled))
                raise
            if not isinstance(told, Run):
                return self._replayed(spec, told)
            with self._running(number, spec) as run:
                run.result = await function(*given, **named)
            await asyncio.shield(asyncio.wrap_future(run.turn))
            return run.outcome()

        wrapper = call_async if _is_async(function) else _with_names_of(function, call)
        self._wrappers[wrapper] = spec
        return wrapper

    def _called(self, number: int, spec: str, bound: dict[str, Any]) -> Future[Message | None]:
        if os.getpid() != self._process:
            raise RuntimeError(f"llmgate-nb: {spec} cannot be recorded in a child process")
        arguments = {}
        for name, value in bound.items():
            try:
                if name != "self":
                    arguments[name] = compared(value, self._project)
                elif f"{spec.rpartition('.')[0]}.__init__" not in self._listed:
                    arguments[name] = compared_self(value, self._project)
            except LlmgateError as error:
                self._give_up(f"the argument `{name}` of {spec} holds {error}; {_ADVICE}")
        return self._channel.ask(Called(number, spec, arguments, current_task()))

    @contextmanager
    def _running(self, number: int, spec: str) -> Iterator["_Run"]:
        """The app gets the outcome only once the parent has stored it."""
        run = _Run()
        try:
            with running_for_real():
                yield run
        except Exception as error:
            run.error = error
            problem = f"{spec} failed: {describe_crash(error)}" if _is_passing(error) else ""
            returned = Returned(number, {"raised": stored_error(error)}, problem)
        except BaseException:
            self._channel.ask(Returned(number, {}, f"the app stopped waiting for {spec}"))
            raise
        else:
            try:
                returned = Returned(number, {"returned": stored(run.result)})
            except (LlmgateError, RecursionError) as error:
                self.problem = f"the result of {spec} holds {error}; {_ADVICE}"
                returned = Returned(number, {}, self.problem)
        run.turn = self._channel.ask(returned)

    def _replayed(self, spec: str, told: Message | None) -> Any:
        outcome = told.outcome if isinstance(told, Reply) else {}
        if outcome.keys().isdisjoint(("returned", "raised")):
            raise RuntimeError(outcome.get("error", {}).get("message", "llmgate-nb has stopped"))
        try:
            if "returned" in outcome:
                return restored(outcome["returned"])
            error = restored_error(outcome["raised"])
        except (LlmgateError, TypeError, ValueError) as cause:
            self._give_up(f"the stored result of {spec} holds {cause}; record with --fresh")
        raise error

    def _give_up(self, problem: str) -> NoReturn:
        self.problem = self.problem or problem
        raise LlmgateError(problem)


class _Run:
    """One real run of a function."""

    result: Any = None
    error: Exception | None = None
    turn: Future[Message | None]  # It is done when the app may have the outcome.

    def outcome(self) -> Any:
        if self.error:
            raise self.error
        return self.result


def _bound(
    function: Callable[..., Any], given: tuple[Any, ...], named: dict[str, Any]
) -> dict[str, Any]:
    """By name and with the defaults, so that `f(1)` and `f(x=1)` are one call."""
    try:
        bound = inspect.signature(function).bind(*given, **named)
    except (ValueError, TypeError):  # A function in C, or a decorator that adds an argument.
        return {"args": list(given)} | named
    bound.apply_defaults()
    return dict(bound.arguments)


def _with_names_of(function: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """swarm looks for its `context_variables` among the names in a function's code."""
    own, code = _relay.__code__, getattr(function, "__code__", None)
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if code else ()
    names = tuple(dict.fromkeys((*own.co_varnames, *names)))
    renamed = own.replace(co_varnames=names, co_nlocals=len(names))
    return wraps(function)(FunctionType(renamed, {"_wrapper": wrapper}))


def _relay(*given: Any, **named: Any) -> Any:
    return _wrapper(*given, **named)  # type: ignore[name-defined]  # noqa: F821


def _is_async(function: Callable[..., Any]) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function))))


def _is_passing(error: BaseException) -> bool:
    names = " ".join(kind.__name__ for kind in type(error).__mro__ if not is_users_class(kind))
    cause = error.__cause__ or getattr(error, "reason", None)
    return bool(_PASSING.search(names)) or (isinstance(cause, Exception) and _is_passing(cause))
