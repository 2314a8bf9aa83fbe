"""Which columns of a table name its rows, which describe them, and which hold its values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unweave.io.table.block import read_block
from unweave.io.table.formats import layout_of
from unweave.io.table.numerals import MISSING, Marks, is_number
from unweave.io.table.page import Page, read_page
from unweave.io.table.words import (
    AXIS,
    GENES,
    NAMES,
    QUANTITY,
    SAMPLES,
    SERIES,
    as_names,
    is_monotone,
    means,
    plain,
    positions,
    which_mean,
)
from unweave.matrix.matrix import MOST_ROWS
from unweave.messages import InputError, Notes, listing

_UUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")
_WIDEST_LONG = 20  # columns
_FEWEST_SORTED = 8  # fewer values than this may be in order by chance
_MANY_POINTS = 20
_FEWEST_DISTINCT = 100  # more counts than this always repeat, and identifiers never do


@dataclass(frozen=True)
class Table:
    """Cells under their row and column names. An axis that has no names has a RangeIndex."""

    cells: pd.DataFrame
    #: The heading above the row names.
    corner: str = ""
    #: None for a table that was given in memory.
    path: Path | None = None
    #: Each row's line in the file.
    lines: pd.Index | None = None
    #: What other rows say of the columns, by heading: units, or each sample's title or batch.
    about_columns: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: The headings of columns that the file declares to be annotations.
    aside: tuple[str, ...] = ()

    def about(self, headings: pd.Index) -> pd.DataFrame:
        """The rows of `about_columns` for these headings."""
        about = self.about_columns[self.about_columns.index.isin(headings)]
        return about if about.index.equals(headings) else about[~about.index.duplicated()].reindex(headings)

    @property
    def name(self) -> str:
        return f"'{self.path.name}'" if self.path else "the table"

    @property
    def has_row_names(self) -> bool:
        return not isinstance(self.cells.index, pd.RangeIndex)

    @property
    def has_header(self) -> bool:
        return not isinstance(self.cells.columns, pd.RangeIndex)

    def split(self, aside_too: Iterable[object] = ()) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The values, and the annotations: columns that are mostly text, and those headed as `aside_too`."""
        cells = self.cells.copy(deep=False)
        aside = cells.columns.isin([*self.aside, *aside_too])
        for at, kind in enumerate(cells.dtypes.tolist()):
            if kind.kind not in "iuf" and not aside[at]:
                if (numbers := self._numbers(cells.iloc[:, at])) is None:
                    aside[at] = True
                else:
                    cells.isetitem(at, numbers)
        if aside.all() or not len(cells):
            raise InputError(f"Found no column of values in {self.name}: it holds {listing(cells[:1].values.flat, 4)}.")
        values = cells.loc[:, ~aside] if aside.any() else cells
        columns = values.columns if self.has_header else pd.RangeIndex(values.shape[1])
        return pd.DataFrame(values.to_numpy(np.float64), cells.index, columns, copy=False), cells.loc[:, aside]

    def _numbers(self, column: pd.Series) -> np.ndarray | None:
        """None for a column of text. A few words among numbers are a mistake."""
        column = column.astype(object)
        given = (column.notna() & ~column.isin(MISSING)).to_numpy()
        numbers, is_text = Marks().read_column(column)
        stray = np.flatnonzero(given & is_text)
        if 2 * stray.size > given.sum():
            return None
        if stray.size:
            row = f"line {self.lines[stray[0]]:,}" if self.lines is not None else f"row '{column.index[stray[0]]}'"
            heading = f"'{column.name}'" if self.has_header else int(str(column.name)) + 1 + self.has_row_names
            raise InputError(
                f"In {self.name}, {row}, column {heading} holds '{column.iloc[stray[0]]}', which is not a number. "
                "Correct it, or leave the cell empty."
            )
        return numbers


def read_table(source: Any, notes: Notes) -> Table:
    """The table in a file, a DataFrame or an array."""
    if isinstance(source, Path | Page):
        page = source if isinstance(source, Page) else read_page(source, notes)
        layout = layout_of(page)
        headings = layout.header or []
        is_long = len(headings) > 2 and any(means(AXIS, h) or means(QUANTITY, h) for h in headings[:_WIDEST_LONG])
        if len(layout.rows) > MOST_ROWS and not is_long:
            raise InputError(f"{page.name} has {len(layout.rows):,} rows, and the limit for a matrix is {MOST_ROWS:,}.")
        block, about = read_block(page, layout, notes)
        lines, block.index = block.index, pd.RangeIndex(len(block))
        table = Table(block, "", page.path, lines, about, tuple(layout.aside))
    elif isinstance(source, pd.DataFrame | pd.Series | np.ndarray) and source.ndim <= 2:
        frame = pd.DataFrame(source)
        if frame.columns.nlevels > 1:
            raise InputError("The table's columns have several levels of names. Keep one, with droplevel(axis=1).")
        if frame.index.nlevels > 1:
            frame = frame.reset_index(allow_duplicates=True)
        if frame.size and frame.index.dtype.kind == "i" and not frame.index.name and frame.dtypes.iloc[0].kind == "O":
            frame = frame.reset_index(drop=True)  # the numbers of the rows that a filter left
        table = Table(frame, str(frame.index.name or ""))
    else:
        raise InputError(f"Cannot read a table from a {type(source).__name__}. Give a path, a DataFrame or an AnnData.")
    return _widened(table if table.has_row_names else _with_row_names(table), notes)


