"""The model of total effects. docs/models/effects.md derives what is stated here.

For sample i and gene g, with targets z, covariates c, and a level k(i) of each replicated term (guide, donor, well):

    link(μ_ig) = baseline_g + Σ_t z_it β_tg + c_i·γ_g + Σ_k u_k(i)g,      Var u_kg = τ²_kg

Counts have link(μ) = log(μ / depth) and the variance μ + α μ². Other values have link(μ) = μ and the variance σ².
Samples that agree in all but their covariates form a unit, of which only sums are kept. A weighted mean of units is a
`Pool`, and an effect is the contrast of two pools.

    sums/       keeps those sums, and a pilot of some samples, as the matrix passes
    design/     chooses c and k from the annotations, by what they do to the pilot
    fit/        finds γ within and between the units, then τ², then the baseline
    inference/  tests each β, and checks the tests
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtr

#: The z-score from which a change counts as clear wherever the fit itself must judge one.
CLEAR = 4.0
#: The z-score up to which a change counts as no evidence at all.
UNMOVED = 1.5
#: The level of each test by which the design is chosen or a warning is given.
ALPHA = 0.001
#: Degrees of freedom from which a variance counts as well known.
AMPLE_DF = 30
#: Genes that are enough to learn what genes share.
ENOUGH_GENES = 400
#: Beyond this mean count, biology outweighs sampling.
TELLING_COUNT = 10
#: Perturbations that are enough to tell the usual level of a gene from the changed ones.
ENOUGH_GROUPS = 5

TINY = 1e-30
_LN2 = math.log(2)
_LEAST = 1e-10  # exposure or dispersion, whose products single precision can still hold
_PRIOR_COUNT = 0.5  # keeps a fold change finite
_LEAST_COUNT = 1 / 3  # a total of 0 is tested as this, which brings its p-value near the exact mid-p


def ratio(above: np.ndarray | float, below: np.ndarray) -> np.ndarray:
    """A quotient that is 0 where nothing is below."""
    return above / (below if below.min(initial=1) > 0 else np.where(below > 0, below, np.inf))


@dataclass(frozen=True)
class Pool:
    """Samples taken together, as rows × genes. A field that is the same for all genes may have one column."""

    level: np.ndarray
    #: The number of samples that it is worth; for counts, weighted by depth and covariates. 0 if it has no value.
    exposure: np.ndarray
    #: The variance of the level; for counts, the squared coefficient of variation beyond Poisson's.
    dispersion: np.ndarray

    def __getitem__(self, rows: slice | np.ndarray) -> "Pool":
        return Pool(self.level[rows], self.exposure[rows], self.dispersion[rows])

    def of_genes(self, genes: slice | np.ndarray) -> "Pool":
        tables = self.level, self.exposure, self.dispersion
        return Pool(*(table[:, genes] if table.shape[1] > 1 else table for table in tables))

    def with_error_of(self, other: "Pool", share: np.ndarray) -> "Pool":
        """The same level, whose variance has grown by `share` of that of `other`."""
        share = share.astype(other.exposure.dtype)
        exposure = ratio(self.exposure * other.exposure, other.exposure + share * self.exposure)
        return Pool(self.level, exposure, self.dispersion + share * other.dispersion)


@dataclass(frozen=True)
class Contrast:
    effect: np.ndarray
    #: The standard error at the estimate.
    se: np.ndarray
    #: Distributed as Student's t where there is no effect.
    statistic: np.ndarray

    def widened(self, factor: np.ndarray | float) -> "Contrast":
        return Contrast(self.effect, self.se * factor, self.statistic / factor)

    def matching_se(self) -> np.ndarray:
        """A standard error that makes `effect / se` the test's statistic, until both are more than clear."""
        wald = np.abs(self.effect) / self.se
        statistic = np.minimum(self.statistic * np.sign(self.effect), np.maximum(wald, CLEAR + 1))
        return np.where(np.minimum(statistic, wald) > 0.5, ratio(np.abs(self.effect), statistic), self.se)


