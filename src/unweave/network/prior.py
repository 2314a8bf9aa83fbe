"""What an edge looks like before its own evidence is seen, learned from all pairs together.

Only a regulator's own conditions teach the prior. A gene that merely moves with a hub fits the hub's targets in all
other conditions, and would otherwise be taken for a hub itself.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, ndtr

from unweave.core.parallel import map_tasks
from unweave.network.model import CLEAR, LEAST_VARIATION, MOST_VARIATION, WIDE_RATIO, WIDE_SHARE, Slab
from unweave.network.responses import Responses

_SELECTED, _RAMP = 3.0, 0.3  # pairs teach the sizes of weights from about this z-score on
_HEAD_START = 12  # the precision of the first guesses at the logs of the slab's size and variation
_SHIFT = 0.01  # of those logs, for their derivatives
_LOG_FACTORS = np.arange(0, 20, 0.25)


@dataclass(frozen=True, kw_only=True)
class EdgePrior:
    """Each regulator has its own rate of edges, and the logits of the rates are normal, so that hubs are learned."""

    rate: np.ndarray
    rate_without: np.ndarray  # as it would be known without one of the regulator's sure edges
    centre: float  # of the logits
    sd: float
    slab: Slab
    first_size: float
    least_size: float  # weaker edges could not be told from noise

    @classmethod
    def first(cls, responses: Responses) -> Self:
        effect, n = responses.effect, len(responses.gene)
        least = 2 * float(np.sqrt(np.quantile(responses.typical_noise, 0.25)))
        scores = np.abs(effect) / np.sqrt(responses.noise)
        seen = scores > CLEAR - 3 * _RAMP  # the clear effects' geometric mean, which none changes by a jump
        weight = ndtr((scores[seen] - CLEAR) / _RAMP)
        size = max(float(np.exp((weight @ np.log(np.abs(effect[seen])) + np.log(least)) / (weight.sum() + 1))), least)
        rate = np.full(n, min(2 / n, 0.1))
        slab, centre = Slab(size, size**2 / 4), float(np.log(rate[0] / 2))
        return cls(rate=rate, rate_without=rate, centre=centre, sd=1, slab=slab, first_size=size, least_size=least)

    def learned(self, estimate: np.ndarray, variance: np.ndarray, blocks: list[slice]) -> Self:
        """From each pair's weight by its regulator's own conditions, and its variance: genes × regulators."""
        slab = self._sizes(estimate, variance)
        grid, n = np.linspace(np.log(1e-3 / len(estimate)), 0, 64), len(self.rate)
        likelihood = _rate_likelihood(estimate, variance, slab, expit(grid), blocks)
        centre, sd = self.centre, self.sd
        for _ in range(30):  # expectation-maximisation, from weak priors of one regulator a gene and an sd of 1
            prior = np.exp(-0.5 * ((grid - centre) / sd) ** 2) + 1e-100
            counts = prior * (1 / (likelihood @ prior) @ likelihood)
            centre = (4 * counts @ grid + np.log(min(1 / n, 0.05))) / (4 * n + 1)
            sd = np.sqrt((counts @ (grid - centre) ** 2 + 5) / (n + 5))
        posterior = likelihood * prior / (likelihood @ prior)[:, None]
        rate, without = posterior @ expit(grid), 1 / (posterior @ (1 / expit(grid)))
        return replace(self, rate=rate, rate_without=without, centre=centre, sd=sd, slab=slab)

    def _sizes(self, estimate: np.ndarray, variance: np.ndarray) -> Slab:
        """One Newton step for the slab, from the clear pairs, allowing for the chance that each was clear."""
        place = clear_pairs(estimate, variance, _SELECTED - 2 * _RAMP)
        estimate, variance, rate = estimate[place].astype(float), variance[place].astype(float), self.rate[place[1]]
        se, blur = np.sqrt(variance), 1 + _RAMP**2
        selected, null = ndtr((np.abs(estimate) / se - _SELECTED) / _RAMP), np.exp(-0.5 * estimate**2 / variance) / se

        def support(point: np.ndarray) -> np.ndarray:
            slab = Slab(np.exp(point[0]), np.exp(2 * point.sum()))
            near, wide = np.sqrt(blur * variance + slab.variance), np.sqrt(blur * variance + WIDE_RATIO * slab.square)
            clear = (1 - WIDE_SHARE) * sum(ndtr((side * slab.size - _SELECTED * se) / near) for side in (1, -1))
            clear += 2 * WIDE_SHARE * ndtr(-_SELECTED * se / wide)
            chance = (1 - rate) * 2 * ndtr(-_SELECTED / blur**0.5) + rate * clear
            return np.log(((1 - rate) * null + rate * slab.density(estimate, variance)) / chance + 1e-300)

        point = np.log([self.slab.size, self.slab.variance**0.5 / self.slab.size])
        shifts, first = _SHIFT * np.eye(2), np.log([self.first_size, 0.5])
        supports = np.array(list(map_tasks(support, [point, *(point + shifts), *(point - shifts)])))
        here, up, down = np.split(supports, [1, 3])
        scores = (up - down) / (2 * _SHIFT)
        # Weights that are more alike than the slab allows have small scores, which alone would make steps overshoot.
        information = np.maximum((2 * here - up - down) @ selected / _SHIFT**2, scores**2 @ selected)
        step = (scores @ selected + _HEAD_START * (first - point)) / (information + _HEAD_START)
        size, ratio = np.exp(point + step.clip(-0.3, 0.3)).tolist()
        size = max(size, self.least_size)
        return Slab(size, (size * min(max(ratio, LEAST_VARIATION), MOST_VARIATION)) ** 2)


def clear_pairs(estimate: np.ndarray, variance: np.ndarray, z_score: float) -> tuple[np.ndarray, np.ndarray]:
    """The genes and the regulators of the estimates that pass this z-score."""
    return np.divmod(np.flatnonzero(estimate**2 > z_score**2 * variance), estimate.shape[1])


def _rate_likelihood(
    estimate: np.ndarray, variance: np.ndarray, slab: Slab, rates: np.ndarray, blocks: list[slice]
) -> np.ndarray:
    """Regulators × `rates`. Bayes factors above 1 are counted in bins, and the others through their mean."""
    n_genes, n = estimate.shape

    def count(genes: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        factors = slab.factors(estimate[genes], variance[genes])
        large = np.flatnonzero(factors > 1)
        place = np.minimum(np.log(factors.ravel()[large]), _LOG_FACTORS[-2]) / _LOG_FACTORS[1]
        low = (large % n * len(_LOG_FACTORS) + place.astype(int)).astype(np.int32)
        return low, (place % 1).astype(np.float32), np.maximum(1 - factors, 0).sum(axis=0, keepdims=True)

    low, over, against = map(np.concatenate, zip(*map_tasks(count, blocks), strict=True))
    size = n * len(_LOG_FACTORS)
    counts = (np.bincount(low, 1 - over, size) + np.bincount(low + 1, over, size)).reshape(n, -1)
    against = against.sum(axis=0)
    others = n_genes - counts.sum(axis=1, keepdims=True) + 1e-3
    support = counts @ np.log1p(np.expm1(_LOG_FACTORS)[:, None] * rates)
    support += others * np.log1p(-rates * against[:, None] / others)
    return np.exp(support - support.max(axis=1, keepdims=True)) + 1e-200
