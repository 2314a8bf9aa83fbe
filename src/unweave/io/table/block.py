"""A page's block of numbers, parsed, under its header."""

from itertools import chain, compress, repeat
from statistics import mode

import numpy as np
import pandas as pd

from unweave.io.table.layout import Layout
from unweave.io.table.numerals import Marks, find_marks, is_number
from unweave.io.table.page import Page
from unweave.io.table.text import CELLS_AT_ONCE, cut_off, joined, unquoted, words_of
from unweave.io.table.words import AXIS, NAMES, SERIES, means
from unweave.messages import InputError, Notes, counted, listing


def read_block(page: Page, layout: Layout, notes: Notes) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The block by line number, under its header or a RangeIndex; and what other rows say of each column.

    The first column stays text, since it may hold names. Elsewhere, a cell stays text only if it spells no number.
    """
    shape, rows = layout.shape, layout.rows
    skipped = {"above": layout.top, "below": len(page.lines) - rows.stop}
    if sides := [f"{counted(n, 'line')} {side}" for side, n in skipped.items() if n]:
        notes.say(f"Skipped {' and '.join(sides)} the table in {page.name}.")
    if layout.about:
        notes.say(f"Took {listing(layout.about)} in {page.name} as descriptions of its columns, and not as values.")
    some = (cell for cells in page.sample if shape.fits(cells) for cell in shape.numbers_of(cells))
    marks = find_marks(some, page.separator, page.name, notes)
    usual = mode(map(page.count, page.lines[rows.start : rows.stop : len(rows) // 20 + 1]))
    block = _parsed(page, layout, marks, max(usual, shape.width, len(layout.header or ()), 2))
    if shape.numeric[0] == 0 and marks != Marks():
        block[0] = block[0].map({cell: marks.respelt(cell) for cell in block[0].unique()}).astype(object)
    return _headed(block, layout, notes)


def _parsed(page: Page, layout: Layout, marks: Marks, width: int) -> pd.DataFrame:
    """The numbers of many rows are parsed as one list, so that a wide table costs no more than a tall one."""
    text = sorted({0} | set(range(layout.shape.width)).difference(layout.shape.numeric))
    numeric, n_rows, done = np.delete(np.arange(width), text), len(layout.rows), 0
    words, values = np.empty((n_rows, len(text)), object), np.empty((n_rows, len(numeric)))
    line_numbers, step = np.empty(n_rows, np.int32), CELLS_AT_ONCE // width + 1
    splits = min(text[-1] + 1, width - 1)  # past the last text, the numbers need no splitting
    strays: dict[int, dict[int, str]] = {}
    for rows in (layout.rows[start : start + step] for start in range(0, n_rows, step)):
        lines = _even_lines(page, layout, rows, width)
        kept = np.fromiter(map(bool, lines), bool)
        pieces = chain.from_iterable(map(str.split, compress(lines, kept), repeat(page.separator), repeat(splits)))
        cells = np.fromiter(pieces, object).reshape(-1, splits + 1)
        part, done = slice(done, done + len(cells)), done + len(cells)
        line_numbers[part] = page.numbers[rows.start : rows.stop][kept]
        words[part] = words_of(page, cells[:, text].ravel().tolist()).reshape(-1, len(text))
        runs = np.delete(cells, text, axis=1).ravel().tolist()
        numbers, others = marks.read_runs(runs, page.separator, values[part].size)
        values[part] = numbers.reshape(values[part].shape)
        for place, cell in others.items():
            strays.setdefault(place % len(numeric), {})[part.start + place // len(numeric)] = cell
    block = pd.DataFrame(values[:done], line_numbers[:done], numeric, copy=False)
    columns = dict(zip(text, words[:done].T, strict=True))
    for at, found in strays.items():
        columns[numeric[at]] = values[:done, at].astype(object)
        columns[numeric[at]][list(found)] = list(found.values())
    block = block.drop(columns=numeric[list(strays)]) if strays else block
    if len(columns) > 50:  # pandas is slow to insert many, but this copies the values
        return pd.concat([block, pd.DataFrame(columns, block.index, dtype=object)], axis=1).sort_index(axis=1)
    for at in sorted(columns):
        block.insert(at, at, pd.Series(columns[at], block.index, object))
    return block


def _even_lines(page: Page, layout: Layout, rows: range, width: int) -> list[str]:
    """The rows, each with `width` cells and no quotes; '' for a remark or a repeated header."""
    lines = unquoted(page, page.lines[rows.start : rows.stop])
    header = unquoted(page, [page.lines[layout.top]])[0] if layout.header else None
    odd = np.fromiter(map(str.count, lines, repeat(page.separator)), int) != width - 1
    if header in lines or any(map("".join(lines).__contains__, '"#')):
        odd |= np.array(['"' in line or line[0] == "#" or line == header for line in lines])
    for at in np.flatnonzero(odd).tolist():
        lines[at] = "" if lines[at] == header else _mended(page, layout, rows[at], width)
    return lines


def _mended(page: Page, layout: Layout, row: int, width: int) -> str:
    """To fill a row that is shorter than the others would hide a file that is cut off."""
    shape, line = layout.shape, page.lines[row]
    is_title = layout.header and page.lines[layout.top] in page.lines[row + 1 : row + 4]  # of a further block
    if (line[0] == "#" or is_title) and not shape.fits(page.cells(line)):
        return ""
    if '"' in line and page.split(line + page.separator + "_")[-1] != "_":
        raise InputError(f"{page.place(row)} has a quote that is never closed. Remove it.")
    cells = page.split(line)
    if len(cells) < shape.width and row != layout.rows[-1] and not any(map(is_number, page.cells(line))):
        raise InputError(f"{page.place(row)} interrupts the numbers. Remove it, or save each block in its own file.")
    if len(cells) < shape.width or "".join(cells[width:]).strip():
        raise cut_off(page, row, shape.width)
    return joined(page, (cells + [""] * width)[:width])


def _headed(block: pd.DataFrame, layout: Layout, notes: Notes) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Without the unnamed, empty columns that margins and closing separators leave."""

    def is_empty(at: int) -> bool:
        return all(cell == "" or cell != cell for cell in block[at].to_numpy())

    names, stop = layout.header or [], block.shape[1]
    while stop > max(len(names), 1) and is_empty(stop - 1):
        stop -= 1
    stands_apart = 0 < len(names) < stop - 1 and is_empty(len(names))
    if stands_apart and block.iloc[:, len(names) : stop].count().max() < len(block) / 2:
        notes.say("Took nothing from the cells to the right of the table, which have no heading.")
        stop = len(names)
    if names and len(names) == stop - 1 and not any(means(words, names[0]) for words in (NAMES, AXIS, SERIES)):
        names = ["", *names]  # R writes no cell above the row names
    names = names + [""] * (stop - len(names))
    kept = [at for at in range(stop) if (at and names[at]) or not is_empty(at)]
    block = block if len(kept) == block.shape[1] else block[kept]
    block.columns = pd.Index([names[at] for at in kept], dtype=object) if layout.header else pd.RangeIndex(len(kept))
    about = {name: np.array(cells + [""] * stop, object)[kept] for name, cells in layout.about.items()}
    return block, pd.DataFrame(about, block.columns)
