"""The visible sheets of a workbook, as text with tabs between the cells."""

import io
import re
import struct
import zipfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from unweave.io.files import check_bytes, ending, read_bytes
from unweave.messages import InputError

#: A sheet is held as one rectangle, out to its farthest cell. So much of it may be empty.
MOST_EMPTY_CELLS = 5_000_000

_FILLED = re.compile(rb' r="([A-Z]{1,3})(\d{1,7})"[^>/]*>\s*<(?!/)')


def read_worksheets(path: Path, n_rows: int | None = None) -> dict[str, str]:
    """By title, the largest first."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    content, is_ods = read_bytes(path), ending(path) == ".ods"
    try:
        for height, width, filled in _extents(path, content):
            if height * width > max(MOST_EMPTY_CELLS, 10 * filled) + filled:
                raise InputError(
                    f"A sheet of '{path}' is nearly empty, and reaches to row {height:,}, column {width:,}. "
                    "Delete the stray cells."
                )
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        titles = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {title: book.get_sheet_by_name(title, load_merged_cells=not is_ods) for title in titles}
        rows = {title: sheet.to_python(skip_empty_area=False, nrows=n_rows) for title, sheet in sheets.items()}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"'{path}' is cut off, or is no workbook ({error}). Save it again.") from error
    for title in () if is_ods else titles:  # a cell that is merged over several rows stands for each
        for (top, left), (bottom, _) in sheets[title].merged_cell_ranges:
            for row in rows[title][top + 1 : bottom + 1]:
                row[left : left + 1] = rows[title][top][left : left + 1]
    sizes = {title: sum(len(row) - row.count("") for row in rows[title]) for title in titles}
    return {
        title: "\n".join("\t".join(map(_as_text, row)) if row.count("") < len(row) else "" for row in rows[title])
        for title in sorted(filter(sizes.get, titles), key=lambda title: -sizes[title])
    }


def _extents(path: Path, content: bytes) -> Iterator[tuple[int, int, int]]:
    """The height, width and filled cells of each sheet, which the library tells only once it has loaded them all."""
    if not content.startswith(b"PK"):  # in .xls, each sheet has a record DIMENSIONS
        for found in re.findall(rb"(?s)\x00\x02\x0e\x00..\0\0(...\0.\0.[\0\1])\0\0", content):
            height, width = struct.unpack("<I2xH", found)
            yield height, width, len(content) // 6
        return
    archive = zipfile.ZipFile(io.BytesIO(content))
    check_bytes(path, sum(member.file_size for member in archive.filelist))
    kinds = {r"worksheets/[^/]*\.xml$": _of_xlsx, r"worksheets/[^/]*\.bin$": _of_xlsb, r"^content\.xml$": _of_ods}
    for name, (member, extents) in product(archive.namelist(), kinds.items()):
        yield from extents(archive.read(name)) if re.search(member, name) else ()


def _of_xlsx(sheet: bytes) -> Iterator[tuple[int, int, int]]:
    if cells := _FILLED.findall(sheet):
        right = max(dict(cells), key=lambda letters: (len(letters), letters))
        yield int(cells[-1][1]), sum((letter - 64) * 26**n for n, letter in enumerate(right[::-1])), len(cells)


def _of_xlsb(sheet: bytes) -> Iterator[tuple[int, int, int]]:
    """An early record (BrtWsDim) has the first and last row and column. A cell takes at least ten bytes."""
    if found := re.search(rb"(?s)\x94\x01\x10(.{16})", sheet[:1000]):
        _, bottom, _, right = struct.unpack("<4I", found[1])
        yield bottom + 1, right + 1, len(sheet) // 10


def _of_ods(content: bytes) -> Iterator[tuple[int, int, int]]:
    """Rows and cells have no address, and empty ones say how often they repeat."""

    def reach(text: bytes, element: bytes, side: bytes) -> int:
        text = text[: max(text.rfind(b"office:value-type"), 0)]
        return text.count(element) + sum(int(n) - 1 for n in re.findall(rb'%b-repeated="(\d{1,9})"' % side, text))

    for sheet in content.split(b"<table:table ")[1:]:
        width = max((reach(row, b"table-cell ", b"columns") for row in sheet.split(b"<table:table-row")[1:]), default=0)
        yield reach(sheet, b"<table:table-row", b"rows"), width, sheet.count(b"office:value-type")


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    text = cell and re.sub(r"[\t\r\n]+", " ", str(cell))
    return '"' + str(text).replace('"', '""') + '"' if '"' in str(text) else str(text)
