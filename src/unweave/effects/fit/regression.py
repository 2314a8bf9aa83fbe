"""The whole fit: covariates, offsets, variances and the baseline; and the contrast of any pool with that baseline."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtri

from unweave.core.parallel import map_tasks
from unweave.effects.design.layout import SAMPLE
from unweave.effects.fit.baseline import blend, unaffected
from unweave.effects.fit.between import fit_between
from unweave.effects.fit.offsets import group_offsets, reference_genes, sample_offsets, shifted
from unweave.effects.fit.units import Grouping, Units, of_genes
from unweave.effects.fit.variances import Noise, estimate_noise, first_variances, is_replicated
from unweave.effects.model import ALPHA, CLEAR, ENOUGH_GROUPS, TINY, Contrast, Pool, ratio


@dataclass(frozen=True, kw_only=True)
class Fit:
    units: Units
    noise: Noise
    #: As in `Screen`.
    against: str
    constant: np.ndarray
    #: For each gene, the share of the controls in which it is known to have no count.
    silent: np.ndarray | None = None

    @cached_property
    def n_samples(self) -> np.ndarray:
        """Of each group."""
        return self.units.groups.members @ self.units.size

    @cached_property
    def baseline(self) -> Pool:
        """One row. Against the rest, each group has a baseline of its own, and this is the mean of all."""
        units, present = self.units, self.n_samples > 0
        if self.against == "zero":
            return Pool(*(np.full((1, units.n_genes), value) for value in (0.0, 1 / TINY, 0.0)))
        sharpened = self.against != "rest" and present[1:].sum() >= ENOUGH_GROUPS
        chunks = units.chunks()
        every = self._groups.values() if sharpened else map_tasks(partial(self.pool, self._reference), chunks)

        def pools(task: tuple[slice, Pool]) -> np.ndarray:
            genes, groups = task
            found = [groups[:1]]
            if sharpened:
                first = 0 if self.against == "others" and units.overlap is None else 1
                found.append(unaffected(units.family, groups[first:], units.noise[2, genes]))
            return np.array([np.broadcast_arrays(one.level, one.exposure, one.dispersion) for one in found])

        found = list(map_tasks(pools, list(zip(chunks, every, strict=True))))
        control, *others = (Pool(*tables) for tables in np.concatenate(found, axis=-1, dtype=float))
        if not others:
            return control
        return others[0] if self.against == "others" else blend(units.family, control, others[0])

    @cached_property
    def _reference(self) -> Grouping:
        group = self.units.layout.group
        return self.units.grouped(np.where((group == 0) | (self.against != "controls"), 0, -1), 1)

    def pool(self, rows: Grouping, genes: slice) -> Pool:
        """That of the groups is kept, if the baseline has made it."""
        kept = rows is self.units.groups and "_groups" in vars(self)
        return self._groups[genes.start] if kept else self._pool(rows, genes)

    @cached_property
    def _groups(self) -> dict[int, Pool]:
        chunks = self.units.chunks()
        return {
            genes.start: pool
            for genes, pool in zip(chunks, map_tasks(partial(self._pool, self.units.groups), chunks), strict=True)
        }

    def _pool(self, rows: Grouping, genes: slice) -> Pool:
        pool, variances = self.units.pool(genes), of_genes(self.noise.variances, genes)
        return rows.pool(pool, self.units.weights(pool, variances, self.units.mean[genes]), variances)

    def comparison(self, rows: Grouping, against_rest: bool = False) -> "Comparison":
        rest = rows.complement() if against_rest else None
        imbalance = rows.imbalance(self.units, rest or self._reference)
        if not self.noise.replicated:  # the variance between groups then includes the error of the covariates
            imbalance = imbalance * (imbalance > 1 / ALPHA)
        return Comparison(self, rows, rest or self.baseline, imbalance)


@dataclass(frozen=True)
class Comparison:
    """Rows of pooled units, each against the baseline or against a pool of its own."""

    fit: Fit
    rows: Grouping
    against: Pool | Grouping
    imbalance: np.ndarray

    def pools(self, genes: slice) -> tuple[Pool, Pool]:
        pool = self.fit.pool(self.rows, genes)
        if isinstance(self.against, Grouping):
            base = self.fit.pool(self.against, genes)
        else:
            base = Pool(*(table.astype(pool.level.dtype) for table in vars(self.against.of_genes(genes)).values()))
        return pool, base.with_error_of(pool, self.imbalance) if self.imbalance.any() else base

    def contrast(self, genes: slice, pools: tuple[Pool, Pool] | None = None) -> Contrast:
        """NaN where either side has no value."""
        units, (pool, base) = self.fit.units, pools or self.pools(genes)
        contrast = units.family.contrast(pool, base, units.noise[2, genes])
        if units.scatter is not None:
            contrast = self._by_own_cells(contrast, pool, self.rows.members @ units.scatter[:, genes], genes)
        constant = self.fit.constant[genes]
        contrast.effect[:, constant] = contrast.statistic[:, constant] = 0
        if pool.exposure.all() and base.exposure.all():
            return contrast
        seen = np.where(((pool.exposure > 0) & (base.exposure > 0)) | constant, 1, np.nan)
        return Contrast(contrast.effect * seen, contrast.se * seen, contrast.statistic * seen)

    def _by_own_cells(self, contrast: Contrast, pool: Pool, scatter: np.ndarray, genes: slice) -> Contrast:
        """No surer than a row's own cells allow."""
        units, (n, df) = self.fit.units, self._sizes
        # As in Welch's test, but never below the pooled variance, and with half a standard deviation for chance.
        excess = np.maximum(scatter / (df + np.sqrt(df / 2)), 1)
        if not units.family.counts:
            return contrast.widened(np.sqrt(excess))
        # No outlier can fake a fall in counts. There the excess comes from cells that escape their knockdown.
        contrast = contrast.widened(np.sqrt(np.where(contrast.effect > 0, excess, 1)))
        # A rise that rests on k cells has at least the chance that k of all such cells fall into this row.
        rows, columns = np.nonzero(contrast.statistic > CLEAR / 2)
        total, size = (pool.level * pool.exposure)[rows, columns], n[rows, 0]
        variance = scatter[rows, columns] / df[rows, 0] * (1 / total + units.noise[0, genes][columns] / size)
        cells = 1 / (variance + 1 / size)
        rarity = np.log(
            np.clip(ratio(pool.level[rows, columns], units.mean[genes][columns]), 1, units.size.sum() / size)
        )
        most = np.where(3 * cells < size, np.maximum(np.sqrt(2 * cells * rarity), CLEAR / 2), np.inf)
        contrast.statistic[rows, columns] = np.minimum(contrast.statistic[rows, columns], most)
        if self.fit.silent is not None:  # and a fall at least the chance that all the row's cells are silent
            rows, columns = np.nonzero(contrast.statistic < -CLEAR / 2)
            least = ndtri(self.fit.silent[genes][columns] ** n[rows, 0] / 2)
            contrast.statistic[rows, columns] = np.maximum(contrast.statistic[rows, columns], least)
        return contrast

    @cached_property
    def _sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's number of cells, and their degrees of freedom within units."""
        size = self.fit.units.size[:, None].astype(self.fit.units.dtype)
        return self.rows.members @ size, np.maximum(self.rows.members @ np.maximum(size - 1, 0), 1)


