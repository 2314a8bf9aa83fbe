"""The test of any pool of units against the baseline, or against all others."""

import numpy as np
from scipy.special import ndtri

from unweave.effects.fit.between import own_imbalance
from unweave.effects.fit.regression import Fit
from unweave.effects.fit.units import Grouping
from unweave.effects.model import ALPHA, CLEAR, Contrast, Pool, ratio

_MOST_BY_GENE = 12  # directions of the covariates; the cost grows with their square


class Comparison:
    """Rows of pooled units, each against the baseline or against the rest of the rows."""

    def __init__(self, fit: Fit, rows: Grouping, against_rest: bool = False) -> None:
        self.fit, self.rows = fit, rows
        rest, size = rows.complement() if against_rest else None, fit.units.size[:, None].astype(fit.units.dtype)
        self._against, self._imbalance = rest or fit.baseline, rows.imbalance(fit.units, rest or fit.reference)
        if not fit.noise.replicated:  # the variance between groups then includes the error of the covariates
            self._imbalance *= self._imbalance > 1 / ALPHA
        few = fit.units.layout.bulk and fit.noise.replicated and 0 < fit.units.between.shape[1] <= _MOST_BY_GENE
        self._by_gene = few and fit.units.family.counts and rows is fit.units.groups and fit.against == "controls"
        self._n_cells, self._df = rows.members @ size, np.maximum(rows.members @ np.maximum(size - 1, 0), 1)

    def pools(self, genes: slice) -> tuple[Pool, Pool]:
        pool = self.fit.pool(self.rows, genes)
        if isinstance(self._against, Grouping):
            base = self.fit.pool(self._against, genes)
        else:
            base = Pool(*(table.astype(pool.level.dtype) for table in vars(self._against.of_genes(genes)).values()))
        imbalance = self._imbalance
        if self._by_gene:
            imbalance = np.maximum(imbalance, own_imbalance(self.fit.units, self.fit.weighted(genes)[1]))
        return pool, base.with_error_of(pool, imbalance) if imbalance.any() else base

    def contrast(self, genes: slice, pools: tuple[Pool, Pool] | None = None) -> Contrast:
        """NaN where either side has no value."""
        units, (pool, base) = self.fit.units, pools or self.pools(genes)
        contrast = units.family.contrast(pool, base, units.dispersion[genes], units.jump[genes])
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
        units, n, df = self.fit.units, self._n_cells, self._df
        # As in Welch's test, but never below the pooled variance, and with half a standard deviation for chance.
        excess = np.maximum(scatter / (df + np.sqrt(df / 2)), 1)
        if not units.family.counts:
            return contrast.widened(np.sqrt(excess))
        # No outlier can fake a fall in counts. There the excess comes from cells that escape their knockdown.
        contrast = contrast.widened(np.sqrt(np.where(contrast.effect > 0, excess, 1)))
        statistic = contrast.statistic

        # A rise that rests on k cells has at least the chance that k of all such cells fall into this row.
        rises = rows, columns = np.nonzero(statistic > CLEAR / 2)
        level, size, alpha = pool.level[rises], n[rows, 0], units.dispersion[genes][columns]
        cells = 1 / (scatter[rises] / df[rows, 0] * (1 / (pool.level * pool.exposure)[rises] + alpha / size) + 1 / size)
        rarity = np.clip(ratio(level, units.mean[genes][columns]), 1, units.size.sum() / size)
        most = np.where(3 * cells < size, np.maximum(np.sqrt(2 * cells * np.log(rarity)), CLEAR / 2), np.inf)
        statistic[rises] = np.minimum(statistic[rises], most)

        # A fall has at least the chance that none of the row's cells has a count.
        if self.fit.zeros is not None:
            falls = rows, columns = np.nonzero(statistic < -CLEAR / 2)
            statistic[falls] = np.maximum(statistic[falls], ndtri(self.fit.zeros[genes][columns] ** n[rows, 0] / 2))
        return contrast
