"""The spectra of one table, in its rows or its columns, with what the table says of each."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from unweave.io.axes import is_measured
from unweave.io.files import sample_name
from unweave.io.quantities import TRANSMITTANCE, TRANSMITTED, are_spectra, is_quantity
from unweave.io.table.labels import Table, constant_within
from unweave.io.table.numerals import as_numbers
from unweave.io.table.words import AXIS, NAMES, PLACES, SAMPLES, SERIES, as_names, is_monotone, means, positions
from unweave.matrix.matrix import Annotated
from unweave.messages import Notes, counted, listing

_OUTER = 8


def from_rows(table: Table, values: pd.DataFrame, about: pd.DataFrame, axis: np.ndarray, notes: Notes) -> Annotated:
    """Columns that are not on the axis describe the spectra."""
    if (off := np.isnan(axis)).any():
        about, values = pd.concat([about, values.loc[:, off]], axis=1), values.loc[:, ~off]
    corner, numbered = table.corner, np.isfinite(positions(values.index)).all()
    if numbered and not corner and about.columns[:1].tolist() == [""]:  # LabSpec's maps
        corner, about = "x", about.rename(columns={"": "y"})
    if means(SERIES, corner) or (numbered and not means(NAMES, corner)):
        about = pd.concat([values.index.to_frame(name=corner), about], axis=1)
    if off.any():
        notes.say(f"Took the columns {listing(about.columns)} as describing the spectra, and not as points of them.")
    about = _with_places(about)
    if {"x", "y"} <= set(about) and (means(SERIES, corner) or not table.has_row_names):
        values = values.set_axis(as_names(about["x"]) + " " + as_names(about["y"]))
    elif "Well Col" in about:  # BMG's, beside the well's row
        values = values.set_axis(values.index.astype(str) + as_names(about["Well Col"]))
    if table.has_row_names and len(values) > 1:  # what is no spectrum stands first or last
        outer, kept = np.unique(np.r_[:_OUTER, -_OUTER:0] % len(values)), np.ones(len(values), bool)
        kept[outer] = _chosen(values.iloc[outer].T, [""] * len(outer), "rows", notes)
        values, about = (values, about) if kept.all() else (values[kept], about[kept])
    unit = re.search(r"(?i)nm|cm.?1|ppm|m.?z", str(values.columns[0]))
    title = corner if means(AXIS, corner) and not numbered else unit and unit[0]
    return Annotated.of(values.set_axis(pd.Index(axis[~off], name=title), axis=1), about)


def from_columns(table: Table, values: pd.DataFrame, about: pd.DataFrame, alone: bool, notes: Notes) -> list[Annotated]:
    """Each column as a spectrum on the nearest axis to its left, since some programs repeat the axis for each."""
    axis, name = positions(values.index), sample_name(table.path) if table.path else "spectrum"
    if len(off := values.index[np.isnan(axis) & ((values.index != "") | values.iloc[:, 0].notna())]):
        notes.say(f"Took no values from the rows {listing(off)}, which are not on the axis.")
    title = _title(table)
    # Time that starts again is another experiment on the same columns.
    if not means(PLACES["time"], table.corner) and (scans := _scans(axis, values, about)) is not None:
        on = ~np.isnan(axis)
        return _stacked(values[on], about[on], pd.Index(axis[on], name=title), scans, name, notes)
    described = table.about(values.columns)
    names, axes, places = map(list, zip(*_on_axes(values, table.corner, pd.Index(axis, name=title)), strict=True))
    units_of = list(described["unit"].fillna("").iloc[places]) if "unit" in described else [""] * len(places)
    kept = np.flatnonzero(_chosen(values.iloc[:, places].set_axis(names, axis=1), units_of, "columns", notes))
    names = [names[at] for at in kept]
    if len(kept) == 1 and table.path and (alone or not table.has_header or is_quantity(names[0])):
        names = [name]
    described = _with_places(described.iloc[np.array(places)[kept]].drop(columns="unit", errors="ignore"))
    rows, axes = values.to_numpy().T[np.array(places)[kept]], [axes[at] for at in kept]
    same = all(points.equals(axes[0]) for points in axes)
    parts = [slice(None)] if same else [slice(at, at + 1) for at in range(len(kept))]
    return [
        Annotated.of(pd.DataFrame(rows[at], names[at], axes[at][0]).loc[:, axes[at][0].notna()], described[at])
        for at in parts
    ]


def _title(table: Table) -> str | None:
    """The axis' heading, with the unit that may stand under it."""
    unit = str(next(iter(table.about_columns.get("unit", [])), "")).strip("[]()")
    if means(AXIS, table.corner) or means(SERIES, table.corner):
        return f"{table.corner} ({unit})" if unit else table.corner
    return str(table.about_columns["unit"].iloc[0]) if means(AXIS, unit) else None


def _chosen(values: pd.DataFrame, units: list[str], side: str, notes: Notes) -> np.ndarray:
    kept = are_spectra(values, units)
    if not kept.all():
        notes.say(f"Took no spectrum from the {side} {listing(values.columns[~kept].unique())}.")
    if any(TRANSMITTANCE.search(f"{values.columns[at]} {units[at]}") for at in np.flatnonzero(kept).tolist()):
        notes.warn(TRANSMITTED)
    return kept


