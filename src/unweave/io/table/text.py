"""The cells of a page as text: all of a list or a sheet, or the names beside a block of numbers."""

import re
from collections.abc import Callable
from itertools import repeat

import numpy as np
import pandas as pd

from unweave.io.table.numerals import INNER
from unweave.io.table.page import Page, clean
from unweave.messages import InputError

CELLS_AT_ONCE = 200_000


def read_words(page: Page, is_heading: Callable[[str], object]) -> pd.DataFrame:
    """Every cell as text, by line number, without titles and remarks. A header is still the first row."""
    header = page.header_row(is_heading)
    lines = unquoted(page, page.lines[header or 0 :])
    lines = [joined(page, page.split(line)) if '"' in line else line for line in lines]
    counts = np.fromiter(map(str.count, lines, repeat(page.separator)), int) + 1
    if counts.max() * len(lines) > 10 * counts.sum() + CELLS_AT_ONCE:
        raise cut_off(page, (header or 0) + int(counts.argmax()), int(np.median(counts)))
    cells = np.full((len(lines), counts.max()), "", object)
    cells[np.arange(counts.max()) < counts[:, None]] = words_of(page, page.separator.join(lines).split(page.separator))
    given = cells != ""
    filled = given.sum(axis=1)
    usual = np.bincount(filled).argmax()
    kept = (filled >= min(usual, 2)) & ~np.fromiter(map(str.startswith, lines, repeat(("# ", "##"))), bool)
    short = np.flatnonzero(kept & (filled < usual))
    kept[short] = [not (first.startswith("#") or first.endswith(":")) for first in cells[short, 0]]
    kept[0] |= header is not None
    if not kept.any():
        raise InputError(f"'{page.path}' holds only remarks. Check that it was saved in full.")
    is_prose = re.search(r"^#|\w \w|:$", lines[-1]) and page.separator != " "
    if kept.sum() > 2 and not is_prose and counts[-1] < filled[kept][1:-1].min():
        raise cut_off(page, len(page.lines) - 1, int(usual))
    return pd.DataFrame(cells[kept], page.numbers[header or 0 :][kept], dtype=object).loc[:, given[kept].any(axis=0)]


def words_of(page: Page, cells: list[str]) -> np.ndarray:
    """The cells, cleaned."""
    if (text := "".join(cells)).isascii() and "'" not in text and INNER not in text:
        return np.fromiter(map(str.strip, cells), object, len(cells))
    codes, distinct = pd.factorize(np.array(cells, object))
    return np.array([clean(cell.replace(INNER, page.separator)) for cell in distinct], object)[codes]


def unquoted(page: Page, lines: list[str]) -> list[str]:
    """Without their quotes, if none is needed; and with single spaces, if spaces part the cells."""
    if '"' in (text := "\n".join(lines)):
        pieces = text.split('"')
        quoted = "".join(pieces[1::2])
        if len(pieces) % 2 and page.separator not in quoted and "\n" not in quoted and all(pieces[2:-1:2]):
            lines = "".join(pieces).split("\n")
    return [line if '"' in line else " ".join(page.split(line)) for line in lines] if page.separator == " " else lines


def joined(page: Page, cells: list[str]) -> str:
    """As a line that needs no quotes."""
    return page.separator.join(cell.replace(page.separator, INNER) for cell in cells)


def cut_off(page: Page, row: int, width: int) -> InputError:
    """The error for a line with too few or too many cells."""
    count = len(page.cells(page.lines[row]))
    if count < width and row == len(page.lines) - 1:
        advice = "The file seems to be cut off: copy or export it again."
    else:
        advice = "Give it one cell for each column, and put quotes around a name that holds the separator."
    return InputError(f"{page.place(row)} has {count:,} of {width:,} cells. {advice}")
