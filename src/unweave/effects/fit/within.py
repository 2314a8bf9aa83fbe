"""From sums to units: the covariates and the noise of the samples within a unit, by weighted least squares."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from unweave.core.parallel import map_tasks
from unweave.effects.design.layout import Layout, indicator
from unweave.effects.fit.units import Leverage, Units
from unweave.effects.fit.variances import moderated
from unweave.effects.model import AMPLE_DF, CLEAR, TINY, Values, ratio

RIDGE = 1e-9
_LEAST_WITHIN = 0.05  # of the information on a covariate; with less within the units, it is fitted between them
_LEAST_FACTOR = 0.01  # by which covariates may lower an exposure, since they act linearly within units


def fit_units(
    layout: Layout, family: Values, tables: list[np.ndarray], depth: np.ndarray, missing: np.ndarray
) -> Units:
    """`tables` are those of `layout.products`, and are overwritten. `missing` holds the samples and genes of gaps."""
    kept = (layout.unit >= 0) & (depth > 0)
    mean_depth = depth[kept].mean() if kept.any() else 1.0
    depth, members = kept * depth / mean_depth, layout.members
    total, by_column, *powers = tables
    if family.counts and powers:
        powers[0] *= mean_depth
    size, weight = members.T @ (1.0 * kept), members.T @ depth
    gaps = sparse.csr_array((np.ones(missing.shape[1]), tuple(missing)), (len(depth), total.shape[1]))
    exposure, n = weight[:, None], size[:, None]
    if gaps.nnz:
        n = n - (members.T @ (gaps * kept[:, None])).toarray()
        exposure = (n > 0.5) * (exposure - (members.T @ (gaps * depth[:, None])).toarray())
    level = np.multiply(total, ratio(1, exposure), out=total)

    columns = layout.products(family.counts)[1].design
    weighted = (columns * depth[:, None]).tocsr()
    means = ratio((members.T @ weighted).toarray(), weight[:, None])
    gram = (columns.T @ weighted).toarray()
    if gaps.nnz:  # a missing value counts as its unit's level
        filled = level[layout.unit[missing[0]], missing[1]]
        by_column += (weighted.T @ sparse.csr_array((filled, tuple(missing)), gaps.shape)).toarray()
    zeros = np.zeros(total.shape[1])
    units = Units(
        layout=layout,
        family=family,
        level=level,
        exposure=exposure,
        size=size,
        concentration=ratio(members.T @ depth**2, weight**2),
        dispersion=zeros,
        df=zeros,
        jump=zeros,
        between=means[:, :0],
    )
    moments = _Moments(weight, means, gram, by_column - _product((means * weight[:, None]).T, level))
    if layout.carried is not None:
        return _fit_targets(units, moments, powers, n, depth)
    within, between = _directions(moments, layout.group)
    score, places = within.T @ moments.score, means @ within
    units = replace(units, between=means @ between)
    if powers:
        units = _with_noise(units, powers, n, (score**2).sum(axis=0), len(score))
    return _adjusted(replace(units, leverage=(Leverage(places, weight),)), score) if len(score) else units


@dataclass(frozen=True)
class _Moments:
    """Of the columns of the covariates, weighted by depth."""

    weight: np.ndarray  # of each unit
    means: np.ndarray  # units × columns
    gram: np.ndarray
    score: np.ndarray  # columns × genes: the cross-products within units

    def scatter(self, codes: np.ndarray) -> np.ndarray:
        """Around the means of the units that share a code."""
        totals = indicator(codes).T @ (self.means * self.weight[:, None])
        return self.gram - totals.T @ ratio(totals, np.bincount(codes, self.weight)[:, None])


def _directions(moments: _Moments, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The directions of the covariates that vary within units, whitened; and the others."""
    whitener = whiten(moments.scatter(0 * group), np.trace(moments.gram))
    if not whitener.size:
        return whitener, whitener
    in_units, in_groups = (whitener.T @ moments.scatter(codes) @ whitener for codes in (np.arange(len(group)), group))
    shares, vectors = linalg.eigh(in_units, in_groups + RIDGE * np.eye(len(in_groups)))
    inside = shares > _LEAST_WITHIN
    between = vectors[:, ~inside] / np.linalg.norm(vectors[:, ~inside], axis=0)
    return whitener @ vectors[:, inside] / np.sqrt(shares[inside]), whitener @ between


def whiten(scatter: np.ndarray, size: float) -> np.ndarray:
    """`W` such that `W Wᵀ` is the pseudo-inverse. Directions that are mere rounding of `size` are dropped."""
    values, vectors = np.linalg.eigh(scatter)
    known = values > RIDGE * size
    return vectors[:, known] / np.sqrt(values[known])


def _product(small: np.ndarray, table: np.ndarray) -> np.ndarray:
    """In double precision, without a copy of the whole table."""
    return np.hstack([small @ table[:, first : first + 256] for first in range(0, table.shape[1], 256)])


def _adjusted(units: Units, slopes: np.ndarray) -> Units:
    """As if all units had the covariates of the controls. For counts a slope is relative to the gene's mean level."""
    places, weight = units.leverage[0].places, units.leverage[0].weight
    places, slopes = (places - weight @ places / weight.sum()).astype(units.dtype), slopes.astype(units.dtype)
    is_control = weight * (units.layout.group == 0)
    reference, mean = is_control if is_control.any() else weight, units.mean
    reference = (reference / reference.sum()).astype(units.dtype)
    exposure = np.empty_like(units.level) if units.family.counts else units.exposure

    def adjust(genes: slice) -> None:
        shift = places @ slopes[:, genes]
        if units.family.counts:
            factor = np.maximum(1 + ratio(shift, mean[genes]), _LEAST_FACTOR)
            factor /= reference @ factor
            exposure[:, genes] = (units.exposure[:, genes] if units.exposure.shape[1] > 1 else units.exposure) * factor
            units.level[:, genes] /= factor
        else:
            units.level[:, genes] -= shift - reference @ shift

    list(map_tasks(adjust, units.chunks()))
    return replace(units, exposure=exposure)


