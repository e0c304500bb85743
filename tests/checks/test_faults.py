import contextlib
import socket
import subprocess
import sys

import pytest

import llmgate_nb as lg

from support import gate, numbered


def run_with(monkeypatch, ask):
    # As a class of the user's own, since the package's checks run without the guard.
    monkeypatch.setattr(lg.checks.IsJson, "__module__", "my_checks")
    monkeypatch.setattr(lg.checks.IsJson, "_ask", lambda self, value: ask)
    return gate({"type": "is-json", "min_pass_rate": 0.01}, numbered("{}"))


@pytest.mark.parametrize("ask", [lambda view: 1 / 0, lambda view: sys.exit(0)])
def test_a_crash_in_a_check_is_an_error(monkeypatch, ask):
    verdict = run_with(monkeypatch, ask)
    assert (verdict.exit_code, verdict.checks[0].errors) == (2, 1)
    assert "the check crashed" in verdict.error


def test_a_check_may_not_open_a_connection_even_if_it_hides_the_error(monkeypatch, endpoint):
    def ask(view):
        with contextlib.suppress(Exception):
            socket.create_connection(endpoint.server_address).close()
        return True

    assert "a check may not open a connection" in run_with(monkeypatch, ask).error
    socket.create_connection(endpoint.server_address).close()


def test_a_check_may_not_start_a_process(monkeypatch):
    verdict = run_with(
        monkeypatch, lambda view: subprocess.run([sys.executable, "-c", ""]).returncode == 0
    )
    assert "a check may not start a process" in verdict.error


def test_a_ref_never_leaves_the_schema(endpoint, tmp_path):
    (tmp_path / "any.json").write_text("{}")
    for address in (f"{endpoint.url}/schema", (tmp_path / "any.json").as_uri()):
        verdict = gate({"type": "json-schema", "value": {"$ref": address}}, numbered("{}"))
        assert "is not a valid JSON Schema" in verdict.error
