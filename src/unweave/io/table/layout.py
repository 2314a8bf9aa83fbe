"""Where on a page the block of numbers lies, between whatever a program wrote before and after it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, groupby, islice

import numpy as np

from unweave.io.table.numerals import MISSING, is_number
from unweave.io.table.page import Page
from unweave.io.table.words import AXIS, NAMES, OF_SAMPLES, SERIES, TOTALS, UNITS, is_monotone, means, positions
from unweave.messages import InputError

_WORD = re.compile(r"\w")
_SURE_RUN = 10  # so many rows of numbers in a row are the block, and no part of a preamble
_MOST_HEADER_ROWS = 8
_JUDGED_COLUMNS = 1000
_FEWEST_POINTS = 6  # so many values seldom rise or fall in a row by chance


@dataclass(frozen=True)
class Shape:
    """What the rows of the block look like."""

    width: int
    #: The columns that hold numbers.
    numeric: list[int]

    def numbers_of(self, cells: list[str]) -> list[str]:
        """The filled cells where numbers belong; in a very wide row, those at even steps."""
        some = self.numeric[:: len(self.numeric) // _JUDGED_COLUMNS + 1]
        return [cells[at] for at in some if at < len(cells) and cells[at] not in MISSING]

    def tally(self, cells: list[str]) -> tuple[int, int]:
        """How many cells hold a number, and how many other text, where numbers belong."""
        given = self.numbers_of(cells)
        numbers = sum(map(is_number, given))
        return numbers, len(given) - numbers

    def fits(self, cells: list[str]) -> bool:
        numbers, words = self.tally(cells)
        if numbers + words == 0:  # a named row of NA
            return len(cells) == self.width and cells[0] != ""
        keyed = self.numeric[0] == 0 and not is_number(cells[0])  # such as 'NPOINTS 201'
        return numbers > words or (numbers == words and not keyed)


@dataclass(frozen=True)
class Layout:
    shape: Shape
    header: list[str] | None
    #: The page's rows that hold the block, and maybe remarks.
    rows: range
    #: The header's row, or the block's first.
    top: int
    #: Rows that describe the columns, by their names.
    about: dict[str, list[str]] = field(default_factory=dict)
    #: The headings of columns that are annotations, whatever they hold.
    aside: Sequence[str] = ()

    def under(self, header: list[str], aside: Sequence[str] = ()) -> "Layout":
        return Layout(self.shape, header, self.rows, self.rows.start - 1, {}, aside)


def find_layout(page: Page) -> Layout:
    shape = _shape(page)
    everything = range(len(page.lines))
    start = _edge(page, shape, everything[page.body :], shape.width // 2 + 1)
    stop = _edge(page, shape, everything[start:][::-1], 1) + 1  # a short last row is kept, to be named as cut off
    # Narrow rows that stand apart below a wide block are a summary of it.
    wide = stop - 1
    while wide > start and 2 * len(page.cells(page.lines[wide])) <= shape.width:
        wide -= 1
    if wide + 1 < stop and page.numbers[wide + 1] > page.numbers[wide] + 1 and shape.width > _FEWEST_POINTS:
        stop = wide + 1
    top, header = _header(page, shape, start)
    start = max(start, top + (header is not None))
    while header and start < min(stop, top + _MOST_HEADER_ROWS) and _describes(page.cells(page.lines[start]), shape):
        start += 1
    # A row with a name and only empty cells looks like a title, but none stands between a header and its numbers.
    while header and start > top + 1 and _is_blank_row(page, shape, start - 1):
        start -= 1
    while stop > start + 1 and means(TOTALS, page.cells(page.lines[stop - 1])[0]):
        stop -= 1
    if start >= stop:
        raise InputError(f"'{page.path}' has a header and no row of numbers. Check that it was saved in full.")
    between = [cells for line in page.lines[top + 1 : start] if len(cells := page.cells(line)) > 1]
    about = {"unit" if _are_units(cells) else cells[0] or "group": cells for cells in between}
    if header and any(means(SERIES, name) for name in about) and not means(AXIS, header[0]):
        about |= {header[0]: header} if means(SERIES, header[0]) else {}
        header = ["", *header[1:]]  # like those below it, the corner names its row
    return Layout(shape, header, range(start, stop), top, about)


def _describes(cells: list[str], shape: Shape) -> bool:
    """Whether a row just under the header says something of the columns: their units, or each sample's batch."""
    numbers, words = shape.tally(cells)
    flags = set(cells) <= {"", "-", "meta", "class", "ignore"}  # as in Orange's third row
    repeats = means(OF_SAMPLES, cells[0]) and 2 * len(set(cells[1:])) <= len(cells)
    of_a_series = shape.numeric[0] == 0 and means(SERIES, cells[0])  # times, above an axis
    return flags or repeats or of_a_series or (words > 0 and not numbers)


