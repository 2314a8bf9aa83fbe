"""Opening a matrix, for all that starts from one."""

from typing import Any

import numpy as np
import pandas as pd

from unweave.io.matrices import read_whole
from unweave.matrix.align import faces
from unweave.matrix.kind import logarithm, needs_logarithm
from unweave.matrix.matrix import Annotated, cleaned
from unweave.messages import Notes
from unweave.screen.assay import Assay
from unweave.screen.genes import name_genes


def open_matrix(data: Any, notes: Notes, **options: Any) -> pd.DataFrame:
    """`open_whole`, for the values alone."""
    return open_whole(data, notes, **options).values


def open_whole(
    data: Any, notes: Notes, *, layer: str | None = None, transpose: bool | None = None, genes: Any = None
) -> Annotated:
    """A clean matrix, outputs × points, and what else the input says of both.

    Given `genes`, its outputs go by such names; and unless `transpose` is set, it is turned if its columns have them.
    """
    matrix = read_whole(data, notes, layer=layer, transpose=transpose)
    if genes is None:
        return cleaned(matrix, notes)
    wanted = pd.Index(genes).unique()
    if transpose is None and not faces(matrix.values, wanted):
        notes.say("Turned the matrix, because its columns and not its rows have the names of the genes.")
        matrix = matrix.turned()
    of_spectra = matrix.values.columns.dtype.kind == "f" and matrix.values.index.has_duplicates  # never to be summed
    if not (isinstance(matrix.values.index, pd.RangeIndex) or of_spectra):
        named = name_genes(Assay(matrix.values.to_numpy().T, matrix.points, matrix.outputs), wanted, notes)
        values = pd.DataFrame(named.values.T, named.genes.index, matrix.values.columns, copy=False)
        matrix = Annotated(values, named.genes, matrix.points)
    return cleaned(matrix, notes)


def on_log_scale(
    table: pd.DataFrame, notes: Notes, *, log: bool | None = None
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Expression on a log scale; and, if its logarithm had to be taken, the levels that samples were scaled to."""
    if log is None and (log := needs_logarithm(table)):
        notes.say(
            "The values look like counts or intensities, so each sample was scaled to one depth and "
            "log2(1 + x) was taken. Set log=False to fit them as they are."
        )
    return logarithm(table) if log else (table, None)
