import asyncio
import functools
import importlib
import re
import runpy
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import llmgate_nb as lg
from llmgate_nb.judges.python import with_function_from

from support import write

ROWS = [{"id": "a", "output": "Hello", "label": "pass", "contexts": ["p"]}]


def judged(judge):
    study = lg.Study("study", ROWS)
    study.judge(judge)
    [row] = study.judgements(judge=judge)
    return row


@pytest.mark.parametrize(
    ("result", "status", "score"),
    [
        (True, "ok", 1),
        (np.False_, "ok", 0),
        ((np.float32(0.25), "why"), "ok", 0.25),
        (None, "unreadable", None),
        (float("nan"), "unreadable", None),
        ("pass", "unreadable", None),
    ],
)
def test_what_a_function_may_return(result, status, score):
    row = judged(lg.judges.function(lambda case: result, id="f"))
    assert (row["status"], row["score"]) == (status, score)


@pytest.mark.parametrize("call", [lambda case: 1 / 0, lambda case: sys.exit(0)])
def test_a_crash_is_a_failed_judgement(call):
    assert judged(lg.judges.function(call))["status"] == "error"


def test_an_async_function_runs_inside_an_event_loop():
    @lg.judges.function(threshold=3)
    async def long(case):
        await asyncio.sleep(0)
        return len(case.output)

    async def cell():
        return judged(long)

    assert asyncio.run(cell())["score"] == 5


def test_a_function_sees_no_label_and_cannot_change_the_case():
    @lg.judges.function
    def sly(case):
        case.contexts.clear()
        return case.label is None

    assert judged(sly)["score"] == 1


def test_editing_a_function_or_what_it_uses_gives_fresh_judgements():
    def score(name, limit, helper, body, threshold=0.5):
        source = (
            f"import llmgate_nb as lg\nLIMIT = {limit}\ndef helper(): return {helper}\n"
            f"@lg.judges.function(threshold={threshold})\ndef f(case): return {body}\n"
        )
        judge = runpy.run_path(write(name, source))["f"]
        return judged(judge)["score"], judge.version

    first = score("a.py", 1, "LIMIT", "helper()")
    assert score("b.py", 1, "LIMIT", "helper()  # A comment.", threshold=0.9) == first
    assert score("c.py", 2, "LIMIT", "helper()")[0] == 2
    assert score("d.py", 1, "LIMIT + 2", "helper()")[0] == 3
    assert score("e.py", 1, "LIMIT", "helper() + 3")[0] == 4


def test_a_function_without_the_decorator_is_refused():
    with pytest.raises(lg.LlmgateError, match=r"@lg\.judges\.function"):
        lg.Study("study", ROWS).judge(len)


