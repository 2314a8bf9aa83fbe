"""Reading spectra and networks, to look at them or change them before an analysis."""

from typing import Any

import pandas as pd

from unweave.io.matrices import read_matrix
from unweave.io.networks import read_edges
from unweave.messages import Notes


def read_spectra(path: Any, *, transpose: bool | None = None) -> pd.DataFrame:
    """Spectra × axis, from a table, an instrument's text export, a JCAMP-DX file, or a folder or list of them.

    The columns are the positions on the axis, in the file's order. Spectra on differing axes are interpolated to the
    commonest one. Set `transpose` to True if the spectra are a table's columns, or to False if they are its rows;
    left out, it is guessed. Transmittances stay as they are. `attrs["notes"]` lists what was guessed or left out.
    """
    with Notes() as notes:
        return _noted(read_matrix(path, notes, transpose=transpose, convert=False), notes)


def read_network(path: Any) -> pd.DataFrame:
    """Edges as `source, target, weight`, from an edge list, a matrix, gene sets or a graph, or a list of them.

    `weight` is NaN where the sign is unknown. `confidence` (0 to 1), `score` and `pvalue` are there if the file has
    them. `attrs["notes"]` of the result lists what was guessed or left out.
    """
    with Notes() as notes:
        return _noted(read_edges(path, notes), notes)


def _noted(table: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    table.attrs["notes"] = notes.warnings + notes.facts
    return table
