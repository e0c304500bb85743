from typing import Annotated, Literal

import pydantic
import pytest

import llmgate_nb as lg

from support import gate, numbered

IDLE = [
    ({"type": "array", "required": ["a"]}, "applies only to `type: object`"),
    ({"properties": {"a": {"type": "string"}}}, "`properties` but no `type`"),
    ({"type": "array", "items": {"minLength": 2}}, "`minLength` but no `type` at /items"),
    ({"type": "array", "then": {"maxItems": 0}}, "`then` but no `if`"),
    ({"type": "array", "minContains": 2}, "no `contains`"),
    ({"type": "array", "allOf": [{"maxLength": 1}]}, "applies only to `type: string`"),
    ({}, "asks for nothing"),
    ({"title": "Order"}, "asks for nothing"),
]


@pytest.mark.parametrize(("schema", "said"), IDLE)
def test_a_keyword_that_cannot_apply_is_a_warning_unless_strict_is_written_out(schema, said):
    check, rows = {"type": "json-schema", "value": schema}, numbered("[]")
    verdict = gate(check, rows)
    assert verdict.status == "pass" and said in str(verdict)
    assert said in gate(check | {"strict": True}, rows).error
    assert said not in str(gate(check | {"strict": False}, rows))


@pytest.mark.parametrize("keys", [{"value": IDLE[0][0]}, {"value_from": "schema"}])
def test_export_refuses_it_wherever_the_schema_comes_from(keys):
    rows = [row | {"schema": IDLE[0][0]} for row in numbered("[]")]
    assert IDLE[0][1] in str(gate({"type": "json-schema", **keys}, rows))
    with pytest.raises(lg.LlmgateError, match="applies only to"):
        lg.Study("study", rows).export("a.gate.yaml", [lg.checks.JsonSchema(**keys)])


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    name: str | None = pydantic.Field(None, min_length=1)


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]


class Home(pydantic.BaseModel):
    pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]
    notes: dict[str, object] = {}


@pytest.mark.parametrize(
    "schema",
    [
        Home.model_json_schema(),
        {"type": "object", "anyOf": [{"required": ["pet"]}, {"required": ["pets"]}]},
        {
            "type": "object",
            "if": {"properties": {"pet": {"required": ["kind"]}}},
            "then": {"properties": {"pet": {"maxProperties": 1}}},
            "required": ["pet"],
        },
    ],
)
def test_a_sound_schema_gets_no_complaint(schema):
    check = {"type": "json-schema", "value": schema, "strict": True}
    [result] = gate(check, numbered({"pet": {"kind": "cat"}}, {})).checks
    assert (result.passed, result.failed, result.remarks) == (1, 1, [])
