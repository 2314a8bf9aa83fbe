"""A table as a product of two sparse ones: `table[g, c] = Σ_p weight[g, p] · activity[c, p] + error`.

The error is Student's, so that one large direct effect makes no member.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from unweave.core.parallel import map_tasks
from unweave.core.products import row_blocks


@dataclass(frozen=True)
class Side:
    """Rows × programs: the posterior of the genes' weights, or of the activities. Fits change it in place."""

    mean: np.ndarray
    square: np.ndarray
    probability: np.ndarray

    @classmethod
    def starting(cls, mean: np.ndarray) -> Self:
        return cls(*np.array([mean, mean**2, np.full(mean.shape, 0.2)], np.float32, order="C"))

    def only(self, kept: np.ndarray) -> "Side":
        return Side(*(np.ascontiguousarray(table[:, kept]) for table in vars(self).values()))

    def towards(self, new: "Side", step: float) -> "Side":
        """A step to the `new` posterior, on the present scale: the product of two sides leaves that free."""
        scale = np.sqrt(self.square.sum(axis=0) / (new.square.sum(axis=0) + 1e-30))
        mean = self.mean + step * (scale * new.mean - self.mean)
        variance = self.variance + step * (scale**2 * new.variance - self.variance)
        return Side(mean, mean**2 + variance, self.probability + step * (new.probability - self.probability))

    @property
    def variance(self) -> np.ndarray:
        return np.maximum(self.square - self.mean**2, 0)

    @property
    def log_odds(self) -> np.ndarray:
        """For each program, the prior log odds of an entry that is not 0."""
        return logit(np.clip(self.probability.mean(axis=0, dtype=float), 1 / (len(self.mean) + 2), 0.5))

    @property
    def slab(self) -> np.ndarray:
        """For each program, the variance of such an entry."""
        return self.square.sum(axis=0, dtype=float) / (self.probability.sum(axis=0) + 1e-9) + 1e-20

    @property
    def reliability(self) -> np.ndarray:
        """For each program, the expected squared cosine between this side and the truth."""
        return np.sum(self.mean**2, axis=0) / (self.square.sum(axis=0) + 1e-30)

    def regress(
        self, table: np.ndarray, precision: np.ndarray, other: np.ndarray, doubt: np.ndarray | None = None
    ) -> np.ndarray:
        """Spike-and-slab regression of each row on the `other` side's means, by mean field, with each program's prior
        learned; `doubt` holds that side's variances, if they are to count. Returns the entries' estimates without their
        prior, and the variances of those."""
        n = other.shape[1]
        first, second = np.triu_indices(n)
        grams, cross = np.empty((n, len(table), n), np.float32), (precision * table) @ other
        grams[first, :, second] = grams[second, :, first] = (precision @ (other[:, first] * other[:, second])).T
        if doubt is not None:
            grams[np.arange(n), :, np.arange(n)] += (precision @ doubt).T
        variances = 1 / (grams[np.arange(n), :, np.arange(n)].T.astype(float) + 1e-20)
        estimates, least = np.zeros_like(variances), 9 * np.median(variances, axis=0)
        for _ in range(3):
            for p, (log_odds, slab) in enumerate(zip(self.log_odds, np.maximum(self.slab, least), strict=True)):
                variance, shrinkage = variances[:, p], slab / (slab + variances[:, p])
                estimate = self.mean[:, p] + (cross[:, p] - np.einsum("ij,ij->i", grams[p], self.mean)) * variance
                chance = expit(log_odds + 0.5 * (shrinkage * estimate**2 / variance - np.log1p(slab / variance)))
                self.mean[:, p], self.probability[:, p] = chance * shrinkage * estimate, chance
                self.square[:, p], estimates[:, p] = chance * shrinkage * (shrinkage * estimate**2 + variance), estimate
        return np.array([estimates, variances])


def student_precision(table: np.ndarray, noise: np.ndarray, genes: Side, drivers: Side, misfit: float) -> np.ndarray:
    """The weight of each entry in the next regression, with four degrees of freedom."""
    precision = np.empty_like(table)

    def weigh(rows: slice) -> None:
        fitted = genes.mean[rows] @ drivers.mean.T
        precision[rows] = 1.25 / (noise[rows] + (misfit * fitted) ** 2 + (table[rows] - fitted) ** 2 / 4)

    list(map_tasks(weigh, row_blocks(len(table))))
    return precision
