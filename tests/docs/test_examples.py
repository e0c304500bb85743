"""Each name, argument and flag in the manual's examples exists. test_tutorials.py runs the whole ones."""

import ast
import inspect
import re
import shlex
from functools import reduce

import pytest

import llmgate_nb as lg
from llmgate_nb.cli.main import parser

from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*/*.md"))]
ROOTS = {"lg": lg, "study": lg.Study}


def blocks(*languages):
    found = (
        pytest.param(code, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, (language, code) in enumerate(
            re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", page.read_text("utf-8"))
        )
        # The reference shows signatures, which are made from the code.
        if language in languages and page.name not in ("python.md", "commands.md")
    )
    return list(found)


def ours(node):
    """What a dotted name such as `lg.checks.Regex` or `study.judge` stands for; None if not ours."""
    root, *names = ast.unparse(node).split(".")
    if root in ROOTS and names and all(map(str.isidentifier, names)):
        return reduce(getattr, names if root == "lg" else names[:1], ROOTS[root])
    return None


@pytest.mark.parametrize("code", blocks("python"))
def test_the_names_and_arguments_exist(code):
    for node in ast.walk(ast.parse(code.replace("…", "..."))):
        if isinstance(node, ast.Attribute):
            ours(node)
        elif isinstance(node, ast.Call) and callable(called := ours(node.func)):
            keywords = dict.fromkeys(keyword.arg for keyword in node.keywords if keyword.arg)
            inspect.signature(called).bind_partial(**keywords)


@pytest.mark.parametrize(
    "code", [b for b in blocks("sh", "console") if "llmgate-nb " in b.values[0]]
)
def test_the_commands_and_flags_exist(code):
    for line in re.findall(r"(?m)^(?:\$ )?llmgate-nb ([^[\n]*)$", code.replace("\\\n", " ")):
        assert parser().parse_args(shlex.split(line, comments=True)).run
