"""The parts that a page is made of, besides charts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from unweave.report.chart import Chart, part

MOST_ROWS = 20_000
_GALLERY_VALUES, _VALUES_PER_ITEM = 200_000, 100  # an item's titles and axes take as much room as that many values
_COLUMN_WORDS = {"qvalue": "q-value", "pvalue": "p-value", "se": "standard error", "sd": "standard deviation"}


@dataclass(frozen=True)
class Table:
    """A table that can be filtered, sorted and saved. Only the scripts read its `hidden` columns."""

    title: str
    caption: str
    rows: pd.DataFrame
    hidden: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Gallery:
    """The blocks of one `noun` at a time, picked by name, above the rows of `table` that begin with that name."""

    noun: str
    caption: str
    names: list[str]
    items: list[list["Block"]]
    table: Table | None = None


@dataclass(frozen=True, kw_only=True)
class Explorer:
    """A graph tied to tables of its edges. `nodes`, `width` and `height` are those of an overview `Graph`."""

    #: Best first: `source, target, weight, probability`, whether `called`, and whatever evidence there is.
    edges: Table
    #: Each `row` of `edges` that the overview draws, and its `bend`.
    drawn: pd.DataFrame
    nodes: pd.DataFrame
    width: float
    height: float
    n_called: int
    hubs: list[str]
    #: The nodes that stand for programs, not genes.
    programs: list[str]
    #: How to read the graph.
    guide: str
    #: Effects that are no edges: `source, target`, and where there is one the `path` or `program` between them.
    effects: list[Table] = field(default_factory=list)
    #: By `source`: `n_samples`, `own_effect` and `own_se` of its perturbation.
    perturbations: pd.DataFrame | None = None
    unit: str = ""


Block = Chart | Table | Gallery | Explorer


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]


def section(title: str, *blocks: Block | None) -> Section:
    return Section(title, [block for block in blocks if block is not None])


def column_title(name: str) -> str:
    """A name with a space is in words already."""
    words = name.removeprefix("n_").split("_")
    return name if " " in name else " ".join(_COLUMN_WORDS.get(word, word) for word in words)


def table(
    title: str, caption: str, rows: pd.DataFrame | None, file: str, *, total: int = 0, most: int = MOST_ROWS
) -> Table | None:
    """The first rows, without empty columns. `total` counts rows already cut off too, and `file` holds them all."""
    if rows is None or rows.empty:
        return None
    shown = rows.iloc[:most]
    shown = shown if shown.index.name is None else shown.reset_index(drop=shown.index.name in shown)
    filled = [name for name, column in shown.items() if (column.notna() & ~column.isin([""])).any()]
    left_out = part(len(shown), max(total, len(rows)), "row", f"from the top; {file} has them all")
    return Table(title, caption + left_out, shown[filled])


def gallery(
    noun: str,
    names: pd.Index,
    places: np.ndarray,
    blocks_of: Callable[[int], Sequence[Block | None]],
    which: str,
    *,
    in_order: bool = False,
) -> Gallery | None:
    """The first of `places` that the page has room for, which are `which`. With `in_order`, listed as in `names`."""
    items: list[list[Block]] = []
    n_values = 0
    while len(items) < len(places) and n_values < _GALLERY_VALUES:
        items.append([block for block in blocks_of(int(places[len(items)])) if block is not None])
        n_values += _VALUES_PER_ITEM + sum(map(_size, items[-1]))
    caption = part(len(items), len(names), noun, f"{which}; unweave.plot draws any of them")
    order = np.argsort(places[: len(items)]) if in_order else np.arange(len(items))
    shown = list(map(str, names[places[order]]))
    return Gallery(noun, caption, shown, [items[place] for place in order]) if items else None


def _size(block: Block) -> int:
    match block:
        case Chart():
            return block.size()
        case Table():
            return len(block.rows)
        case Explorer():
            return sum(map(_size, [block.edges, *block.effects]))
        case Gallery():
            return sum(_size(inner) for item in block.items for inner in item)