def _are_units(cells: list[str]) -> bool:
    units = sum(bool(UNITS.fullmatch(cell)) or cell == "-" or means(AXIS, cell) for cell in cells)
    return 2 * units >= len(cells) - cells.count("") > 0


def _shape(page: Page) -> Shape:
    """Rows vote on each column, each by how many numbers it has, so that the lines around the block count little."""
    rows = page.sample[1:] if len(page.sample) == 2 else page.sample
    lengths, cells = list(map(len, rows)), list(chain.from_iterable(rows))
    row = np.repeat(np.arange(len(rows)), lengths)
    numeric, missing = (np.array(list(map(test, cells)), bool) for test in (is_number, MISSING.__contains__))
    weights = np.bincount(row, numeric)
    votes = np.bincount(np.arange(len(row)) - np.searchsorted(row, row), weights[row] * (2 * numeric - 1 + missing))
    if votes.max() <= 0:
        raise _no_numbers(page)
    widths = np.bincount(lengths, weights)
    width = int(np.flatnonzero(widths == widths.max())[-1])
    columns = [at for at, vote in enumerate(votes.tolist()) if vote > 0 or (0 < at < width and vote == 0)]
    while columns[-1] >= width and widths[columns[-1] + 1 :].sum() < widths.sum() / 8:
        columns.pop()  # a cell too many in a few rows makes no column
    return Shape(max(width, columns[-1] + 1), columns)


def _edge(page: Page, shape: Shape, rows: Sequence[int], fewest_cells: int) -> int:
    """The first of the rows that belongs to the block. A few that fit it, among many that do not, are passed over."""

    def fits(row: int) -> bool:
        return page.count(page.lines[row]) >= fewest_cells and shape.fits(page.cells(page.lines[row]))

    edge, largest, fitting, others, gap = None, 0, 0, 0, 0
    for is_fit, group in groupby(rows, fits):
        run = list(islice(group, _SURE_RUN if is_fit else None))
        if not is_fit:
            others, gap = others + len(run), sum(not _is_blank_row(page, shape, row) for row in run)
            continue
        size = sum(shape.tally(page.cells(page.lines[row]))[0] for row in run)
        if edge is None or (gap > 1 and size > largest * (1 if others > fitting else _SURE_RUN)):
            edge = run[0]
        largest, fitting = max(largest, size), fitting + len(run)
        if len(run) == _SURE_RUN:
            break
    if edge is None:
        raise _no_numbers(page)
    return edge


def _is_blank_row(page: Page, shape: Shape, row: int) -> bool:
    cells = page.cells(page.lines[row])
    return page.count(page.lines[row]) >= shape.width and len(cells) <= shape.numeric[0]


