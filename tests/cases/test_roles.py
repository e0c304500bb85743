import pytest

import llmgate_nb as lg
from llmgate_nb.cases.case import ROLES

from support import gate, write

# Taken from Case and not from the table, so that a role which the table lacks is tried too.
NO_ROLES = ("extra", "expects_null", "traffic")
FIELDS = [name for name in lg.Case.__struct_fields__ if name not in NO_ROLES]
NOT_LABEL = [name for name in FIELDS if name != "label"]


def test_every_field_of_a_case_is_in_the_table_of_roles():
    assert list(ROLES) == FIELDS


@pytest.mark.parametrize("role", NOT_LABEL)
def test_every_role_that_can_hold_text_is_redacted(role):
    rows = [{"output": "Hello", role: "Ann Lee"}]
    assert "Ann" in str(getattr(lg.load(rows)[0], role))
    [case] = lg.load(rows, redact=lambda text: text.replace("Ann", "X"))
    assert getattr(case, role)
    assert "Ann" not in repr(case)


@pytest.mark.parametrize("role", NOT_LABEL)
def test_every_role_that_a_gate_reads_is_in_its_digest(role):
    check = {"id": "short", "type": "length", "max": 99}
    one, other = (gate(check, [{"output": "Hello", role: cell}]) for cell in ("a", "b"))
    assert one.status == other.status == "pass"
    assert one.digest != other.digest


def test_a_phoenix_table_loads_with_its_span_id_twice_and_an_added_output():
    write("spans.csv", "context.span_id,name,context.span_id,answer\n0a,chat,0a,Hello\n")
    [case] = lg.load("spans.csv", columns={"output": "answer"})
    assert (case.output, case.get("context.span_id")) == ("Hello", "0a")
