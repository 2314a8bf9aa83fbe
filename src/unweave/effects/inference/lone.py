"""Effects that rest on one guide, one donor or one sample, as off-target effects and outliers do.

Let π be the share of all tests in which one level of a term alone makes a clear effect. Without any true effect, such
a level and siblings as far out as those seen then have the chance π P(Z > z of the siblings). No p-value is smaller.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from unweave.effects.design.layout import GUIDE
from unweave.effects.fit.units import of_genes
from unweave.effects.inference.contrasts import Comparison
from unweave.effects.model import CLEAR, UNMOVED, Pool, ratio
from unweave.screen.annotations import crossed, first_places


@dataclass(frozen=True)
class Siblings:
    """For some effects, the z-score with all levels of a term and without the one that adds the most to it."""

    term: str
    rows: np.ndarray
    genes: np.ndarray
    z: np.ndarray
    without: np.ndarray


def siblings(comparison: Comparison, genes: slice, pools: tuple[Pool, Pool], statistic: np.ndarray) -> list[Siblings]:
    units, grouping = comparison.fit.units, comparison.rows
    rows, columns = np.nonzero(np.abs(statistic) > CLEAR - 1)
    if not units.layout.terms or not len(rows):
        return []
    own, base = (
        Pool(*(np.broadcast_to(table, statistic.shape)[rows, columns] for table in vars(one).values())) for one in pools
    )
    middle = ratio(own.level * own.exposure + base.level * base.exposure, own.exposure + base.exposure)
    variance, base_variance = (units.family.variance(one, middle) for one in (own, base))
    z, columns = statistic[rows, columns], columns + genes.start

    entry, unit = grouping.members[rows].nonzero()
    pool, variances = units.pool(columns[entry], unit), of_genes(comparison.fit.noise.variances, columns[entry])
    weight, found = units.weights(pool, variances, units.mean[columns[entry]], unit), []
    for name, level in units.layout.terms.items():
        pair = crossed(entry, level[unit])
        of_pair = entry[first_places(pair)]
        weights, totals = np.bincount(pair, weight), np.bincount(pair, weight * pool.level)
        left = np.bincount(of_pair, weights)[of_pair] - weights
        others = ratio(np.bincount(of_pair, totals)[of_pair] - totals, left) - base.level[of_pair]
        others /= np.sqrt(variance[of_pair] * (1 + ratio(weights, left)) + base_variance[of_pair]) * np.sign(z[of_pair])
        without = np.full(len(rows), np.inf)
        np.minimum.at(without, of_pair, np.where(left > 1e-9 * weights, others, np.inf))
        found.append(Siblings(name, rows, columns, np.abs(z), without))
    return found


def least_pvalues(
    found: list[Siblings], own_genes: np.ndarray, n_tests: int
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Rows, genes and bounds. `own_genes` holds each row's target, or -1.

    Guides that fail to change their own target are not expected to bear anything out.
    """
    bounds = []
    for name in dict.fromkeys(part.term for part in found):
        parts = [(part.rows, part.genes, part.z, part.without) for part in found if part.term == name]
        rows, genes, z, without = map(np.concatenate, zip(*parts, strict=True))
        failing = (genes == own_genes[rows]) & (2 * without < z) & (z > CLEAR)
        judged = (genes != own_genes[rows]) & ~(np.isin(rows, rows[failing]) & (name == GUIDE))
        share = np.sum(judged & (z > CLEAR) & (without < UNMOVED)) / n_tests
        bounds.append((rows[judged], genes[judged], share * ndtr(-without[judged]) / ndtr(UNMOVED)))
    return bounds