def _on_axes(values: pd.DataFrame, heading: object, axis: pd.Index) -> Iterator[tuple[object, pd.Index, int]]:
    """The name, the axis and the place of each column that is no axis itself; at least one is not."""
    first, some = axis.to_numpy(), False
    for at, (name, numbers) in enumerate(zip(values.columns, values.to_numpy().T, strict=True)):
        if (some or at < values.shape[1] - 1) and _is_axis(name, numbers, first):
            axis, heading = pd.Index(numbers, name=name if means(AXIS, name) else axis.name), name
        else:
            some = True
            yield heading if name == "" else name, axis, at


def _is_axis(name: object, numbers: np.ndarray, first: np.ndarray) -> bool:
    given = numbers[np.isfinite(numbers)]
    if len(given) < 3 or not is_monotone(given):
        return False
    shared = min(given.max(), np.nanmax(first)) - max(given.min(), np.nanmin(first))
    alike = shared > 0.5 * np.ptp(given) and np.ptp(np.diff(given[:5])) < 0.2 * abs(given[1] - given[0])
    return means(AXIS, name) or np.array_equal(numbers, first, equal_nan=True) or bool(alike and is_measured(given))


def _scans(axis: np.ndarray, values: pd.DataFrame, about: pd.DataFrame) -> np.ndarray | None:
    """Where the axis is run through several times, the scan that each of its rows belongs to."""
    on, axis = ~np.isnan(axis), axis[~np.isnan(axis)]
    steps = np.diff(axis)
    if is_monotone(axis):
        restarts = steps * np.sign(np.median(steps)) < -np.ptp(axis) / 2
        return np.r_[0, np.cumsum(restarts)] if restarts.any() else None
    if len(axis) < 1.5 * len(pd.unique(axis)):
        return None
    named = [means(SERIES, heading) or means(SAMPLES, heading) for heading in values.columns[:-1]]
    keys = [column.to_numpy()[on] for side in (about, values.loc[:, [*named, False]]) for _, column in side.items()]
    rows = pd.Series(axis)
    turns = rows.groupby([axis, *keys], dropna=False).cumcount().to_numpy()
    return rows.groupby([turns, *keys], sort=False, dropna=False).ngroup().to_numpy()


def _stacked(
    values: pd.DataFrame, about: pd.DataFrame, axis: pd.Index, scans: np.ndarray, name: str, notes: Notes
) -> list[Annotated]:
    """Columns that stay the same within each scan describe it, and name it if they tell the scans apart."""
    about = pd.concat([about, values], axis=1)
    described = constant_within(about, scans)
    varying = ~values.columns.isin(described.columns)
    described = described.set_axis(["x", "y"], axis=1) if list(described) == [0, 1] else described
    values = values.loc[:, varying] if varying.any() else values.iloc[:, -1:]
    values = values.loc[:, _chosen(values, [""] * values.shape[1], "columns", notes)]
    keys = [as_names(column) for _, column in described.items() if column.nunique() > 1]
    keys = [key for key in keys if key.is_unique][:1] or keys
    names = pd.Index(list(map(" ".join, zip(*keys, strict=True))))
    if not (keys and names.is_unique):
        names = pd.Index([f"{name} {n + 1}" for n in range(len(described))])
    notes.say(f"Took the rows as {counted(len(names), 'scan')} on a repeating axis: {listing(names, 3)}.")
    described, places, points, parts = _with_places(described), axis.factorize()[0], axis.unique(), []
    for heading, column in values.items():
        own = names if values.shape[1] == 1 else f"{heading} " + names
        if len(points) * len(names) <= 1.5 * len(axis):
            rows = np.full((len(names), len(points)), np.nan)
            rows[scans, places] = column
            spectra = pd.DataFrame(rows, own, points)
            ordered = is_monotone(points.to_numpy())
            parts.append(Annotated.of(spectra if ordered else spectra.sort_index(axis=1), described))
            continue
        for at, (_, scan) in enumerate(column.set_axis(axis).groupby(scans)):
            parts.append(Annotated.of(scan.to_frame(own[at]).T, described[at : at + 1]))
    return parts


def _with_places(about: pd.DataFrame) -> pd.DataFrame:
    """With numbers as numbers, and with `time`, `x`, `y` and `run` under these names too. A clock gives seconds."""
    columns: dict[object, object] = {}
    for heading, column in about.items():
        numbers = as_numbers(column) if column.dtype.kind == "O" else column.to_numpy()
        if numbers is None and column.astype(str).str.fullmatch(r"\d+:\d\d:\d\d(\.\d+)?").all():
            numbers = pd.to_timedelta(column).dt.total_seconds().to_numpy()
        place = next((place for place, words in PLACES.items() if means(words, heading)), None)
        columns.setdefault(heading, column.to_numpy() if numbers is None else numbers)
        if place and (numbers is not None or place == "run"):
            columns.setdefault(place, columns[heading])
    return pd.DataFrame(columns, about.index)
