"""What the adapters share: the judge that they make, and what counts as a score."""

import ast
import linecache
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import metadata
from inspect import Parameter, Signature, currentframe, getframeinfo, signature
from numbers import Real
from statistics import fmean
from types import FrameType
from typing import Any, NamedTuple, TypedDict, TypeVar, get_type_hints

from ... import checks
from ...cases.case import Case
from ...cases.conversation import holds_media
from ...common.errors import LlmgateError, some
from ...common.jsontext import clip
from ...common.secrets import storable
from ..base import ONLY_TEXT, Judgement, with_more_args
from ..python import Function
from ..versions import metric_version

_Adapter = TypeVar("_Adapter", bound=Callable[..., Any])
_WORDS = {"pass": 1, "yes": 1, "true": 1, "fail": 0, "no": 0, "false": 0}
_OPTIONS_HELP = """\
    id: Its name in the study and in reports. Default: the top-level variable that it is
        assigned to, or else the metric's name.
    why: The reason that it exists.
    version: Stored judgements are reused until it changes. Default: a hash of the metric's
        settings and the tool's release.
    scores: The score of each word that the metric may answer, such as {"good": 1, "bad": 0}.
"""


class Options(TypedDict, total=False):
    id: str | None
    threshold: float | None
    why: str | None
    version: str | None
    scores: Mapping[str, float] | None


class Answer(NamedTuple):
    """What a tool said: a number, a bool or a word."""

    value: Any
    reason: str | None = None
    name: str | None = None


class AdaptedTool(NamedTuple):
    name: str
    package: str
    distribution: str


class Adapted(Function, frozen=True, kw_only=True, dict=True, tag="python"):
    """Another tool's metric. In a file it is a `python` judge like any other."""

    def as_check(self, **keys: Any) -> checks.Python:
        """A check that passes a score of `threshold` or more, for a metric that calls no model.

        Only metrics of DeepEval and Future AGI can be checks. To export one to a gate, assign it to a
        name at the top level of a module.

        Args:
            **keys: Those of `lg.checks.function`, such as `id` and `why`.

        Example:
            >>> from deepeval.metrics import ExactMatchMetric
            >>> exact = lg.judges.deepeval(ExactMatchMetric()).as_check()
            >>> lg.assert_passes(lg.Case(input="How long?", output="5 days.", expected="5 days."), exact)
        """
        if not vars(self).get("local"):
            raise LlmgateError(
                f"{self.id} stays a judge: only metrics of DeepEval and Future AGI that call no model can be checks"
            )

        def passes(case: Case) -> tuple[bool, str]:
            judgement = self(case)
            return judgement.score >= self.threshold, judgement.reason

        passes.__module__, passes.__qualname__ = _assigned() or ("__main__", self.id)
        return checks.function(passes, **keys)

    def _importable(self) -> bool:
        """A loop may have given its name to another judge since."""
        module, _, name = self.value.partition(":")
        return getattr(sys.modules.get(module), name, None) is self and super()._importable()


def adapt(
    tool: AdaptedTool,
    name: str,
    ask: Callable[[Case], Sequence[Answer]],
    options: Options,
    *,
    settings: Any,
    threshold: float | None = None,
    model: Any = None,
    lower_is_better: bool = False,
    local: bool = False,
) -> Adapted:
    """`ask` raises where the tool failed. `settings` is all that may change an answer."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise LlmgateError(
            f"no option `{min(unknown)}`; there are {some(sorted(Options.__optional_keys__))}"
        )
    chosen: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    given = {word.lower(): score for word, score in chosen.get("scores", {}).items()}

    def call(case: Case) -> Judgement:
        if not local and holds_media([case.input, case.output, case.contexts, case.expected]):
            return Judgement(status="unreadable", reason=ONLY_TEXT)
        answers = _own(ask(case), name)
        score = fmean(_score(answer, _WORDS | given, tool) for answer in answers)
        worded = len(answers) == 1 and isinstance(answers[0].value, str)
        return Judgement(
            score=1 - score if lower_is_better else score,
            choice=str(answers[0].value) if worded else None,
            reason=" ".join(str(answer.reason) for answer in answers if answer.reason),
            model=model if isinstance(model, str) else None,
        )

    if "version" not in chosen:
        release = metadata.version(tool.distribution)
        chosen["version"] = metric_version(tool.package, release, settings, given)
    place = _assigned()
    judge = Adapted(
        chosen.get("id", place[1] if place else name),
        value=":".join(place) if place else f"{tool.package}.{name}",
        version=str(chosen["version"]),
        threshold=chosen.get("threshold", 0.5 if threshold is None else threshold),
        why=chosen.get("why", ""),
    )
    vars(judge).update(__wrapped__=call, local=local)
    return judge


def shows_options(adapter: _Adapter) -> _Adapter:
    """For help in a notebook: it names each option, and not `**options`."""
    *own, _ = signature(adapter).parameters.values()
    keys = [key.replace(annotation=key.empty) for key in own]
    keys += [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in get_type_hints(Options)
    ]
    vars(adapter)["__signature__"] = Signature(keys)
    adapter.__doc__ = with_more_args(adapter.__doc__, _OPTIONS_HELP)
    return adapter


def wrong_kind(found: Any, wanted: str) -> LlmgateError:
    kind = f"the class {found.__name__}" if isinstance(found, type) else type(found).__name__
    return LlmgateError(f"this takes {wanted}, not {kind}")


def _own(answers: Sequence[Answer], name: str) -> Sequence[Answer]:
    """A metric may give a score for each passage, and others beside its own."""
    names = sorted({str(answer.name) for answer in answers})
    own = answers if len(names) == 1 else [answer for answer in answers if answer.name == name]
    if not own:
        raise LlmgateError(
            f"{name} gave several scores ({some(names)}); pick one in a @lg.judges.function"
            if names
            else f"{name} gave no score"
        )
    return own


def _score(answer: Answer, words: Mapping[str, float], tool: AdaptedTool) -> float:
    value = answer.value.item() if getattr(answer.value, "ndim", None) == 0 else answer.value
    if isinstance(value, str):
        if value.lower() not in words:
            raise LlmgateError(
                f"{tool.name} answered {clip(repr(value), 80)}; give each word its score with scores={{…}}"
            )
        return words[value.lower()]
    if not isinstance(value, Real) or not math.isfinite(value):
        raise LlmgateError(
            storable(f"{tool.name} gave {value!r} for a score. {answer.reason or ''}".strip())
        )
    return float(value)


def _assigned() -> tuple[str, str] | None:
    """The module and the top-level name that the caller's source assigns the result to.

    Unlike a function, an object does not know its name, and a file has to name it. The name is
    also the default `id`, which is fixed before the assignment happens.
    """
    frame = currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    while frame:
        match _statement_around(frame):
            case ast.Return() | ast.Lambda():
                frame = frame.f_back
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)) if (
                frame.f_locals is frame.f_globals
            ):
                return frame.f_globals.get("__name__", "__main__"), name
            case _:
                break
    return None


def _statement_around(frame: FrameType) -> ast.AST | None:
    """The node whose whole value is the call that the frame is making. None with no source."""
    at = getframeinfo(frame, context=0).positions
    end = at and (at.end_lineno, at.end_col_offset)
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals)))
    except SyntaxError:
        return None
    for node in ast.walk(tree):
        for call in ast.iter_child_nodes(node):
            # Only the end is sure, as Python may start a method's call at the method's name.
            if isinstance(call, ast.Call) and (call.end_lineno, call.end_col_offset) == end:
                return node
    return None
