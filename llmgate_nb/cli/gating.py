"""Run gates for a command: through the notebook, to the terminal and to files."""

import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..cases.read import find_files
from ..common.errors import LlmgateError
from ..common.files import naming, notebooks_folder
from ..common.jsontext import encode
from ..common.yaml_read import items, mapping
from ..gate.file import read_header, stem
from ..gate.run import case_files, run_gate
from ..gate.verdict import Verdict

RECORDS = Path(".llmgate")


def run_gates(
    gates: list[Path],
    *,
    cases: str | None = None,
    json: Path | None = None,
    failures: Path | None = None,
    notebook: Path | bool = True,
) -> int:
    """The highest exit code. `notebook` says whether to use papermill, or where to save its record."""
    saved = notebook if isinstance(notebook, Path) else None
    _clear([path for path in (json, failures, saved) if path], gates, cases)
    codes, records = [], []
    with TemporaryDirectory() as scratch:
        for number, gate in enumerate(gates):
            log = Path(scratch, f"{number}.jsonl") if failures else None
            parameters = {"gate": str(gate), "cases": cases, "failures": log and str(log)}
            verdict, record = _verdict(gate, parameters, bool(notebook))
            records += [(gate, record)] if record else []
            codes.append(verdict.exit_code)
            if json:
                with naming(json), json.open("ab") as file:
                    file.write(f"{verdict.to_json()}\n".encode())
            if failures and log and log.exists():
                _append_failures(log, failures, verdict.gate if len(gates) > 1 else None)
            if verdict.checks:
                print("\n" * bool(number) + str(verdict), flush=True)
            else:
                print(verdict, file=sys.stderr)
    _save(records, saved)
    return max(codes)


def _verdict(gate: Path, parameters: dict[str, Any], through_notebook: bool) -> tuple[Verdict, Any]:
    """papermill's own outcome is not used: it is 1 for any error, and 0 for stopping early."""
    record = None
    try:
        if not through_notebook:
            return run_gate(**parameters), None
        from ..runner.in_process import run_notebook

        record, names, stop = run_notebook(notebooks_folder() / "gate.ipynb", parameters)
        verdict = names.get("verdict")
        if isinstance(verdict, Verdict) and not (verdict and stop):
            return verdict, record
        problem = "the notebook ended without a verdict" + (f": {stop!r}" if stop else "")
    except Exception as error:  # --json must still get its line.
        problem = f"unexpected {type(error).__name__}: {error}"
    return Verdict(gate=stem(gate), status="error", error=problem), record


def _clear(targets: list[Path], gates: list[Path], cases: str | None) -> None:
    """Empty the files that this run writes, so that an earlier run's cannot pass for its own."""
    taken = {gate.resolve() for gate in gates}
    if any(target.is_file() for target in targets):
        taken |= {path.resolve() for path in _inputs(gates, cases)}
    problems = []
    for target in targets:
        try:
            if target.is_file() and target.resolve() in taken:
                raise LlmgateError(
                    f"{target}: this run reads or already writes that file; name another"
                )
            taken.add(target.resolve())
            with naming(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(b"")
        except LlmgateError as error:
            problems.append(error)
    if problems:
        raise problems[0]


def _inputs(gates: list[Path], cases: str | None) -> list[Path]:
    """Those that can be found. What is wrong with the rest is for the run to report."""
    found: list[Path] = []
    with suppress(LlmgateError):
        found += find_files(cases, Path()).values() if cases else ()
    for gate in gates:
        with suppress(LlmgateError):
            root, header = read_header(gate)
            checks = [
                mapping(node, "a check")
                for node in items(mapping(root, "a gate").get("checks"), "checks")
            ]
            found += [
                gate.parent / str(keys["value_file"].value)
                for keys in checks
                if "value_file" in keys
            ]
            found += case_files(header, gate.parent, None).values()
    return found


def _append_failures(log: Path, target: Path, gate: str | None) -> None:
    """Of several gates, each line also says which it comes from."""
    start = b"{" if gate is None else b'{"gate":%s,' % encode(gate)
    with naming(target), log.open("rb") as lines, target.open("ab") as file:
        file.writelines(start + line[1:] for line in lines)


def _save(records: list[tuple[Path, Any]], target: Path | None) -> None:
    if not records:
        return
    from ..runner.in_process import save_notebooks

    if target:
        save_notebooks([record for _, record in records], target)
        return
    try:
        for name in dict.fromkeys(stem(gate) for gate, _ in records):
            save_notebooks(
                [r for gate, r in records if stem(gate) == name], RECORDS / f"{name}.ipynb"
            )
    except LlmgateError as error:  # Nobody asked for this copy, so the verdict stands without it.
        print(f"Note: the executed notebook was not saved: {error}", file=sys.stderr)
