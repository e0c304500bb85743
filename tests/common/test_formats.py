import pytest
from msgspec import Struct

from llmgate_nb import LlmgateError
from llmgate_nb.common.formats import read_stored


class Note(Struct):
    format: int
    text: str


def read(text):
    return read_stored(text, Note, 2, "note.json", "a note")


@pytest.mark.parametrize("number", [1, 2])
def test_the_newest_format_and_older_ones_are_read(number):
    assert read(f'{{"format": {number}, "text": "Hi"}}') == Note(number, "Hi")


def test_a_newer_format_is_named_before_its_other_fields_are_looked_at():
    with pytest.raises(LlmgateError, match=r"note\.json: format 3 is newer .* upgrade"):
        read('{"format": 3, "texts": []}')


@pytest.mark.parametrize("text", ["", "<<<<<<< HEAD", "[]", '{"format": "3", "text": "Hi"}'])
def test_a_damaged_file_is_named(text):
    with pytest.raises(LlmgateError, match=r"note\.json: not a note \(.+\); fix or remove it"):
        read(text)
