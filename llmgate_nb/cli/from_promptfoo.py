"""The command `from-promptfoo`."""

from argparse import Namespace
from pathlib import Path

from ..common.errors import LlmgateError, count, one_line
from ..common.files import naming, write_atomically
from ..common.jsontext import as_text, show
from ..gate.file import FORMAT, Header, gate_text
from ..integrations.promptfoo.convert import convert
from ..study import advisory

_GATE, _CASES, _ADVISORY = "promptfoo.gate.yaml", "promptfoo.cases.jsonl", "promptfoo.advisory.yaml"


def from_promptfoo(options: Namespace) -> int:
    rows, checks, judges, left = convert(options.config, options.results)
    header = Header(format=FORMAT, name="promptfoo", cases=_CASES, min_cases=max(len(rows), 1))
    advice = advisory.AdvisoryHeader(format=advisory.FORMAT, name="promptfoo", gate=_GATE)
    names = ", ".join(dict.fromkeys(item.name for item in left))
    warning = one_line(f"# Left behind in promptfoo: {names}") + "\n" if left else ""
    texts = {
        _CASES: "".join(f"{as_text(row)}\n" for row in rows),
        _ADVISORY: advisory.advisory_text(advisory.Advisory(advice, judges, [])),
        _GATE: warning + gate_text(header, checks),
    }
    _write({options.out / name: text for name, text in texts.items()}, options.force)
    print(
        f"{count(len(rows), 'case')}, {count(len(checks), 'check')}, {count(len(judges), 'judge')}."
    )
    if left:
        print(f"\nLeft behind ({len(left):,}):")
    for test, description, name, reason in left:
        place = "config" if test is None else f"test {test}"
        print(one_line(f"  {place}{description and f' {show(description)}'}: {name}: {reason}"))
    print(one_line(f"Next: llmgate-nb gate {options.out / _GATE}"))
    return 1 if left else 0


def _write(texts: dict[Path, str], force: bool) -> None:
    differing = []
    for path, text in texts.items():
        with naming(path):
            if path.exists() and path.read_bytes().replace(b"\r\n", b"\n") != text.encode():
                differing.append(path)
    if differing and not force:
        raise LlmgateError(
            f"this would replace {', '.join(map(str, differing))}; pass --force, or another --out"
        )
    for path, text in texts.items():
        write_atomically(path, text)
        print(one_line(f"{'Replaced' if path in differing else 'Wrote'} {path}"))
