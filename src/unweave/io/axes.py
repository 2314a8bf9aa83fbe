"""The axis of spectra: which side of a table it runs along."""

import re

import numpy as np
import pandas as pd

from unweave.io.table.labels import Table
from unweave.io.table.words import AXIS, GENES, NAMES, SERIES, is_monotone, means, positions
from unweave.messages import InputError, listing

_FEWEST_POINTS = 8
_FEWEST_COUNTED = 20  # columns numbered from near 0 may be time points, and a named one beside them their control
_SMOOTH = 0.8  # the correlation of neighbouring points
_MOST_ON_AXIS = 100_000  # probes are numbered in a row from millions
_LIGHT = 190, 1100  # nm, the range of a fluorimeter


def axis_of(names: pd.Index) -> np.ndarray | None:
    """Each name's position, NaN for a few that have none; or None if the names do not run along an axis."""
    if isinstance(names, pd.RangeIndex) or np.isnan(positions(names[len(names) // 2 :][:1])).all():
        return None
    axis = positions(names)
    if names.dtype.kind == "O":  # 'A260' beside 220, 221, ... is a reading of its own
        lettered = np.array([str(name)[:1].isalpha() for name in names])
        axis[lettered != lettered[len(names) // 2]] = np.nan
    given = axis[~np.isnan(axis)]
    if len(given) < _FEWEST_POINTS:
        return None
    strangers = not all(means(SERIES, name) or means(NAMES, name) for name in names[np.isnan(axis)][:100])
    counts = strangers and len(given) < _FEWEST_COUNTED and given.min() < 100
    codes = any(re.match(r"0\d", str(name)) for name in names[:10])
    return axis if is_monotone(given) and not (counts or codes) else None


def is_measured(axis: np.ndarray) -> bool:
    """Whether an axis is stepped as an instrument steps it, and is no mere count of rows or list of identifiers."""
    axis = axis[~np.isnan(axis)]
    steps = np.abs(np.diff(axis))
    counts = (axis.min() in (0, 1) or axis.min() > _MOST_ON_AXIS) and np.median(steps) == 1
    return bool(not counts and np.median(np.abs(np.diff(steps))) < 0.25 * np.median(steps) > 0.1 * steps.mean())


def is_smooth(values: np.ndarray) -> bool:
    """Whether neighbours along the rows are alike."""
    some = np.nan_to_num(values[:: len(values) // 200 + 1], posinf=0, neginf=0)
    some = some - some.mean(axis=1, keepdims=True)
    return values.shape[1] >= _FEWEST_POINTS and (np.diff(some) ** 2).sum() <= 2 * (1 - _SMOOTH) * (some**2).sum()


def runs_down(table: Table, values: pd.DataFrame) -> bool | None:
    """Whether the axis runs down the table, so that its columns are the spectra. None if neither side has an axis."""
    down, across, array = axis_of(values.index), axis_of(values.columns), values.to_numpy()
    if means(AXIS, table.corner) and across is None:
        return lies_down(table.corner, values.index)
    if not table.has_row_names and across is None and table.path and len(values) > values.shape[1]:
        return is_smooth(array.T) or None
    if down is None or not (table.path or means(AXIS, table.corner)):
        return None if across is None else False
    if values.shape[1] == 1:
        return not means(GENES, table.corner)
    if table.corner and means(NAMES, table.corner):
        return False
    of_series = means(SERIES, table.corner) and table.corner.lower() != "x"
    if of_series and (across is not None or (positions(values.columns) > _LIGHT[0]).all()):
        return False
    if across is None:
        return is_measured(down) or is_smooth(array.T) or None
    if re.search(r"(?i)nm|cm|m.?z|ppm", str(values.columns[len(across) // 2])):
        return False
    # Wavelengths, wavenumbers and masses start far from 0, times start near it, and samples are counted.
    signs = [
        (is_measured(axis), np.nanmin(axis) >= 20 and np.nanmax(axis) >= 100, headed, is_smooth(rows))
        for axis, headed, rows in ((down, means(AXIS, table.corner), array.T), (across, False, array))
    ]
    if signs[0] == signs[1] and signs[0][0] and not (is_light(down) and is_light(across)):
        raise InputError(
            f"Both the rows ({listing(values.index, 3)}) and the columns ({listing(values.columns, 3)}) of "
            f"{table.name} may be the axis. Set transpose=False if each row is a spectrum, or else transpose=True."
        )
    return signs[0] > signs[1]


def lies_down(corner: str, names: pd.Index) -> bool:
    """Whether these names of rows are positions on an axis."""
    if means(AXIS, corner):
        return bool(np.isfinite(positions(names[:: len(names) // 20 + 1])).mean() >= 0.5)
    return axis_of(names) is not None


def is_light(axis: np.ndarray) -> bool:
    return bool(_LIGHT[0] <= np.nanmin(axis) and np.nanmax(axis) <= _LIGHT[1] and np.ptp(axis) > len(axis) / 5)