class Values:
    """Measurements with additive effects, whose noise may be skewed."""

    counts = False

    def variance(self, pool: Pool, level: np.ndarray) -> np.ndarray:
        """Of a pool's level, if the true one is `level`."""
        return pool.dispersion + TINY

    def precision(self, pool: Pool, level: np.ndarray, more: np.ndarray | float = 0.0) -> np.ndarray:
        """One over the variance of a `residual`, to which `more` is added; 0 where there is no value."""
        return (pool.exposure > 0) / (pool.dispersion + more + TINY)

    def residual(self, level: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """On the scale of the link, to first order."""
        return level - expected

    def adjusted(self, pool: Pool, shift: np.ndarray) -> Pool:
        """Without a shift on the scale of the link."""
        return Pool(pool.level - shift, pool.exposure, pool.dispersion)

    def contrast(self, pool: Pool, base: Pool, dispersion: np.ndarray, jump: np.ndarray) -> Contrast:
        """A difference of means, with Wilson and Hilferty's cube root against the skew.

        For each gene, `dispersion` is σ² or α of a sample, and `jump` its third moment over the second.
        """
        effect, se = pool.level - base.level, np.sqrt(pool.dispersion + base.dispersion + TINY)
        z = effect / se
        if not jump.any():
            return Contrast(effect, se, z)
        skew = jump * (ratio(1, pool.exposure) - ratio(1, base.exposure)) / se
        root = np.cbrt(1 + skew * z / 2)
        # On its short side the cube root has an end that real values lack, so the gain there is bounded.
        gain = 3 / np.maximum(root * root + root + 1, 2)
        return Contrast(effect, se, z * gain + np.clip(skew, -2, 2) / 6)


class Counts(Values):
    """Negative binomial counts with multiplicative effects."""

    counts = True

    def variance(self, pool: Pool, level: np.ndarray) -> np.ndarray:
        return level * (ratio(1, pool.exposure) + pool.dispersion * level) + TINY

    def precision(self, pool: Pool, level: np.ndarray, more: np.ndarray | float = 0.0) -> np.ndarray:
        mean = level * pool.exposure
        return mean / (1 + mean * (pool.dispersion + more))

    def residual(self, level: np.ndarray, expected: np.ndarray) -> np.ndarray:
        return ratio(level - expected, expected)

    def adjusted(self, pool: Pool, shift: np.ndarray) -> Pool:
        factor = np.exp(shift)
        return Pool(pool.level / factor, pool.exposure * factor, pool.dispersion)

    def contrast(self, pool: Pool, base: Pool, dispersion: np.ndarray, jump: np.ndarray) -> Contrast:
        """The log2 fold change, and the signed root of the likelihood ratio of two negative binomial totals."""
        tables = pool.exposure, base.exposure, pool.dispersion, base.dispersion
        e, e0, a, a0 = (np.maximum(table, _LEAST, dtype=pool.level.dtype) for table in tables)
        # The prior count goes to the smaller pool, and to the other in proportion, so that it favours neither.
        prior = _PRIOR_COUNT / np.minimum(e, e0)
        y, y0 = pool.level * e, base.level * e0
        level, base_level = pool.level + prior, base.level + prior
        effect = np.log2(level / base_level)
        se = np.sqrt(1 / (level * e) + 1 / (base_level * e0) + a + a0) / _LN2

        # Real noise has a longer upper tail than the gamma's. At a ratio r, the gamma's deviance is about r^⅓ times
        # the log-normal's, so the higher pool's dispersion, as far as it exceeds the other's, is raised by that much.
        # The lower tail is longer too, by the share of the cells that may be silent, where α exceeds 1.
        power = np.where(effect * (a - a0) > 0, 1, 1 - 1 / np.maximum(dispersion, 1, dtype=a.dtype)) / 3
        longer = (a - a0) * (np.exp(np.abs(effect) * _LN2 * power) - 1)
        a, a0 = a + np.maximum(longer, 0), a0 - np.minimum(longer, 0)
        common = (y + y0) / (e + e0) + _LEAST
        y = np.maximum(y, np.minimum(_LEAST_COUNT, common * e))
        y0 = np.maximum(y0, np.minimum(_LEAST_COUNT, common * e0))
        # The level that fits both best solves a quadratic.
        square, linear, constant = e * e0 * (a + a0), e + e0 - y * a0 * e0 - y0 * a * e, y + y0
        root = np.sqrt(linear * linear + 4 * square * constant) + np.abs(linear)
        common = np.where(linear > 0, 2 * constant / root, root / (2 * square))
        deviance = _deviance(y, common * e, a) + _deviance(y0, common * e0, a0)
        return Contrast(effect, se, np.copysign(np.sqrt(np.maximum(deviance, 0)), effect))


def _deviance(total: np.ndarray, mean: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """In a form that loses no digits where the total is large."""
    gap = total - mean
    change = _log1p(dispersion * gap / (1 + dispersion * mean))
    return 2 * (total * _log1p(gap / mean) - (total + 1 / dispersion) * change)


def _log1p(x: np.ndarray) -> np.ndarray:
    """Finite; and in single precision several times quicker than numpy's, which few processors vectorise."""
    if x.dtype != np.float32:
        return np.log1p(np.maximum(x, 1e-15 - 1))
    rounded = np.maximum(1 + x, 1e-7)
    return np.log(rounded) + (x - (rounded - 1)) / np.maximum(rounded, 0.5)


def pvalues(statistic: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Two-sided, with `df` for each column. Where it is ample, Wallace's transformation is as good as t."""
    few, df = df < AMPLE_DF, df.astype(statistic.dtype)
    pvalue = 2 * ndtr(-np.sqrt((df - 0.5) * _log1p(statistic**2 / df)))
    pvalue[:, few] = 2 * stdtr(df[few], -np.abs(statistic[:, few]))
    return pvalue
