"""A repository with a gate, a judge that a scripted model plays, and advice on its first commit."""

import json
from pathlib import Path

from endpoint import verdict
from support import commit, git, run, write, write_cases, write_gate

GATE, ADVICE = "app.gate.yaml", Path("app.advice.jsonl")


def rows(rude=(), size=40, **columns):
    return [
        {
            "id": f"t{n:02}",
            "input": f"Question {n}",
            "output": f"Answer {n}, {'you fool' if n in rude else 'with pleasure'}.",
            **columns,
        }
        for n in range(size)
    ]


class Project:
    def __init__(self, endpoint, capsys):
        self.endpoint, self.capsys = endpoint, capsys
        endpoint.answer = lambda request: verdict("fail" if "fool" in str(request) else "pass")
        git("init", "--initial-branch", "main")
        write_gate({"id": "answers", "type": "contains", "value": "Answer"}, rows())
        self.advisory()

    def advisory(self, *others, head="", **keys):
        judge = {"id": "polite", "type": "rubric", "criteria": "It is polite.", "model": "m"}
        judge |= {"base_url": self.endpoint.url, "retries": 0} | keys
        listed = json.dumps([judge, *others])
        write("app.advisory.yaml", f"format: 1\nname: app\ngate: {GATE}\n{head}judges: {listed}\n")

    def advise(self, *flags, cases=None):
        """The exit code and the number of model calls. `said` is what was printed."""
        if cases:
            write_cases(cases)
        return self._run("advise", GATE, *flags)

    def release(self, cases=None):
        assert self.advise(cases=cases)[0] == 0, self.said
        commit()

    def diff(self, *flags, code=0):
        assert self._run("diff", GATE, "--base", "main", *flags) == (code, 0), self.said
        return self.said

    def _run(self, *arguments):
        before = len(self.endpoint.requests)
        code, self.said = run(self.capsys, *arguments)
        return code, len(self.endpoint.requests) - before
