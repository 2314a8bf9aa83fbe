"""Several tables as one: genes side by side, spectra on one axis, and excitation-emission maps unfolded."""

from collections import Counter

import numpy as np
import pandas as pd

from unweave.io.axes import axis_of, is_light
from unweave.io.table.words import positions
from unweave.matrix.matrix import Annotated
from unweave.messages import InputError, Notes, counted, listing

_NEARLY_ALL = 0.9


def together(files: list[tuple[str, list[Annotated]]], notes: Notes) -> Annotated:
    """From each file's name and matrices."""
    parts = [part for _, parts in files for part in parts]
    if len(parts) == 1:
        return parts[0]
    if not all(part.has_axis for part in parts):
        return _joined(parts, notes)
    if len(parts) == len(files) and all(map(_is_map, parts)):
        notes.say(f"Took each of the {len(files):,} files as the excitation-emission map of one sample, unfolded.")
        return Annotated.of(pd.concat([_unfolded(only.values, name) for name, (only,) in files]))
    values = _on_one_axis([part.values for part in parts], notes)
    about = pd.concat([part.outputs for part in parts])
    sizes = [sum(len(part.values) for part in parts) for _, parts in files]
    if max(sizes) == 1 and not values.index.is_unique:
        values.index = pd.Index([name for name, _ in files])
    elif len(files) > 1 and max(sizes) > 1 and "run" not in about:
        about["run"] = np.repeat([name for name, _ in files], sizes)
    return Annotated.of(values, about)


def side_by_side(parts: list[Annotated], notes: Notes) -> Annotated:
    """Tables of genes × samples as one, with the genes that all of them have."""
    tables, genes, samples = [part.values for part in parts], parts[0].outputs, pd.concat([p.points for p in parts])
    if all(table.index.equals(genes.index) for table in tables):
        return Annotated(pd.concat(tables, axis=1), genes, samples)
    numbered = [table.set_index(table.groupby(level=0).cumcount(), append=True) for table in tables]  # names may repeat
    joined = pd.concat(numbered, axis=1, join="inner")
    if not len(joined):
        starts = listing(dict.fromkeys(table.index[0] for table in tables))
        raise InputError(
            f"The tables have no row in common: they start with {starts}. Give tables of the same genes, and "
            "any sample sheet as samples=."
        )
    if lost := len(set().union(*(table.index for table in tables)).difference(joined.index.get_level_values(0))):
        notes.say(f"Left out {counted(lost, 'gene')} that some of the tables lack.")
    return Annotated(joined.droplevel(1), genes.iloc[numbered[0].index.get_indexer(joined.index)], samples)


def _joined(parts: list[Annotated], notes: Notes) -> Annotated:
    tables = [part.values for part in parts]
    named = not isinstance(tables[0].index, pd.RangeIndex)
    same_outputs = named and all(table.index.isin(tables[0].index).mean() > 0.5 for table in tables)
    if not same_outputs and all(table.columns.equals(tables[0].columns) for table in tables):
        notes.say(f"Stacked the rows of {len(parts):,} tables with the same columns.")
        values = pd.concat(tables, ignore_index=not named)
        return Annotated.of(values, pd.concat([part.outputs for part in parts]), parts[0].points)
    notes.say(f"Joined the columns of {len(parts):,} tables by the names of their rows.")
    return side_by_side(parts, notes)


def _is_map(part: Annotated) -> bool:
    """Whether both sides are wavelengths of light, as in an excitation-emission map."""
    axes = axis_of(_scans(part.values)), part.values.columns.to_numpy()
    return "time" not in part.outputs and all(axis is not None and is_light(axis) for axis in axes)


def _scans(values: pd.DataFrame) -> pd.Index:
    """Cary Eclipse names a map's scans as in 'A_EX_220.00'."""
    return values.index.astype(str).str.replace(r".*_EX_", "", regex=True)


def _unfolded(values: pd.DataFrame, name: str) -> pd.DataFrame:
    """An excitation-emission map as one row. Light is emitted at longer wavelengths than it is absorbed."""
    values = values.set_axis(positions(_scans(values))).loc[lambda rows: rows.index.notna()]
    values = values.T if np.mean(values.index) > np.mean(values.columns) else values
    values = values.sort_index().sort_index(axis=1)
    points = [f"ex{excitation:g}_em{emission:g}" for excitation in values.index for emission in values.columns]
    return pd.DataFrame(values.to_numpy().reshape(1, -1), [name], points)


def _on_one_axis(parts: list[pd.DataFrame], notes: Notes) -> pd.DataFrame:
    """Stack spectra on the axis that most of them have, over the range that they share."""
    axes = [part.columns.to_numpy(np.float64) for part in parts]
    votes: Counter[bytes] = Counter()
    for part, axis in zip(parts, axes, strict=True):
        votes[axis.tobytes()] += len(part)
    common = np.frombuffer(votes.most_common(1)[0][0])
    if len(votes) > 1:
        common = _shared_range(common, parts, axes, notes)
    if moved := [n for part, axis in zip(parts, axes, strict=True) if _lacks(axis, common) for n in part.index]:
        notes.say(f"Interpolated {counted(len(moved), 'spectrum', 'spectra')} to the others' axis: {listing(moved)}.")
    rows = np.concatenate([_resampled(part.to_numpy(), axis, common) for part, axis in zip(parts, axes, strict=True)])
    title = next(filter(None, (part.columns.name for part in parts)), None)
    return pd.DataFrame(rows, [name for part in parts for name in part.index], pd.Index(common.copy(), name=title))


def _shared_range(common: np.ndarray, parts: list[pd.DataFrame], axes: list[np.ndarray], notes: Notes) -> np.ndarray:
    """One scan that was stopped early gets missing values, and does not cut all the others short."""
    covers = np.array([(common >= axis.min()) & (common <= axis.max()) for axis in axes])
    share = np.average(covers, axis=0, weights=[len(part) for part in parts])
    kept = covers.all(axis=0)
    if kept.sum() < _NEARLY_ALL * (share >= _NEARLY_ALL).sum():
        kept = share >= _NEARLY_ALL
        short = (name for at in np.flatnonzero(~covers[:, kept].all(axis=1)) for name in parts[at].index)
        notes.say(f"Left values missing where a spectrum covers less of the axis than the others: {listing(short)}.")
    if kept.sum() < 2:
        ranges = {f"{axis.min():g} to {axis.max():g}": part.index[0] for part, axis in zip(parts, axes, strict=True)}
        found = listing(f"{name}: {span}" for span, name in ranges.items())
        raise InputError(f"The spectra share no range of their axis ({found}). Export them all in the same unit.")
    notes.say(f"The spectra's axes differ. Kept the range from {common[kept].min():g} to {common[kept].max():g}.")
    return common[kept]


def _lacks(axis: np.ndarray, common: np.ndarray) -> bool:
    return not np.isin(common[(common >= axis.min()) & (common <= axis.max())], axis).all()


def _resampled(rows: np.ndarray, axis: np.ndarray, common: np.ndarray) -> np.ndarray:
    if np.array_equal(axis, common):
        return rows
    order = np.argsort(axis)
    return np.array([np.interp(common, axis[order], row[order], left=np.nan, right=np.nan) for row in rows])
