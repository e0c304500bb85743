"""Rows from workbooks, Parquet files and DataFrames."""

import base64
import datetime
import math
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from ..cases.columns import Columns, distinct
from ..cases.rows import HEADER_WITHIN, NumberedRows, RowError, pandas_messages_or_text, table
from ..common.errors import LlmgateError, some
from ..common.extras import needs
from ..common.jsontext import as_text


def workbook(path: Path, columns: Columns) -> NumberedRows:
    """The one visible sheet that names the output column. Cells become text, as in a CSV file."""
    with needs("lab"):
        import openpyxl
    try:
        values, formulas = (openpyxl.load_workbook(path, data_only=only) for only in (True, False))
    except (BadZipFile, KeyError, ParseError, ValueError):
        raise LlmgateError(
            "not an Excel workbook, or one with a password; save it as plain .xlsx"
        ) from None
    headers = {}
    for sheet in values.worksheets:
        for line, row in enumerate(islice(sheet.values, HEADER_WITHIN), 1):
            if sheet.sheet_state == "visible" and columns.names_output(map(_text, row)):
                headers[sheet.title] = line
                break
    if not headers:
        first = next((row for row in values.worksheets[0].values if any(row)), ())
        raise columns.no_output(
            [_text(cell) for cell in first if cell is not None] or ["empty cells"]
        )
    if len(headers) > 1:
        raise LlmgateError(
            f"the sheets {some(headers)} all hold cases; keep one, or load a DataFrame"
        )
    [(title, start)] = headers.items()

    def records() -> Iterator[tuple[int, list[str]]]:
        rows = zip(
            *(book[title].iter_rows(min_row=start) for book in (values, formulas)), strict=True
        )
        for line, (cells, written) in enumerate(rows, start):
            for cell, source in zip(cells, written, strict=True):
                if cell.data_type == "e" or (
                    source.data_type == "f" and cell.value is None and cell.data_type == "n"
                ):
                    raise RowError(
                        line,
                        f"cell {cell.coordinate} holds an error or a formula with no saved result; "
                        "format it as text, or save the workbook from a spreadsheet program",
                    )
            yield line, [_text(cell.value) for cell in cells]

    yield from table(records(), columns)


def parquet(path: Path, columns: Columns) -> NumberedRows:
    columns.nulls = False
    with needs("lab"):
        import pyarrow
        import pyarrow.parquet
    try:
        data = pyarrow.parquet.read_table(path).to_pandas(
            integer_object_nulls=True, maps_as_pydicts="strict"
        )
    except pyarrow.ArrowException as error:
        raise LlmgateError(
            f"not a readable Parquet file: {str(error).rpartition(': ')[2]}"
        ) from None
    yield from frame(data)


def is_frame(source: object) -> bool:
    return all(hasattr(source, name) for name in ("to_dict", "index", "columns"))


def frame(data: Any) -> NumberedRows:
    """A named index is a column too."""
    if any(name is not None and name not in data.columns for name in data.index.names):
        data = data.reset_index()
    distinct(map(str, data.columns))
    # pandas turns whole numbers into floats when one is missing; 7 must not become "7.0".
    for name in data.columns:
        cells = data[name]
        is_gappy = cells.dtype.kind == "f" and cells.hasnans
        if is_gappy and (cells.dropna() % 1 == 0).all() and cells.abs().max() < 2**53:
            data = data.astype({name: "Int64"})
    for line, row in enumerate(map(plain, data.to_dict("records")), 1):
        texts = {name: cell for name, cell in row.items() if isinstance(cell, str)}
        yield line, row | {name: pandas_messages_or_text(text) for name, text in texts.items()}


def plain(value: Any) -> Any:
    """A cell as JSON data, with every spelling of "missing" as None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str):
        return _whole(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, float):
        if math.isnan(value):
            return None
        return value if math.isfinite(value) else str(value)
    if isinstance(value, int):
        return value
    if isinstance(value, Mapping):
        return {str(key): _under_key(key, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode()
    if hasattr(value, "model_dump"):  # A pydantic model, as SDKs return for messages.
        return plain(value.model_dump())
    if " at 0x" in str(value):
        raise LlmgateError(
            f"a cell holds a {type(value).__name__}; turn it into text, a list or a dict"
        )
    return _text(value)


def _under_key(key: object, item: Any) -> Any:
    """Gemini and Bedrock hold a file as bytes. Elsewhere, base64 would hide a text from the checks."""
    if key in ("data", "bytes") and isinstance(item, bytes):
        try:
            return item.decode()
        except UnicodeDecodeError:
            return base64.b64encode(item).decode()
    return plain(item)


def _whole(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise LlmgateError(
            f"{text[:40]!a} holds half of a surrogate pair, so it was cut mid-character"
        ) from None
    return text


def _text(cell: Any) -> str:
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    if isinstance(cell, bool):
        return as_text(cell)
    return "" if cell is None else str(cell)