def _fit_targets(units: Units, moments: _Moments, powers: list[np.ndarray], n: np.ndarray, depth: np.ndarray) -> Units:
    """With many guides a cell, a target's unit is all cells that carry it, and the other targets are covariates.

    The unit of the controls stands for a cell without any target. It is as sure as the part of the error that all
    targets share.
    """
    carried = units.layout.carried
    assert carried is not None
    weight, size = carried.T @ depth, carried.T @ (1.0 * (depth > 0))
    scatter = moments.scatter(np.zeros(1, int))
    scatter[np.diag_indices_from(scatter)] += RIDGE * np.diag(moments.gram) + (np.diag(moments.gram) == 0)
    inverse = linalg.inv(scatter, overwrite_a=True)
    slopes = inverse @ moments.score
    units = _with_noise(units, powers, n, (slopes * moments.score).sum(axis=0), int(np.count_nonzero(moments.means)))

    own, share = slice(-len(weight), None), weight / weight.sum()
    covariance = inverse[own, own]
    with_mean = covariance @ share
    apart = ratio(np.diag(covariance) - 2 * with_mean + share @ with_mean, 1 - share)
    shared = max(share @ with_mean - share**2 @ apart, 1 / depth.sum())
    mean = units.level.astype(float)
    exposure = np.r_[1 / shared, weight[1:]][:, None] * ratio(units.exposure, moments.weight)
    if units.family.counts:
        observed = mean + ratio(moments.score[own], weight[:, None])
        factor = np.maximum(np.where(mean > 0, ratio(observed - slopes[own], mean), 1), _LEAST_FACTOR)
        level, exposure = np.maximum(observed, 0) / factor, exposure * factor
    else:
        level = mean + slopes[own]
    concentration = ratio(carried.T @ depth**2, weight**2)
    concentration[0], size[0] = units.concentration[0] * depth.sum() * shared, 1 / shared
    return replace(
        units,
        level=level,
        exposure=exposure,
        size=size,
        concentration=concentration,
        scatter=None,
        overlap=np.maximum(apart * weight - 1, 0),
        between=np.zeros((len(weight), 0)),
    )


def _with_noise(units: Units, powers: list[np.ndarray], n: np.ndarray, explained: np.ndarray, rank: int) -> Units:
    """Adds each gene's variance within units, less the sum of squares that `rank` covariates have `explained`."""
    scatter, counts = powers[0], units.family.counts

    def moments(genes: slice) -> np.ndarray:
        pool, size = units.pool(genes), (n[:, genes] if n.shape[1] > 1 else n).astype(units.dtype)
        total, df = pool.level * pool.exposure, np.maximum(size - 1, 0)
        raw = scatter[:, genes].astype(units.dtype)
        scatter[:, genes] = squares = np.maximum(raw - total * pool.level, 0) * (df > 0)
        mean, whole = ratio(total.sum(axis=0), size.sum(axis=0)), squares.sum(axis=0)
        if not counts:
            cubes = (powers[1][:, genes] - pool.level * (3 * raw - 2 * pool.level * total)) * (df > 0)
            return np.vstack([ratio(whole, df.sum(axis=0)), mean, df.sum(axis=0) + 0 * mean, whole, cubes.sum(axis=0)])
        # E squares = df (level + α level² depth). The products of different samples estimate level² without bias,
        # however skewed the counts are.
        level_squared = np.maximum(pool.level**2 - ratio(squares, df * pool.exposure), 0)
        load = (df * level_squared * ratio(pool.exposure, size)).sum(axis=0)
        dispersion = ratio(whole - (df * pool.level).sum(axis=0), np.where(load > 0, load, df.sum(axis=0) * mean**2))
        return np.vstack([np.maximum(1 + dispersion * mean, 0), mean, (df * (total > 0)).sum(axis=0), whole, 0 * mean])

    square, mean, df, whole, third = np.hstack(list(map_tasks(moments, units.chunks())), dtype=float)
    left = np.maximum(df - rank, np.minimum(df, 1))
    kept = np.clip(1 - ratio(explained, whole), 0, 1) * ratio(df, left)
    residual, gained = moderated(square * kept, left, mean)
    usual = np.maximum(square, residual)
    if counts:
        dispersion, usual = (ratio(np.maximum(value - 1, 0), mean) for value in (residual, usual))
        jump = 0 * mean
    else:
        dispersion, third = np.maximum(residual, (1e-7 * mean) ** 2 + TINY), ratio(third, df)
        # A skew counts as far as it stands out from its own error, of variance 6 / df, and from rounding.
        evidence = ratio(third**2 * df / 6, usual**3) * (df >= AMPLE_DF) * (usual > 1e-6 * mean**2)
        jump = ratio(third, usual) * np.maximum(1 - CLEAR**2 / np.maximum(evidence, 1), 0)

    def standardise(genes: slice) -> None:
        pool = units.pool(genes)
        mean_count = pool.level * ratio(pool.exposure, units.size[:, None]).astype(units.dtype)
        expected = pool.level * (1 + usual[genes].astype(units.dtype) * mean_count) if counts else usual[genes]
        scatter[:, genes] = ratio(scatter[:, genes], expected)

    list(map_tasks(standardise, units.chunks()))
    return replace(units, dispersion=dispersion, df=left + gained, jump=jump, scatter=scatter)
