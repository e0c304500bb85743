"""Turn a promptfoo config into a gate. Exit 1 if something is left behind, 2 if it cannot be read."""

import argparse
from pathlib import Path

from ..common.errors import LlmgateError, count, one_line

_GATE, _CASES, _ADVISORY = "promptfoo.gate.yaml", "promptfoo.cases.jsonl", "promptfoo.advisory.yaml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="promptfooconfig.yaml")
    parser.add_argument(
        "--out",
        required=True,
        type=Path,
        metavar="DIR",
        help="where the gate, its cases and the advisory file are written",
    )
    parser.add_argument(
        "--results",
        type=Path,
        metavar="FILE",
        help="the outputs, as `promptfoo eval -o FILE.json` wrote them (default: each providerOutput)",
    )
    parser.add_argument("--force", action="store_true", help="replace files in DIR that differ")


def run(options: argparse.Namespace) -> int:
    from ..common.jsontext import as_text, show
    from ..gate.file import FORMAT, Header, gate_text
    from ..integrations.promptfoo.convert import convert
    from ..study import advisory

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
    from ..common.files import naming, write_atomically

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