def test_a_key_in_an_exception_is_not_stored(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-live-secret")

    def calls_out(case):
        raise OSError("403 for /?key=sk-live-secret")

    assert (
        judged(lg.judges.function(calls_out))["reason"] == "OSError: 403 for /?key=[SOME_API_KEY]"
    )


def test_a_list_that_a_function_reads_is_part_of_its_version():
    def banning(words):
        return lg.judges.function(lambda case: case.output not in words)

    assert [judged(banning(words))["score"] for words in (["Hello"], ["Bye"])] == [0, 1]


def test_async_functions_share_one_loop_from_call_to_call():
    loops = set()

    @lg.judges.function(version="1")
    async def looks(case):
        loops.add(asyncio.get_running_loop())
        return 1

    lg.Study("study", ROWS).judge(looks, repeats=4, concurrency=2)
    assert len(loops) == 1


def test_a_cached_helper_is_part_of_the_version():
    def using(limit):
        helper = functools.cache(lambda: limit)
        return lg.judges.function(lambda case: helper())

    assert [judged(using(np.int64(limit)))["score"] for limit in (1, 2)] == [1, 2]


SCALE = """
from dataclasses import dataclass

@dataclass(frozen=True, slots=True)
class Scale:
    by: float
    def of(self, number): return number * self.by
"""


def cell(source, names=None):
    """As in a notebook, where a function belongs to no module that could be hashed."""
    names = {"lg": lg, "__name__": "__main__"} if names is None else names
    exec(compile(source, write(f"cell{len(list(Path().glob('cell*')))}.py", source), "exec"), names)
    return names


@pytest.mark.parametrize(
    ("made", "score"),
    [
        ("Scale(N)", "held.of(1)"),
        ("[{'scale': Scale(N)}]", "held[0]['scale'].by"),
        ("Scale(N).of", "held(1)"),
        ("functools.partial(max, N)", "held(0)"),
        ("[min, max][N - 1]", "held(1, 2)"),
        ("[lambda: 1, lambda: 2][N - 1 :]", "held[0]()"),
        ("types.SimpleNamespace(n=N)", "held.n"),
        ("type('Limits', (), {'n': N})", "held.n"),
        ("type('Scorer', (), {'__call__': [lambda _: 1, lambda _: 2][N - 1]})()", "held()"),
        ("pydantic.create_model('Limits', n=(int, 0))(n=N)", "held.n"),
        ("np.array([0] * 5000 + [N] + [0] * 5000)", "held.sum()"),
        ("pd.DataFrame({'word': ['a'], 'n': [N]})", "held.n.sum()"),
        ("datetime.date(2026, 1, N)", "held.day"),
        ("pathlib.Path(str(N))", "int(held.name)"),
        ("b'x' * N", "len(held)"),
        (
            "openai.OpenAI(base_url=f'http://127.0.0.1/{N}', api_key='k')",
            "int(held.base_url.path[1])",
        ),
    ],
)
@pytest.mark.parametrize("how", ["(lambda held: lambda case: {})(held)", "lambda case: {}"])
def test_judges_that_differ_in_what_they_read_share_no_scores(made, score, how):
    imports = (
        "import datetime, functools, pathlib, types, openai, pydantic, numpy as np, pandas as pd"
    )

    def judge(number):
        held = re.sub(r"\bN\b", str(number), made)
        call = f"lg.judges.function({how.format(score)}, id='f')"
        return cell(f"{imports}\n{SCALE}\nheld = {held}\njudge = {call}")["judge"]

    assert [judged(judge(number))["score"] for number in (1, 2)] == [1, 2]
    assert judge(1).version == judge(1).version


def test_what_cannot_be_seen_is_refused_unless_there_is_a_version():
    names = cell(
        "import sqlite3\nrows = sqlite3.connect(':memory:')\ndef f(case): return bool(rows)"
    )
    with pytest.raises(lg.LlmgateError, match=r"f reads `rows`.*sqlite3.Connection.*version='1'"):
        lg.judges.function(names["f"])
    assert judged(lg.judges.function(names["f"], version="1"))["score"] == 1
    names["rows"].close()


def test_a_variable_named_as_an_attribute_is_not_read():
    source = "output = (n for n in [])\njudge = lg.judges.function(lambda case: len(case.output))"
    assert judged(cell(source)["judge"])["score"] == 5


def test_the_users_own_decorator_counts():
    source = """
import functools
def times(factor):
    return lambda call: functools.wraps(call)(lambda case: factor * call(case))
@lg.judges.function
@times({})
def f(case): return 1
"""
    assert [judged(cell(source.format(n))["f"])["score"] for n in (2, 3)] == [2, 3]


def test_a_helper_that_is_defined_again_gives_fresh_judgements():
    names = cell("def helper(): return 1\njudge = lg.judges.function(lambda case: helper())")
    assert judged(names["judge"])["score"] == 1
    cell("def helper(): return 2", names)
    assert judged(names["judge"])["score"] == 2


@pytest.fixture
def project(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("scoring", "limits"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    yield forget
    forget()


@pytest.mark.parametrize(
    "module",
    [
        "from limits import limit\ndef f(case): return limit()",
        "import limits\ndef f(case): return limits.limit()",
        "import limits\ndef f(case): return getattr(limits, 'limit')()",
        "def f(case):\n    from limits import limit\n    return limit()",
        "import limits\nmade = (limits.limit() for _ in iter(int, 1))\ndef f(case): return next(made)",
    ],
)
@pytest.mark.parametrize("call", ["scoring.f", "lambda case: scoring.f(case)"])
def test_an_edit_to_what_a_module_imports_gives_fresh_judgements(project, module, call):
    write("scoring.py", module)
    for number in (1, 22):
        write("limits.py", f"def limit(): return {number}")
        project()
        judge = cell(f"import scoring\njudge = lg.judges.function({call}, id='f')")["judge"]
        assert judged(judge)["score"] == number


def test_a_file_that_is_edited_but_not_reloaded_does_not_get_the_old_codes_scores(project):
    write("scoring.py", "def f(case): return 1")
    project()
    scoring = importlib.import_module("scoring")
    write("scoring.py", "def f(case): return 22")
    assert judged(lg.judges.function(scoring.f))["score"] == 1
    assert judged(lg.judges.function(importlib.reload(scoring).f))["score"] == 22


def test_a_function_that_only_moved_in_its_file_keeps_its_version(project):
    write("scoring.py", "def f(case): return 1")
    project()
    call = importlib.import_module("scoring").f
    before = lg.judges.function(call).version
    write("scoring.py", "def g(case): return 2\n\ndef f(case): return 1")
    assert lg.judges.function(call).version == before


def test_a_judge_from_a_file_has_the_version_of_todays_code(project):
    write("scoring.py", "def f(case): return 1")
    project()
    exported = lg.judges.function(importlib.import_module("scoring").f)
    assert with_function_from(exported, Path()).version == exported.version
    write("scoring.py", "def f(case): return 22")
    project()
    assert with_function_from(exported, Path()).version != exported.version


class AtMost(NamedTuple):
    size: int

    def holds(self, case):
        return len(case.output) <= self.size


class AtLeast(NamedTuple):
    size: int

    def holds(self, case):
        return len(case.output) >= self.size


def strict(case):
    return 0


def lax(case):
    return 1


def capturing(first, second=None, third=None):
    return lg.judges.function(lambda case: [first, second, third], id="f")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ([AtMost(3)], [AtLeast(3)]),
        ([[AtMost(3)]], [[AtLeast(3)]]),
        ([defaultdict(int)], [defaultdict(list)]),
        ([strict, lax, lax], [strict, lax, strict]),
    ],
)
def test_captured_things_that_differ_only_in_their_code_give_other_versions(one, other):
    assert capturing(*one).version != capturing(*other).version
    assert capturing(*one).version == capturing(*one).version


def test_an_object_that_changes_as_it_is_used_needs_a_version():
    class Limiter:
        def __init__(self):
            self.last = 0

        def wait(self):
            self.last += 1

    with pytest.raises(lg.LlmgateError, match=r"`last` changes as it is used.*version='1'"):
        capturing(Limiter())
