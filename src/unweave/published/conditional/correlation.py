"""The conditional correlation matrix: each perturbed gene against all others, over its own samples and the controls."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from unweave.core.fdr import qvalues_from_pvalues
from unweave.effects.direction import find_direction
from unweave.messages import InputError, Notes, counted, listing
from unweave.screen.assay import CONTROL
from unweave.screen.scale import Scale
from unweave.screen.screen import Screen

MOST_VALUES = 400_000_000

_LEAST_FREEDOM = 2
_CLEAR_SHIFT = 2  # standard errors


@dataclass(frozen=True, kw_only=True)
class Correlations:
    sources: pd.Index
    own_columns: np.ndarray  # for each source, its place among the genes, or -1
    rho: np.ndarray  # sources × genes; NaN for a gene with itself, and where either is constant
    shift: np.ndarray  # sources × genes: the change from the controls
    freedom: np.ndarray  # for each source, the degrees of freedom of its correlations


def correlate(screen: Screen, notes: Notes, *, direction: str | None = None) -> Correlations:
    """Pearson's correlations within batches. For a gene that is not measured, its label stands in for its level."""
    if (size := screen.values.shape[0] * screen.values.shape[1]) > MOST_VALUES:
        raise InputError(
            f"Conditional correlation holds the screen in memory, up to {MOST_VALUES:,} values; this one has {size:,}. "
            "Leave out method= to use the default method."
        )
    values, labels = screen.in_memory()
    members = {str(name): np.asarray(rows) for name, rows in pd.Series(labels).groupby(labels).indices.items()}
    batch = screen.batch[screen.group >= 0]
    if CONTROL not in members:
        raise InputError("Conditional correlation needs control samples, and there are none. Leave out method=.")
    _prepare(values, members[CONTROL], screen.scale, notes)
    targets = _single_targets(screen.targets, members, batch, notes)
    own_columns = screen.genes.get_indexer(pd.Index(targets["gene"]))

    controls, in_batch = values[members[CONTROL]], np.eye(batch.max() + 1)[batch]
    control_counts, control_sums = in_batch[members[CONTROL]].sum(axis=0), in_batch[members[CONTROL]].T @ controls
    control_squares, control_products = (controls**2).sum(axis=0), controls[:, own_columns].T @ controls
    rho, by_label, shift = (np.empty((len(targets), len(screen.genes))) for _ in range(3))
    for row, (name, own) in enumerate(zip(targets["perturbation"], own_columns, strict=True)):
        samples, places = values[members[name]], in_batch[members[name]]
        counts, sums = places.sum(axis=0), control_sums + places.T @ samples
        totals = np.maximum(control_counts + counts, 1)
        means = sums / totals[:, None]
        squares = control_squares + (samples**2).sum(axis=0)
        centred_squares = squares - (sums * means).sum(axis=0)
        lengths = np.sqrt(np.where(centred_squares > 1e-12 * squares, centred_squares, np.nan))
        label_squares = counts @ (1 - counts / totals)
        shift[row] = (samples.sum(axis=0) - counts @ means) / label_squares
        by_label[row] = shift[row] * np.sqrt(label_squares) / lengths
        rho[row] = (control_products[row] + samples[:, own] @ samples - sums[:, own] @ means) / lengths / lengths[own]

    sources, freedom = pd.Index(targets["target"]), targets["freedom"].to_numpy()
    measured = np.flatnonzero(own_columns >= 0)
    own_scores = np.nan_to_num(by_label[measured, own_columns[measured]]) * np.sqrt(freedom[measured] + _CLEAR_SHIFT**2)
    tests = {"own_effect": own_scores, "own_se": 1.0, "own_qvalue": qvalues_from_pvalues(2 * ndtr(-np.abs(own_scores)))}
    names = pd.Index(targets["perturbation"])
    own_tests = pd.DataFrame(tests, names[measured]).reindex(names)
    sign = 1 if find_direction(own_tests, screen.perturbations.stated, direction, 0.05, notes) == "up" else -1
    if len(unmoved := sources[measured[sign * own_scores < _CLEAR_SHIFT]]):
        notes.warn(
            f"The perturbation does not clearly {'raise' if sign > 0 else 'lower'} {listing(unmoved)}, so their "
            "correlations show what varies with them, which need not be what they regulate."
        )
    if len(unmeasured := sources[own_columns < 0]):
        notes.say(f"Correlated with the labels in place of the unmeasured levels of {listing(unmeasured)}.")
    rho[own_columns < 0] = sign * by_label[own_columns < 0]
    rho[measured, own_columns[measured]] = np.nan
    rho = np.clip(rho, -1, 1).astype(np.float32)  # without noise, perfect correlations must tie
    return Correlations(sources=sources, own_columns=own_columns, rho=rho, shift=shift, freedom=freedom)


def _prepare(values: np.ndarray, controls: np.ndarray, scale: Scale, notes: Notes) -> None:
    """In place: put counts on a log scale, measure each gene from its controls' mean, and fill gaps with that mean."""
    missing = ~np.isfinite(values)
    values[missing] = 0
    if scale.name in ("counts", "normalised", "intensities"):
        if scale.relative:
            totals = np.maximum(values.sum(axis=1, keepdims=True), 1)
            values *= np.median(totals) / totals
        np.log1p(np.maximum(values, 0, out=values), out=values)
        notes.say(f"Correlated log(1 + x){', with all samples scaled to one total' if scale.relative else ''}.")
    values -= values[controls].sum(axis=0) / np.maximum((~missing[controls]).sum(axis=0), 1)
    values[missing | missing[controls].all(axis=0)] = 0
    if missing.any():
        notes.say(f"Took {counted(int(missing.sum()), 'missing value')} to be at the controls' mean.")


def _single_targets(
    targets: pd.DataFrame, members: dict[str, np.ndarray], batch: np.ndarray, notes: Notes
) -> pd.DataFrame:
    """The perturbations of one gene that can be compared with the controls, with their degrees of `freedom`."""
    controls = batch[members[CONTROL]]

    def freedom(name: str) -> int:
        own = batch[members[name]]
        return len(own) + len(controls) - len(np.union1d(own, controls)) - 1 if np.isin(own, controls).any() else 0

    several = targets["perturbation"].duplicated(keep=False)
    if several.any():
        notes.say(f"Left out perturbations of several genes: {listing(targets['perturbation'][several].unique())}.")
    targets = targets[~several].assign(freedom=lambda table: table["perturbation"].map(freedom))
    usable = targets["freedom"] >= _LEAST_FREEDOM
    if not usable.any():
        raise InputError(
            "Conditional correlation needs replicates: a single gene's perturbation and the controls of its batch must "
            "have 4 samples between them, and none has. Leave out method= to use the default method."
        )
    if not usable.all():
        notes.say(f"Left out, for too few samples beside controls: {listing(targets['perturbation'][~usable])}.")
    return targets[usable].sort_values("target")