def _with_row_names(table: Table) -> Table:
    """The names are in the first column, unless that holds values, or only numbers the rows before their names."""
    cells = table.cells
    if cells.shape[1] < 2 or not len(cells):
        return table
    if at := _later_axis(table):
        first, leads = None, means(NAMES, cells.columns[0]) and _count_rows(as_names(cells.iloc[:, 0]))
    else:
        first = as_names(cells.iloc[:, 0])
        leads = _names_rows(first, table)
        at = _later_names(table) if not leads or _count_rows(first) else 0
        if (not at and not leads) or (at and leads and cells.shape[1] == 2):
            return table
    used = sorted({at, 0} if leads else {at})
    rest = cells.copy(deep=False)
    rest.index = as_names(cells.iloc[:, at]) if at or first is None else first
    rest.columns = pd.RangeIndex(cells.shape[1])
    for place in used:
        del rest[place]  # a slice would copy the values
    rest.columns = cells.columns.delete(used) if table.has_header else pd.RangeIndex(rest.shape[1])
    corner = str(cells.columns[at]).removeprefix("Unnamed: 0") if table.has_header else ""
    return replace(table, cells=rest, corner=corner)


def _count_rows(names: pd.Index) -> bool:
    return names[0] in ("0", "1") and names[-1] == str(int(names[0]) + len(names) - 1)


