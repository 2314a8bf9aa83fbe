"""Telling hidden programs apart.

The effects fix only the sum of the programs: any invertible turn of their genes can be undone in their drivers. Zeros
decide, on either side, so the turn is the one under which both sides are likeliest as spike and slab. It is sought from
two unrelated starts, and a program is known as far as the two agree.
"""

import numpy as np
from scipy.linalg import polar, qr
from scipy.special import expit, logit

from unweave.core.rotation import varimax
from unweave.network.model import CLEAR

_SPIKE = 0.1  # the variance of a column's zeros, over its mean square: wide, so that they pull from afar
_MOST_STEPS, _SETTLED, _LONGEST = 60, 3e-3, 0.4


def separated(weights: np.ndarray, drives: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The turn of `weights`, genes × programs; and each turned program's squared cosine with the other start's.

    `drives` are regulators × programs, as the search found them by their overlaps. `noise` is each gene's variance.
    """
    n = weights.shape[1]
    if n < 2 or np.linalg.matrix_rank(weights) < n:  # one is known, and more than the genes can hold are not
        return np.eye(n), np.full(n, float(n == 1))
    # All clear genes weigh alike. Otherwise a few precise ones that two programs share would turn them half way.
    squares = np.sum(weights @ (drives.T @ drives) * weights, axis=1)
    genes = weights / np.sqrt(noise + squares / CLEAR**2)[:, None]
    found = [_likeliest(genes, drives, start) for start in (np.eye(n), _by_genes(genes))]
    (_, best), (_, other) = sorted(found, key=lambda pair: -pair[0])
    first, second = (turned / np.linalg.norm(turned, axis=0) for turned in (genes @ best, genes @ other))
    return best, np.max((first.T @ second) ** 2, axis=1)


def _by_genes(genes: np.ndarray) -> np.ndarray:
    """The turn of varimax. It starts through the most distinct genes, since rounding can decide on principal axes."""
    white = np.linalg.svd(genes, full_matrices=False)[0]
    anchors = qr(white.T, mode="r", pivoting=True)[1][: white.shape[1]]
    turned = varimax(white @ polar(white[anchors].T)[0], tolerance=1e-6, most_steps=_MOST_STEPS)
    return np.linalg.lstsq(genes, turned, rcond=None)[0]


def _likeliest(genes: np.ndarray, drives: np.ndarray, turn: np.ndarray) -> tuple[float, np.ndarray]:
    """The log likelihood and the turn at the nearest maximum, by Newton steps for each pair of programs."""
    n, (by_gene, by_drive) = len(turn), (_Columns(len(turn)), _Columns(len(turn)))
    for _ in range(_MOST_STEPS):
        turn = turn / np.linalg.norm(genes @ turn, axis=0)
        first, second = by_gene.fit(genes @ turn), by_drive.fit(drives @ np.linalg.inv(turn).T)
        slope, curvature = first[0] - second[0].T, first[1] + second[1].T  # p's genes into q take q's drives from p
        coupling = np.minimum(len(genes) + len(drives), 0.9 * np.sqrt(curvature * curvature.T))
        step = (coupling * slope.T - curvature.T * slope) / (curvature * curvature.T - coupling**2) * (1 - np.eye(n))
        if np.abs(step).max() < _SETTLED:
            break
        turn = turn + turn @ step * min(0.7, _LONGEST / float(np.linalg.norm(step, 2)))
    volume = (len(genes) - len(drives)) * np.linalg.slogdet(turn)[1]
    return by_gene.likelihood + by_drive.likelihood + volume, turn


class _Columns:
    """One side's columns, each as a mixture of a spike and a slab. One without zeros is all slab, and has no say."""

    def __init__(self, n: int) -> None:
        self.rate, self.likelihood = np.full(n, 0.5), 0.0

    def fit(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One step for the rates. Returns the slope and the curvature of the cost of adding column p to column q."""
        squares = table**2
        size = squares.mean(axis=0)
        spike, slab = _SPIKE * size, (1 - (1 - self.rate) * _SPIKE) / self.rate * size
        log_odds = logit(self.rate) + (np.log(spike / slab) + squares * (1 / spike - 1 / slab)) / 2
        chance = expit(log_odds)
        self.likelihood = np.sum(np.log(self.rate / np.sqrt(slab) / chance) - squares / slab / 2)
        self.rate = (chance.sum(axis=0) + 1) / (len(table) + 2)
        precision = chance / slab + (1 - chance) / spike
        return table.T @ (precision * table), squares.T @ precision
