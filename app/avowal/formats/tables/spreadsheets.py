"""Reads the cells of .xlsx, .ods and .xls workbooks as text."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any
from xml.etree import ElementTree

from avowal.errors import InputError, TooLargeError
from avowal.formats.tables.rows import Record

ZIP_SIGNATURE, OLE_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# The size that each cell counts for, since a small file can declare many.
BYTES_PER_CELL = 10
MAX_COLUMNS = 16_384
_TABLE, _OFFICE, _STYLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "office", "style", "text")
)
_ZERO_PADDED = re.compile(r"0+")
_ISO_DURATION = re.compile(r"PT(\d+)H(\d+)M([\d.]+)S")


@dataclass(frozen=True)
class Sheet:
    name: str
    is_visible: bool
    records: list[Record]


_LazySheet = tuple[str, bool, Iterable[Record]]


def is_spreadsheet(content: bytes) -> bool:
    return content.startswith((ZIP_SIGNATURE, OLE_SIGNATURE))


def read_sheets(content: bytes, file_name: str, max_bytes: int) -> list[Sheet]:
    """`max_bytes` limits the uncompressed size. Empty rows are omitted."""
    too_large = TooLargeError("table_too_large", f"{file_name} unpacks to more than {max_bytes // 10**6} MB. Split it.")
    sheets, size = [], 0
    try:
        if content.startswith(OLE_SIGNATURE):
            lazy_sheets = _read_xls(content)
        else:
            archive = zipfile.ZipFile(io.BytesIO(content))
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise too_large
            lazy_sheets = _read_ods(archive) if "content.xml" in archive.namelist() else _read_xlsx(content)
        for name, is_visible, records in lazy_sheets:
            sheets.append(Sheet(name, is_visible, []))
            for record in records:
                if (size := size + 1 + BYTES_PER_CELL * len(record.cells)) > max_bytes:
                    raise too_large
                if any(record.cells):
                    sheets[-1].records.append(record)
    except InputError:
        raise
    # These libraries signal a damaged file with many exception types.
    except Exception as error:
        raise InputError(
            "table_unreadable",
            f"{file_name} is not a readable .xlsx, .ods or .xls workbook ({type(error).__name__}). "
            "It may be another kind of document, damaged or protected by a password.",
        ) from error
    return sheets


def _format_cell(value: object, number_format: str | None = None) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0:
        # The identifier 007 is stored as the number 7 with the format 000.
        digit_count = len(number_format) if number_format and _ZERO_PADDED.fullmatch(number_format) else 0
        return str(int(value)).zfill(digit_count)
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value).strip()


def _read_xlsx(content: bytes) -> Iterator[_LazySheet]:
    import openpyxl

    def read_records(sheet: Any) -> Iterator[Record]:
        # Otherwise one stray cell pads every row above it.
        sheet.reset_dimensions()
        for line, cells in enumerate(sheet.iter_rows(), start=1):
            yield Record(line, [_format_cell(cell.value, cell.number_format) for cell in cells])

    # openpyxl warns about each formatting feature that it ignores.
    warnings.filterwarnings("ignore", module=r"openpyxl\.")
    for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
        yield sheet.title, sheet.sheet_state == "visible", read_records(sheet)


def _read_xls(content: bytes) -> Iterator[_LazySheet]:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO())

    def format_cell(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return _format_cell(moment.time() if cell.value < 1 else moment)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code[cell.value])
        value = bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value
        return _format_cell(value, book.format_map[book.xf_list[cell.xf_index].format_key].format_str)

    for sheet in book.sheets():
        rows = enumerate(sheet.get_rows(), start=1)
        yield sheet.name, not sheet.visibility, (Record(line, list(map(format_cell, cells))) for line, cells in rows)


def _read_ods(archive: zipfile.ZipFile) -> Iterator[_LazySheet]:
    document = ElementTree.fromstring(archive.read("content.xml"))
    hidden_styles = {
        style.get(f"{_STYLE}name")
        for style in document.iter(f"{_STYLE}style")
        if style.find(f"{_STYLE}table-properties[@{_TABLE}display='false']") is not None
    }
    for table in document.iterfind(f"{_OFFICE}body/{_OFFICE}spreadsheet/{_TABLE}table"):
        is_visible = table.get(f"{_TABLE}style-name") not in hidden_styles
        yield table.get(f"{_TABLE}name", ""), is_visible, _read_ods_records(table)


def _read_ods_records(table: ElementTree.Element) -> Iterator[Record]:
    line = 1
    for row in table.iter(f"{_TABLE}table-row"):
        cells: list[str] = []
        column = 0
        for cell in row:
            end = min(MAX_COLUMNS, column + int(cell.get(f"{_TABLE}number-columns-repeated", 1)))
            if text := _format_ods_cell(cell):
                cells += [""] * (column - len(cells)) + [text] * (end - column)
            column = end
        row_count = int(row.get(f"{_TABLE}number-rows-repeated", 1))
        yield from (Record(line + offset, cells) for offset in range(row_count if cells else 0))
        line += row_count


def _format_ods_cell(cell: ElementTree.Element) -> str:
    paragraphs = cell.findall(f"{_TEXT}p")
    for space in (space for paragraph in paragraphs for space in paragraph.iter(f"{_TEXT}s")):
        space.text = " "
    displayed = "\n".join("".join(paragraph.itertext()) for paragraph in paragraphs).strip()
    if duration := _ISO_DURATION.fullmatch(cell.get(f"{_OFFICE}time-value", "")):
        return ":".join(duration.groups())
    # The displayed number may be rounded, but it alone has the leading zeros.
    if (value := cell.get(f"{_OFFICE}value")) and not (displayed.isdecimal() and float(displayed) == float(value)):
        return _format_cell(float(value))
    return cell.get(f"{_OFFICE}date-value", "").replace("T", " ") or displayed