def fit_model(
    units: Units, against: str, constant: np.ndarray, minimum: np.ndarray | None, noise: Noise | None = None
) -> Fit:
    """A `noise` from a wider fit is used as it is.

    If each gene's `minimum` is given, the samples' overall levels are arbitrary, and offsets are fitted.
    """
    layout, centred = units.layout, against == "zero"
    sizes = units.groups.members @ units.size
    if layout.carried is not None:  # a cell without targets may be known less well than any target is
        against = "controls" if sizes[0] >= np.median(sizes[1:]) or len(sizes) <= ENOUGH_GROUPS else "others"
    elif against == "others" and np.count_nonzero(sizes[1:]) < ENOUGH_GROUPS:
        against = "rest"
    constant = constant | ~units.level.any(axis=0)
    weight = 1.0 * (units.size > 0) if layout.bulk else units.size
    typical, genes = first_variances(units), reference_genes(units, ~constant, minimum)
    minimum = None if centred or len(genes) < 3 else minimum
    if minimum is not None or (len(genes) and units.between.shape[1] and layout.terms):
        some = fit_between(units.of_genes(genes), weight, typical)
        variances = estimate_noise(some, centred).variances
        if minimum is not None:
            offset = np.zeros(len(weight))
            if layout.bulk and is_replicated(some):
                offset = sample_offsets(some, variances, minimum[genes])
                variances = estimate_noise(some := shifted(some, offset, minimum[genes])).variances
            offset += group_offsets(some, variances, minimum[genes], against == "controls")
            units = shifted(units, offset, minimum)
        if units.family.counts or set(variances) - {SAMPLE}:
            weights = some.weights(some.pool(slice(None)), variances, some.mean)
            weight = ratio(weights, weights.max(axis=0)).mean(axis=1)
        typical = {name: np.median(variance, keepdims=True) for name, variance in variances.items()}
    units = fit_between(units, weight, typical)
    if noise is not None:
        noise = replace(noise, variances={k: v for k, v in noise.variances.items() if k in layout.terms})
    return Fit(units=units, noise=noise or estimate_noise(units, centred), against=against, constant=constant)