def _header(page: Page, shape: Shape, start: int) -> tuple[int, list[str] | None]:
    """The row at which the table begins, and its header."""

    def headings(row: int) -> list[str]:
        cells = page.cells(page.lines[row]) if row >= 0 else []
        cells = cells[1:] if cells[:1] == ["#"] and len(cells) > shape.width else cells  # as numpy marks a header
        spaced_out = len(cells) > shape.width == len(cells) - cells.count("")  # lined up with extra tabs
        return [cell for cell in cells if cell] if spaced_out else cells

    @cache
    def names(row: int) -> list[str]:
        cells = headings(row)
        filled = list(filter(_WORD.search, cells))
        wide_enough = len(cells) >= shape.width - 1 and 2 * len(filled) >= len(shape.numeric)
        # Spaces part the words of a sentence too, and any line is as wide as a header of two columns.
        most = page.count(page.lines[start]) if page.separator == " " or shape.width == 2 else 2 * shape.width
        is_plate = len(cells) > _FEWEST_POINTS and means(AXIS, cells[0]) and page.separator != " "  # few wells are used
        return filled if wide_enough and (len(cells) <= most or is_plate) else []

    # Rules, markers and empty rows may stand between a header and its numbers.
    top = start - 1
    while top > 0 and _is_filler(page.cells(page.lines[top])):
        top -= 1
    top = top if len(names(top)) > 1 else start - 1
    first, second = (page.cells(page.lines[min(row, len(page.lines) - 1)]) for row in (start, start + 1))
    if len(names(top)) < max(shape.width - 1, 2) and _is_header(first, second, shape):
        return start, first
    if any(means(AXIS, cell) for cell in first[:4]) and _is_axis(first[3:], second[3:]):
        at = next(at for at, cell in enumerate(first) if is_number(cell))
        return start, (headings(top) + [""] * at)[:at] + first[at:]  # the axis, under the headings of the names
    if not names(top):
        return start, None
    # Under the names may stand rows that repeat themselves: units ('nm, Abs, Abs'), or each sample's condition.
    lowest = headings(top)
    for row in range(top, max(top - _MOST_HEADER_ROWS, 0), -1):
        own, above = names(row), names(row - 1)
        if own and means(AXIS, own[0]) and 1 < own.count(own[0]) == sum(map(bool, headings(row - 1))):
            return row - 1, headings(row - 1)  # a name above each pair of columns
        named = bool(above) and means(AXIS, above[0]) and not is_number(above[-1])
        units = bool(above) and _are_units(own) and (named or own[-1][0] in "([")
        if not above or not (units or len(own) > len(set(own))):
            break
        if units or len(set(above)) >= len(set(names(top))):
            top = row - 1
    axes = max((at + 1 for at, cell in enumerate(lowest[:4]) if at and means(AXIS, cell)), default=0)
    axes = 0 if any(headings(top)[1:axes]) else axes  # columns that only the lowest row names
    return top, lowest[:axes] + headings(top)[axes:]


def _is_filler(cells: list[str]) -> bool:
    return len(set(filter(_WORD.search, cells))) <= 1 or 2 * cells.count("-") > len(cells)


def _is_header(first: list[str], second: list[str], shape: Shape) -> bool:
    """Whether a first row that is mostly numbers names the columns."""
    if shape.tally(first)[1] or len(first) == len(second) - 1 == shape.width - 1:
        return True
    if means(NAMES, first[0]) or means(AXIS, first[0]) or means(SERIES, first[0]):
        return first[0] != second[0]
    if len(set(first)) == len(first) > 2 and all(map(str.isdigit, first[1:])) and not is_number(first[0]):
        return not any(map(str.isdigit, second[1:])) or _is_axis(first, second)  # samples that go by numbers
    return _is_axis(first, second)


def _is_axis(first: list[str], second: list[str]) -> bool:
    axis, below = positions(first[1:]), positions(second[1:])
    if len(axis) < _FEWEST_POINTS or not is_monotone(axis):
        return False
    return not is_monotone(below) or abs(axis).mean() > 5 * abs(below).mean()


def _no_numbers(page: Page) -> InputError:
    return InputError(
        f"'{page.path}' holds no table of numbers: it starts with '{page.lines[0][:60]}'. Give the measurements as "
        "the data; a sample sheet goes in samples=, and a known network in prior=."
    )
