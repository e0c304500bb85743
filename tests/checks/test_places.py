import pytest

import llmgate_nb as lg
from llmgate_nb.checks import Contains, IsJson, JsonSchema, Number
from llmgate_nb.checks.evaluate import miss

ORDER = {"items": [{"name": "tea"}, {"name": 7}], "a.b: c": {"0": "x"}, "total": 9}
NAMED = {"type": "object", "properties": {"name": {"type": "string"}}}
ITEMS = {"type": "object", "properties": {"items": {"type": "array", "items": NAMED}}}


@pytest.mark.parametrize(
    ("check", "output", "steps"),
    [
        (Number(path="$.total", max=1), ORDER, ("total",)),
        (Contains(path="$.items[0].name", value="jam"), ORDER, ("items", 0, "name")),
        (Contains(path="$['a.b: c'].*", value="y"), ORDER, ("a.b: c", "0")),
        (JsonSchema(value=ITEMS), ORDER, ("items", 1, "name")),
        (JsonSchema(path="$.items[*]", value=NAMED), ORDER, ("items", 1, "name")),
        (JsonSchema(path="$.items[0]", value=NAMED, negate=True), ORDER, ("items", 0)),
        (JsonSchema(value=ITEMS), "no JSON", ()),
        (IsJson(negate=True), ORDER, ()),
    ],
)
def test_a_miss_says_where_in_the_json_the_fault_is(check, output, steps):
    found = miss(check, lg.Case(output=output))
    assert (found.kind, found.steps) == ("wrong", steps)
