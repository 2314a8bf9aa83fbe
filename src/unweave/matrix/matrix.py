"""A table made fit for factoring, with everything that was changed said."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unweave.messages import InputError, Notes, counted, listing

#: Sources are fitted to a dense matrix, of which a few copies are alive at once.
MOST_VALUES = 400_000_000
MOST_ROWS = 5_000_000


@dataclass(frozen=True)
class Annotated:
    """Outputs × points, and what else the input says of each output and each point, in the same order."""

    values: pd.DataFrame
    outputs: pd.DataFrame
    points: pd.DataFrame

    @classmethod
    def of(
        cls, values: pd.DataFrame, outputs: pd.DataFrame | None = None, points: pd.DataFrame | None = None
    ) -> "Annotated":
        sides = zip((outputs, points), values.axes, strict=True)
        about = (pd.DataFrame(index=names) if side is None else side.set_axis(names) for side, names in sides)
        return cls(values, *about)

    @property
    def has_axis(self) -> bool:
        return self.values.columns.dtype.kind == "f"

    def turned(self) -> "Annotated":
        return Annotated(self.values.T, self.points, self.outputs)


def check_size(n_rows: int, n_columns: int) -> None:
    if n_rows > MOST_ROWS or n_rows * n_columns > MOST_VALUES:
        raise InputError(
            f"The matrix has {n_rows:,} × {n_columns:,} values, and the limit is {MOST_VALUES:,}, in at most "
            f"{MOST_ROWS:,} rows. Keep the most variable genes, or sum cells into groups."
        )


def cleaned(matrix: Annotated, notes: Notes) -> Annotated:
    """As floats, with distinct names, NaN for what is not finite, and no empty row or column."""
    table = matrix.values
    check_size(*table.shape)
    values = table.to_numpy(np.float64, na_value=np.nan)
    if not np.isfinite(values).all():
        if infinite := int(np.isinf(values).sum()):
            notes.say(f"Treated {counted(infinite, 'infinite value')} as missing.")
            values = np.where(np.isinf(values), np.nan, values)
        missing = np.isnan(values)
        rows, columns = ~missing.all(axis=1), ~missing.all(axis=0)
        for names, kept, noun in ((table.index, rows, "row"), (table.columns, columns, "column")):
            if not kept.all():
                notes.say(f"Left out {counted(int((~kept).sum()), noun)} with no value: {listing(names[~kept])}.")
        values, table = values[np.ix_(rows, columns)], table.loc[rows, columns]
        matrix = replace(matrix, outputs=matrix.outputs[rows], points=matrix.points[columns])
        if gaps := int(np.isnan(values).sum()):
            notes.say(f"Fitted around {counted(gaps, 'missing value')}.")
    if not values.size:
        raise InputError("The matrix holds no number.")
    outputs, points = (_distinct(names, notes).rename(names.name) for names in (table.index, table.columns))
    table = pd.DataFrame(np.ascontiguousarray(values), outputs, points, copy=False)
    return Annotated.of(table, matrix.outputs, matrix.points)


def _distinct(names: pd.Index, notes: Notes) -> pd.Index:
    if not pd.api.types.is_numeric_dtype(names.dtype) and names.inferred_type != "string":
        names = pd.Index([" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in names])
    if names.is_unique:
        return names
    notes.say(f"Kept repeated names apart by adding (2), (3) and so on: {listing(names[names.duplicated()].unique())}.")
    while not names.is_unique:
        copies = names.to_series().groupby(level=0, dropna=False).cumcount()
        names = pd.Index([f"{name} ({n + 1})" if n else str(name) for name, n in zip(names, copies, strict=True)])
    return names
