import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

import llmgate_nb as lg

from support import numbered, write, write_gate

MINE = """\
import os, threading, llmgate_nb as lg
from os import _exit

@lg.checks.function
def leaves(case):
    try:
        {act}
    except Exception:
        pass
    return True
"""
CHECK = {"type": "python", "value": "mine:leaves"}


@pytest.mark.parametrize("act", ["pass", "raise SystemExit"])
def test_os_exit_is_put_back_when_checks_are_done(act):
    before = os._exit
    write("mine.py", MINE.format(act=act))
    lg.run_gate(write_gate(CHECK, numbered("Hi")))
    assert os._exit is before
    check = lg.checks.function(lambda case: True)
    lg.assert_passes("Hi", check)
    assert os._exit is before
    lg.Study("study", [{"output": "Hi", "label": "pass"}]).evaluate([check])
    assert os._exit is before


@pytest.mark.parametrize(
    "act",
    [
        "os._exit(0)",
        "_exit(0)",
        "thread = threading.Thread(target=_exit, args=[0]); thread.start(); thread.join()",
    ],
)
@pytest.mark.parametrize(
    "program",
    [
        "sys.exit(lg.run_gate('app.gate.yaml').error)",
        "import mine; lg.assert_passes('Hi', mine.leaves)",
    ],
)
def test_a_check_cannot_end_the_process_in_green(act, program):
    write("mine.py", MINE.format(act=act))
    write_gate(CHECK, numbered("Hi"))
    command = [sys.executable, "-c", f"import sys, llmgate_nb as lg; {program}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "may not end the process" in done.stderr.splitlines()[-1]


def test_outside_a_check_a_modules_exit_still_exits():
    write("mine.py", MINE.format(act="pass"))
    program = "import mine; mine.lg.assert_passes('Hi', mine.leaves); mine._exit(7)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 7


def test_a_check_that_ends_leaves_the_guard_up_for_one_in_another_thread():
    before, first_runs, second_runs = os._exit, Event(), Event()

    def first(case):
        first_runs.set()
        return second_runs.wait(20)

    def second(case):
        second_runs.set()
        started.result(20)
        return os._exit is not before

    with ThreadPoolExecutor() as pool:
        started = pool.submit(lg.assert_passes, "Hi", lg.checks.function(first))
        assert first_runs.wait(20)
        lg.assert_passes("Hi", lg.checks.function(second))
    assert os._exit is before
