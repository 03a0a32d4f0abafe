"""Rows of text from CSV, TSV and xlsx files, as people and spreadsheets save them."""

import csv
import io
import re
import zipfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from xaigate.errors import BadInput, require

MAX_BYTES = 500_000_000
DELIMITERS = (",", ";", "\t", "|")
WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")


class Row(NamedTuple):
    line: int
    cells: tuple[str, ...]


def column_key(name: str) -> str:
    """`Patient ID`, `patient_id` and `PatientID` are one column."""
    return re.sub(r"[\W_]+", "", name).casefold()


def require_small(path: Path) -> None:
    require(path.is_file(), f"{path} is not a file.")
    require(path.stat().st_size <= MAX_BYTES, f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB.")


def read_text(path: Path) -> str:
    require_small(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text; save it as UTF-8 (in Excel: CSV UTF-8, or xlsx).") from error
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from error


def read_sheets(path: Path) -> list[list[Row]]:
    """The rows that are not empty, with their cells trimmed. A text file is one sheet."""
    sheets = _workbook(path) if path.suffix.lower() in (".xlsx", ".xlsm") else [_delimited(path)]
    cleaned = ((Row(row.line, tuple(map(_clean, row.cells))) for row in sheet) for sheet in sheets)
    return [[row for row in sheet if any(row.cells)] for sheet in cleaned]


def read_rows(path: Path) -> list[Row]:
    return read_sheets(path)[0]


def _clean(cell: str) -> str:
    # Spreadsheets and pandas write the same id or class as 1, 1.0 or 1,0.
    cell = cell.strip().strip("\ufeff\u200b")
    return whole[1] if cell.endswith("0") and (whole := WHOLE_NUMBER.fullmatch(cell)) else cell


def _workbook(path: Path) -> list[list[Row]]:
    import openpyxl

    require_small(path)
    try:
        workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        sheets = []
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # Some programs record a wrong extent, which would cut the table short.
            texts = (tuple("" if cell is None else str(cell) for cell in cells) for cells in sheet.values)
            sheets.append([Row(line, cells) for line, cells in enumerate(texts, 1)])
    except (OSError, zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise BadInput(f"{path} is not a readable xlsx workbook: {error}.") from error
    return sheets


def _delimited(path: Path) -> list[Row]:
    require(path.suffix.lower() not in (".xls", ".ods"), f"{path} is in a format that is not read; save it as xlsx.")
    text = read_text(path)
    head = text[:20_000].splitlines()[:50]
    delimiter = max(DELIMITERS, key=lambda candidate: _regularity(head, candidate))
    if not _regularity(head, delimiter)[0] and path.suffix.lower() == ".txt":
        delimiter = " "
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        return [Row(reader.line_num, tuple(cells)) for cells in reader]
    except csv.Error as error:
        raise BadInput(f"{path}, line {reader.line_num}: {error}; is a quotation mark left open?") from error


def _regularity(lines: list[str], delimiter: str) -> tuple[int, int]:
    """How many lines split into the same number of cells, and that number. csv.Sniffer is misled by title rows."""
    widths = Counter(len(cells) for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))
