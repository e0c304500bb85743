import pytest

from llmgate_nb import LlmgateError
from llmgate_nb.common.jsontext import RepeatedKey, parse


@pytest.mark.parametrize(("opener", "closer"), [('{"a":', "}"), ("[", "]")])
@pytest.mark.parametrize("innermost", ["{}", "[]"])
def test_json_may_be_nested_200_levels_deep_and_no_more(opener, closer, innermost):
    assert parse(opener * 199 + innermost + closer * 199)
    with pytest.raises(LlmgateError, match="more than 200 levels"):
        parse(opener * 200 + innermost + closer * 200)


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1, "a": 2}',
        '{"a": 1, "\\u0061": 2}',
        '{"a": {"b": 1, "b": 2}, "c": 3}',
        '[{"a": 1, "a": 2}, 0]',
        '{"a": 1, "a": "\\u003a"}',
    ],
)
def test_a_repeated_key_is_refused_wherever_it_is(text):
    with pytest.raises(RepeatedKey):
        parse(text)
