"""Bulk samples that look swapped or failed."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from unweave.core.medians import median
from unweave.effects.fit.regression import Fit
from unweave.effects.fit.variances import moderated
from unweave.effects.model import ALPHA, AMPLE_DF, CLEAR, ENOUGH_GENES, TELLING_COUNT, ratio
from unweave.messages import Notes, listing
from unweave.screen.screen import Screen

_FEWEST_MARKERS = 3  # genes that tell two perturbations apart


def find_outliers(fit: Fit, screen: Screen, notes: Notes) -> pd.DataFrame | None:
    """Each sample is held against the others of its perturbation, and against the nearest other perturbation."""
    units, group = fit.units, fit.units.layout.group
    sizes = fit.n_samples
    judged = np.flatnonzero((sizes[group] > 1) & (units.size > 0))
    values = _standardised(fit, judged) if len(judged) > 4 and np.median(sizes[group]) < AMPLE_DF else np.empty((0, 0))
    if values.shape[1] < 3 * _FEWEST_MARKERS:
        return None
    totals = units.groups.members @ (values * units.size[:, None])
    means = ratio(totals, sizes[:, None])
    siblings = (totals[group[judged]] - values[judged]) / (sizes[group[judged], None] - 1)
    residuals = values[judged] - siblings
    noise = np.mean(residuals**2, axis=1) * (1 - 1 / sizes[group[judged]])
    usual = np.median(noise)
    distance = (means**2).sum(axis=1) - 2 * values[judged] @ means.T - values.shape[1] * usual * ratio(1, sizes)
    distance[:, sizes < 2] = distance[np.arange(len(judged)), group[judged]] = np.inf

    rows, names = [], screen.perturbations.names
    for k, unit in enumerate(judged):
        own, other = group[unit], distance[k].argmin()
        worst = noise[k] == noise[group[judged] == own].max()
        gap = (siblings[k] - means[other]) * np.isfinite(distance[k, other])
        gap *= gap**2 > CLEAR**2 * usual * (1 / (sizes[own] - 1) + 1 / max(sizes[other], 1))
        sample = str(screen.samples[units.layout.example[unit]])
        if worst and np.count_nonzero(gap) >= _FEWEST_MARKERS + 5 * ALPHA * len(gap):
            # Along the genes that tell the two apart, the sample should lie at 1, and the other perturbation at 0.
            place = (values[unit] - means[other]) @ gap / (gap @ gap)
            errors = residuals @ gap / (gap @ gap)
            if -1 < place < 1 / 3 and 1 - place > CLEAR * np.median(np.abs(errors[group[judged] != own])) / ndtri(0.75):
                rows.append((sample, names[own], "swapped, or not perturbed", names[other]))
                continue
        if worst and noise[k] > CLEAR * usual:
            rows.append((sample, names[own], "far from its replicates", ""))
    table = pd.DataFrame(rows, columns=["sample", "perturbation", "problem", "resembles"])
    if like := [f"'{row[0]}' looks like '{row[3]}'" for row in rows if row[3]]:
        more = f", and {len(like) - 8} more" if len(like) > 8 else ""
        notes.warn(
            f"Some samples may be swapped, or their perturbation failed: {', '.join(like[:8])}{more}. They were kept."
        )
    if failed := [row[0] for row in rows if not row[3]]:
        notes.warn(
            f"These samples lie far from their replicates and may have failed, but were kept: {listing(failed)}."
        )
    return table if rows else None


def _standardised(fit: Fit, judged: np.ndarray) -> np.ndarray:
    """The well measured genes on the scale of the link, in SDs that one wrong sample in a group does not inflate."""
    units, level = fit.units, median(fit.units.level[judged], np.ones(1, bool))
    usable = ~fit.constant & np.broadcast_to(units.exposure[judged] > 0, (len(judged), len(level))).all(axis=0)
    usable &= (level >= TELLING_COUNT) | (not units.family.counts)
    genes = np.flatnonzero(usable)[np.argsort(-level[usable], kind="stable")[: 25 * ENOUGH_GENES]]
    values = np.log(units.level[:, genes] + 1.0) if units.family.counts else units.level[:, genes].astype(float)
    group, sizes = units.layout.group[judged], fit.n_samples
    centred = values[judged] - ratio(units.groups.members[:, judged] @ values[judged], sizes[:, None])[group]
    squares = centred**2 / (1 - 1 / sizes[group, None])
    df = np.full(len(genes), (len(judged) - len(np.unique(group))) / 2)
    robust = median(squares, np.ones(1, bool))
    variance = np.minimum(
        moderated(robust, df, level[genes])[0], moderated(robust, 1 + 0 * df, level[genes])[0] * CLEAR
    )
    return ratio(values - values[judged].mean(axis=0), np.sqrt(variance))
