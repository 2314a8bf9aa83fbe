"""Kinds of figure that several results use: ranked bars, stacked bars, and a long table as a heat map."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd

from unweave.report.chart import Axis, Bars, Chart, Dots, Mark, cells, columns_of, named_axis, nonempty, part
from unweave.report.colours import DOWN, GREY, INK, UP
from unweave.report.order import alike_together

MOST_BARS, MOST_ROWS, MOST_COLUMNS = 25, 50, 60


def ranked(
    title: str,
    caption: str,
    nouns: tuple[str, str],
    names: Iterable[object],
    values: np.ndarray,
    *,
    interval: np.ndarray | None = None,
    clear: np.ndarray | None = None,
    total: int = 0,
    opens: bool = False,
) -> Chart | None:
    """The first of `values`, which come best first, as bars. Those that are not `clear` are grey.

    `nouns` says what the names and the values are, and `total` counts values that were cut off before too. A click
    on a bar `opens` its name.
    """
    if not np.isfinite(values[:MOST_BARS]).any():
        return None
    total, values = max(total, len(values)), values[:MOST_BARS]
    sure = np.ones(len(values), bool) if clear is None else clear[:MOST_BARS]
    kinds = (sure & (values >= 0), "", UP), (sure & (values < 0), "", DOWN), (~sure, "not significant", GREY)
    bars = [
        Bars(places, values[places], name, colour, interval=columns_of(interval, places))
        for chosen, name, colour in kinds
        for places in [np.flatnonzero(chosen)]
    ]
    return Chart(
        title=title,
        caption=caption + part(len(values), total, nouns[0], "from the top"),
        x=named_axis(nouns[0], islice(names, MOST_BARS), total),
        y=Axis(nouns[1]),
        marks=nonempty(*bars),
        opens=nouns[0] * opens,
    )


def stacked(*layers: tuple[str, np.ndarray, str, bool]) -> list[Mark]:
    """Bars on top of each other, from each layer's name, heights, colour, and whether it is hatched."""
    tops = np.cumsum([heights for _, heights, _, _ in layers], axis=0)
    return [
        Bars(np.arange(len(heights)), heights, name, colour, hatched, base=top - heights)
        for (name, heights, colour, hatched), top in zip(layers, tops, strict=True)
    ]


def long_map(
    title: str, caption: str, table: pd.DataFrame | None, names: tuple[str, str, str], clear: pd.Series | None = None
) -> Chart | None:
    """A table, best first, whose columns `names` give each value's row, column and size. Dots mark the `clear` ones."""
    if table is None or table.empty:
        return None
    down, across, value = names
    (rows, row_names), (columns, column_names) = pd.factorize(table[down]), pd.factorize(table[across])
    kept = pd.Index(columns[rows < MOST_ROWS]).unique()[:MOST_COLUMNS]
    columns = kept.get_indexer(pd.Index(columns))
    shown = np.flatnonzero((rows < MOST_ROWS) & (columns >= 0))[::-1]  # so that the best is written last
    grid = np.full((min(len(row_names), MOST_ROWS), len(kept)), np.nan)
    grid[rows[shown], columns[shown]] = table[value].to_numpy(float)[shown]
    row_order, column_order = alike_together(grid), alike_together(grid.T)
    marked = shown[:0] if clear is None else shown[clear.to_numpy(bool)[shown]]
    dots = Dots(column_order.argsort()[columns[marked]], row_order.argsort()[rows[marked]], colour=INK, shape="speck")
    return Chart(
        title=title,
        caption=caption
        + part(len(grid), len(row_names), down, "the clearest")
        + part(len(kept), len(column_names), across, "the clearest"),
        x=named_axis(across, column_names[kept[column_order]], len(column_names)),
        y=named_axis(down, row_names[row_order], len(row_names), reverse=True),
        marks=[cells(grid[np.ix_(row_order, column_order)], value), dots],
        span="wide" if len(kept) > 25 else "half",
    )
