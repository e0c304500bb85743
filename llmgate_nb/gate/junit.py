"""Verdicts as JUnit XML: a suite for each gate, and a test for each check."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..common.errors import one_line
from .report import account, log_line
from .verdict import Verdict


def junit_xml(verdicts: Mapping[Path, Verdict]) -> str:
    """They come by their files' names, which unlike their own are unique."""
    root = Element("testsuites", name="llmgate-nb")
    for path, verdict in verdicts.items():
        file = one_line(path.as_posix())
        suite = SubElement(root, "testsuite", name=one_line(verdict.gate))
        tests = [(c.id, c.status, account(c)) for c in verdict.checks]
        if verdict.error:
            tests.append(
                ("(the gate)", "error", list(map(log_line, [verdict.error, *verdict.details])))
            )
        for name, status, lines in tests:
            test = SubElement(suite, "testcase", classname=file, name=one_line(name))
            if status != "pass":
                kind = "failure" if status == "fail" else "error"
                SubElement(test, kind, message=lines[0]).text = "\n".join(lines)
    for part in (root, *root):
        for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            part.set(key, str(len(part.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'
