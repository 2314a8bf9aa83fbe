"""Undoing what library sizes do: one large true change makes all other genes seem to move the other way."""

from dataclasses import replace

import numpy as np

from unweave.core.medians import median
from unweave.core.parallel import map_tasks
from unweave.core.ties import tied
from unweave.effects.fit.units import Units, Variances
from unweave.effects.model import CLEAR, ENOUGH_GENES, Pool, Values, ratio

_RANKS = np.arange(1, 16) / 16  # of a group's changes, at which the search for their densest cluster starts
_LEAST_SHARE = 0.15  # of the genes, in a cluster of values that may need no offset at all
_CUT = CLEAR - 0.5  # genes further out, in SDs, have changed


def reference_genes(units: Units, usable: np.ndarray, minimum: np.ndarray | None) -> np.ndarray:
    """Genes to learn what all share from: all of a few, else an even sample of the better expressed half."""
    genes = np.flatnonzero(usable)
    level = (units.mean - (0 if minimum is None else minimum))[usable]
    tie_break = np.einsum("ij,ij->j", units.level, units.level, dtype=float)[usable]
    genes = genes[np.lexsort((tie_break, tied(level)))][-max(len(genes) // 2, ENOUGH_GENES) :]
    if len(units.level) * len(genes) > ENOUGH_GENES**2:
        genes = genes[np.linspace(0, len(genes) - 1, min(len(genes), ENOUGH_GENES)).astype(int)]
    return np.sort(genes)


def shifted(units: Units, offset: np.ndarray, minimum: np.ndarray) -> Units:
    """Without an offset for each unit. The levels are changed in place."""
    if units.family.counts:
        factor = np.exp(offset).astype(units.level.dtype)[:, None]
        np.divide(units.level, factor, out=units.level)
        whole = units.exposure.shape[1] > 1
        return replace(units, exposure=np.multiply(units.exposure, factor, out=units.exposure if whole else None))
    np.subtract(units.level, np.outer(offset, _response(units, minimum)), out=units.level)
    return replace(units)


def sample_offsets(units: Units, variances: Variances, minimum: np.ndarray) -> np.ndarray:
    """How far each bulk sample lies from the others of its perturbation, in its typical gene."""
    pool = units.pool(slice(None))
    expected = units.groups.pool(pool, units.weights(pool, variances, units.mean), variances).level[units.layout.group]
    samples = Pool(pool.level, pool.exposure, pool.dispersion + sum(variances.values()))
    return _refined(
        units.family, samples, expected, np.zeros(1), np.zeros((len(expected), 1)), _response(units, minimum)
    )[:, 0]


def group_offsets(units: Units, variances: Variances, minimum: np.ndarray, anchored: bool) -> np.ndarray:
    """For each unit, the shift on the log scale that the most genes of its group share; 0 if that fits about as well.

    A hub may move most genes, but each by its own amount, so the unmoved ones are still the densest cluster.
    """
    family, pool = units.family, units.pool(slice(None))
    groups = units.groups.pool(pool, units.weights(pool, variances, units.mean), variances)
    base = groups.level[0] if anchored else median(groups.level, groups.exposure > 0)
    base_variance = family.variance(groups[:1], base)[0] * anchored

    def find(rows: np.ndarray) -> np.ndarray:
        some = groups[rows]
        error = base_variance + ratio(units.jump, some.exposure) ** 2
        z, slope = _residuals(family, some, base, error, np.zeros((len(rows), 1)), response)
        if family.counts:
            start = np.log((some.level * some.exposure + 0.5) / (base * some.exposure + 0.5))
        else:
            start = ratio(z, slope)
        offset = _refined(family, some, base, error, _densest(start, slope), response)
        support = _support(_residuals(family, some, base, error, offset, response)[0])
        believed = family.counts | (support > _LEAST_SHARE * z.shape[1])
        return (offset * believed * np.clip(_CUT**2 / 6 * (support - _support(z)) - 1, 0, 1))[:, 0]

    response, every = _response(units, minimum), np.arange(len(groups.level))
    return np.concatenate(list(map_tasks(find, np.array_split(every, len(every) // 100 + 1))))[units.layout.group]


def _residuals(
    family: Values, pool: Pool, base: np.ndarray, error: np.ndarray, offset: np.ndarray, response: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The z-scores at an offset, and how quickly they fall as it grows."""
    moved = family.adjusted(pool, offset * response)
    inverse_sd = (pool.exposure > 0) / np.sqrt(family.variance(moved, base) + error)
    if family.counts:
        inverse_sd = inverse_sd * (base > 0)
    return (moved.level - base) * inverse_sd, (base if family.counts else response) * inverse_sd


def _refined(
    family: Values, pool: Pool, base: np.ndarray, error: np.ndarray, offset: np.ndarray, response: np.ndarray
) -> np.ndarray:
    """By Tukey's biweight. No gene counts for much more than the typical one, since any may have changed a little."""
    for _ in range(6):
        z, slope = _residuals(family, pool, base, error, offset, response)
        weight = np.maximum(1 - (z / _CUT) ** 2, 0) ** 2 * ratio(slope, slope**2 + 2 * (slope**2).mean(axis=1)[:, None])
        change = ratio((weight * z).sum(axis=1), (weight * slope).sum(axis=1))[:, None]
        offset = offset + (np.log1p(np.maximum(change, -0.9)) if family.counts else change)
    return offset


def _densest(shifts: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Among some quantiles of each row's shifts, the one that the most genes agree with."""
    shifts, slope = shifts.astype(np.float32), np.minimum(slope, 1e9).astype(np.float32)
    quantiles = np.sort(shifts)[:, (_RANKS * shifts.shape[1]).astype(int)]
    support = np.hstack([_support((shifts - start[:, None]) * slope) for start in quantiles.T])
    # Middle ranks are favoured: genes that are switched off cluster too, at the share of cells that escape.
    best = (support * _RANKS * (1 - _RANKS)).argmax(axis=1, keepdims=True)
    return np.take_along_axis(quantiles, best, axis=1).astype(float)


def _support(z: np.ndarray) -> np.ndarray:
    """A soft count of the genes that agree. Near 0 it falls as `6 / _CUT²` times the log likelihood does."""
    inside = 1 - np.minimum(np.abs(z) / _CUT, 1) ** 2
    return (inside * inside * inside).sum(axis=1, keepdims=True)


def _response(units: Units, minimum: np.ndarray) -> np.ndarray:
    """How much of a shift of `log x` reaches each gene: all of it, but less for `log(1 + x)` that is mostly 0."""
    if units.family.counts:
        return np.ones(1)
    return -np.expm1(-np.maximum(units.mean - minimum, 0))
