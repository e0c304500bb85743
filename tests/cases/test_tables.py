import numpy as np
import openpyxl
import pandas as pd
import pytest

import llmgate_nb as lg

from support import write


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")
    return "a.xlsx"


def test_a_workbook_reads_as_its_csv_would():
    path = workbook(
        [["Notes"]],
        [["Run 3"], [], ["ID", "Response", "label"], [7, "007", True], [], [8, None, "FAIL"]],
    )
    assert lg.load(path) == lg.load(write("a.csv", "id,output,label\n7,007,pass\n8,,fail\n"))


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ([[["output"], ["a"]], [["output"], ["b"]]], "all hold cases"),
        ([[["output"], ["=1+1"]]], "cell A2 holds an error or a formula"),
        ([[["output"], ["#NAME?"]]], "cell A2 holds an error"),
        ([[["answer"], ["a"]]], "no `output` column among answer"),
    ],
)
def test_an_unclear_workbook_is_refused(sheets, message):
    with pytest.raises(lg.LlmgateError, match=message):
        lg.load(workbook(*sheets))


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet"])
def test_a_damaged_binary_file_is_refused(name):
    with pytest.raises(lg.LlmgateError, match=f"{name}: not a"):
        lg.load(write(name, "id,output\n1,a\n"))


def test_a_frame_and_its_parquet_file_give_plain_cases():
    frame = pd.DataFrame(
        {
            "id": np.array([1, 2]),
            "response": ["a", None],
            "retrieved_contexts": [np.array(["p", "q"]), []],
            "group": [7, None],
            "label": [True, False],
        }
    ).set_index("id")
    expected = [
        lg.Case(id="1", output="a", contexts=["p", "q"], group="7", label="pass"),
        lg.Case(id="2", output=None, label="fail"),
    ]
    frame.to_parquet("a.parquet")
    assert lg.load(frame) == expected
    assert lg.load("a.parquet") == expected
    assert lg.load(lg.load(frame).to_frame()) == expected


def test_cases_show_their_text_as_text():
    html = lg.load([{"output": "<script>$x$</script>"}])._repr_html_()
    assert "&lt;script&gt;$x$" in html
    assert "<script>" not in html


CHAT = [
    {"role": "user", "content": 'It\'s "late",\nhelp'},
    {"role": "assistant", "content": None, "refusal": "No."},
]


@pytest.mark.parametrize(
    "messages", [CHAT, CHAT[0], [{"role": "user", "parts": [{"text": "Hi"}]}]], ids=str
)
def test_messages_that_pandas_saved_come_back_as_messages(messages):
    frame = pd.DataFrame([{"id": "a", "input": messages, "output": "{'total': 1}"}])
    frame.to_csv("a.csv", index=False)
    frame.to_excel("a.xlsx", index=False)
    for source in ("a.csv", "a.xlsx", pd.read_csv("a.csv"), pd.read_excel("a.xlsx")):
        assert lg.load(source) == [lg.Case(id="a", input=messages, output="{'total': 1}")]


def test_so_do_those_that_went_through_parquet_first():
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    pd.DataFrame([{"input": chat, "output": "Yes"}]).to_parquet("a.parquet")
    pd.read_parquet("a.parquet").to_csv("a.csv", index=False)
    assert lg.load("a.csv")[0].input == chat


def test_an_images_bytes_become_base64_and_no_other_bytes_do():
    image = {"inline_data": {"mime_type": "image/png", "data": b"\x89PNG"}}
    [case] = lg.load([{"input": [{"role": "user", "parts": [image]}], "output": "A cat."}])
    assert case.input[0]["parts"][0]["inline_data"]["data"] == "iVBORw=="
    with pytest.raises(lg.LlmgateError, match="UTF-8"):
        lg.load([{"output": "café".encode("latin-1")}])
