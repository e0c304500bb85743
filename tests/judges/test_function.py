import asyncio
import functools
import runpy
import sys

import numpy as np
import pytest

import llmgate_nb as lg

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