def _later_axis(table: Table) -> int:
    """The column that holds the axis, if that is not the first: by its heading, or as an evenly stepped last one."""
    cells, headings = table.cells, table.cells.columns
    numeric = [at for at, kind in enumerate(cells.dtypes.tolist()) if kind.kind in "iuf"]
    if table.has_header and np.isfinite(positions(headings[:: len(headings) // 20 + 1])).mean() > 0.5:
        return 0
    headed = [at for at in _headed(AXIS, cells) if (not at or at in numeric) and _runs_along(cells.iloc[:, at])]
    if headed:  # of excitation and emission, the one that moves from row to row
        return next((at for at in headed if cells.iat[0, at] != cells.iat[1, at]), headed[0])
    if not table.has_header and cells.shape[1] in (3, 4) and len(numeric) == cells.shape[1] - 1:  # x, y, axis, value
        held, moving = cells.iloc[:_FEWEST_SORTED, :-2].nunique().max() == 1, cells.iloc[:, -2]
        if held and _is_even(moving[:_FEWEST_SORTED]) and 2 * moving.nunique() <= len(cells):
            return cells.shape[1] - 2
    if not table.path or cells.shape[1] - 1 not in numeric or means(SERIES, headings[-1]) or len(cells) < _MANY_POINTS:
        return 0
    first, last = positions(pd.Index(cells.iloc[:200, 0])), cells.iloc[:200, -1]
    return cells.shape[1] - 1 if _is_even(last) and np.isfinite(first).all() and not is_monotone(first) else 0


def _is_even(column: pd.Series) -> bool:
    steps = np.diff(column.to_numpy(float)) if np.isfinite(column).all() else np.zeros(1)
    return bool(len(column) > 1 and column.max() > 20 and np.ptp(steps) < 0.2 * abs(steps.mean()))


def _runs_along(column: pd.Series) -> bool:
    """Whether its positions, in the order in which they first come, are many and rise or fall."""
    found = positions(column.unique()[:_MANY_POINTS])
    return len(found) >= min(_FEWEST_SORTED, len(column)) and is_monotone(found[np.isfinite(found)])


def _names_rows(first: pd.Index, table: Table) -> bool:
    """Whether the first column does. Numbers in it may be identifiers, an axis, or values like those beside them."""
    if not _are_numbers(first):
        is_uuid = _UUID.fullmatch(first[0]) and means(SAMPLES, table.cells.columns[1])
        is_stamp = is_uuid or plain(table.cells.columns[0]) == "date"
        return not (is_stamp and _later_names(table))
    if table.has_header:
        own, second, last = (str(table.cells.columns[at]) for at in (0, 1, -1))
        if means(NAMES, own) or means(AXIS, own):
            return True
        if is_number(last):  # an axis in the header, after a word, or after a 0 that only fills the corner
            axis = positions(table.cells.columns[:3])
            jump, step = abs(axis[1] - axis[0]), abs(axis[-1] - axis[1])
            odd = not np.isclose(jump, step, rtol=0.1) and is_monotone(positions(first))
            return not is_number(own) or bool(axis[0] == 0 and (odd or jump > 10 * step > 0))
        if re.sub(r"\d+", "", own) == re.sub(r"\d+", "", second):  # G1, G2
            return False
    if table.path is None:
        return False
    values = positions(first[first != ""])
    identifiers = len(first) > _FEWEST_DISTINCT and first.is_unique and first.str.isdigit().all()
    return bool(identifiers) or (len(values) >= _FEWEST_SORTED and is_monotone(values))


def _later_names(table: Table) -> int:
    """The first other column that holds distinct names or an axis, or 0."""
    headings = table.cells.columns
    for at in (at for at, kind in enumerate(table.cells.dtypes) if at and kind.kind == "O"):
        names = as_names(table.cells.iloc[:, at])
        if names.nunique() < min(len(names), 2) or not names.str.len().any():
            continue
        if not _are_numbers(names) and (means(GENES, headings[at]) or names.nunique() > 0.9 * len(names)):
            return at
    return 0


def _are_numbers(cells: pd.Index) -> bool:
    """Most of them, that is, and none with the leading zero of a code such as '007'."""
    given = [cell for cell in cells[:: len(cells) // 200 + 1] if cell not in MISSING]
    return sum(map(is_number, given)) >= 0.9 * len(given) > 0 and not any(re.match(r"0\d+$", cell) for cell in given)


def _widened(table: Table, notes: Notes) -> Table:
    """A long table, with a row for each pair of names and its value, as a matrix."""
    if not 2 <= table.cells.shape[1] <= _WIDEST_LONG or means(AXIS, table.corner):
        return table
    cells = table.cells.rename_axis(table.corner).reset_index(drop=not table.has_row_names, allow_duplicates=True)
    genes, samples, quantities = (_headed(words, cells) for words in (GENES, SAMPLES, QUANTITY))
    numeric = [at for at, kind in enumerate(cells.dtypes) if kind.kind in "iuf"]
    named = genes and samples and (quantities or len(numeric) == 1)
    if not named and not (cells.shape[1] == 3 and table.has_row_names):
        return table
    order = (1, 0, 2) if 1 in genes else (0, 1, 2)
    *places, last = (genes[0], samples[0], (quantities or numeric)[0]) if named else order
    (rows, row_names), (columns, column_names) = (as_names(cells.iloc[:, at]).factorize() for at in places)
    shape = len(row_names), len(column_names)
    if min(shape) < 2 or shape[0] * shape[1] > (3 if named else 1.25) * len(cells):
        return table
    if len(pd.unique(rows * shape[1] + columns)) < len(cells):
        if named:
            raise InputError(f"Some genes have several rows for one sample in {table.name}. Keep one for each.")
        return table
    wide = np.full(shape, np.nan)
    wide[rows, columns] = replace(table, cells=cells.iloc[:, [last]]).split()[0].to_numpy()[:, 0]
    notes.say(f"Took {table.name} as a long table, with one value in each row: its '{cells.columns[last]}'.")
    others = cells.iloc[:, np.delete(np.arange(cells.shape[1]), [*places, last])]
    of_samples, of_genes = (constant_within(others, codes) for codes in (columns, rows))
    of_genes = of_genes.select_dtypes(exclude=["number", "bool"])
    matrix = pd.concat([pd.DataFrame(wide, columns=column_names), of_genes], axis=1)
    corner = str(cells.columns[places[0]]) if table.has_header else ""
    return Table(matrix.set_axis(row_names), corner, table.path, None, of_samples.set_axis(column_names))


def _headed(words: re.Pattern[str], cells: pd.DataFrame) -> list[int]:
    return np.flatnonzero(which_mean(words, cells.columns)).tolist()


def constant_within(columns: pd.DataFrame, codes: np.ndarray) -> pd.DataFrame:
    """A row for each of the codes 0, 1, ..., with the columns that never vary within one."""
    firsts = np.unique(codes, return_index=True)[1]
    coded = (column.factorize()[0] for _, column in columns.items())
    constant = np.array([(cells == cells[firsts][codes]).all() for cells in coded], bool)
    return columns.iloc[firsts, constant].reset_index(drop=True)
