"""Noise that many genes share, as a hidden cell type or the quality of a library makes it.

Without any effect, a perturbation's z-scores are `L f` and noise of their own, for `L` the genes' correlations with the
axes along which replicates vary, and `f` standard normal. One unlucky `f` makes many false calls at once. Where `f` is
within chance and accounts for a good part of the calls, each of them must also hold without `L f`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from unweave.core.fdr import qvalues_from_pvalues
from unweave.core.lowrank import principal_components
from unweave.effects.model import AMPLE_DF, CLEAR, UNMOVED, ratio

_MOST_AXES = 10
_GOOD_PART = 0.5  # of a perturbation's large z-scores; real effects in bulk data have up to a quarter along the axes
_REAL, _CHANCE = 0.01, 0.1  # the q-values of a shift between which more and more of it is put down to chance
_SCORE_SD = 1.15  # of `f` as it is estimated, in real cells with random labels


@dataclass(frozen=True)
class Axes:
    genes: np.ndarray
    #: `L`, genes × axes; and the share of each axis that is not the noise of its estimate.
    loadings: np.ndarray
    reliability: np.ndarray
    df: int
    #: Whether the samples fall into separate groups along some axis.
    separating: bool

    def z_scores(self, effect: np.ndarray, se: np.ndarray) -> np.ndarray:
        return np.nan_to_num(effect[:, self.genes] / se[:, self.genes])

    def without_chance(self, z: np.ndarray) -> np.ndarray:
        """The sizes of the z-scores of `genes`, or less where they rest on a shift that chance may have made."""
        scores = self._scores(z)
        shift, n_axes = scores @ self.loadings.T, scores.shape[1]
        largest = np.abs(scores).max(axis=1) / _SCORE_SD
        qvalue = qvalues_from_pvalues(2 * n_axes * stdtr(self.df - n_axes + 1, -largest))
        by_chance = np.clip(np.log(np.maximum(qvalue / _REAL, 1)) / np.log(_CHANCE / _REAL), 0, 1)
        weight = (by_chance * np.clip(_part(shift, z) / _GOOD_PART, 0, 1) ** 2)[:, None]
        own = np.maximum(1 - (self.loadings**2).sum(axis=1), 0) * self.df / (self.df - n_axes)
        own = (own * self.df + 4 * own.mean()) / (self.df + 4)  # few residuals gauge it poorly
        left = (z - weight * shift) * np.sign(z) / np.sqrt(1 - weight * (1 - own))
        return np.minimum(np.abs(z), np.maximum(left, UNMOVED))

    def suspect(self, z: np.ndarray) -> np.ndarray:
        """The perturbations whose clear effects follow the axes, if these part cell types or few samples gauge them."""
        along = _part(self._scores(z) @ self.loadings.T, z) > _GOOD_PART * 0.8
        return (self.separating or self.df < AMPLE_DF) & along & (np.sum(np.abs(z) > CLEAR, axis=1) > 2)

    def _scores(self, z: np.ndarray) -> np.ndarray:
        """`f` by Huber's regression, so that a few real effects do not set it."""
        inverse = ratio(self.loadings, (self.loadings**2).sum(axis=0))
        scores = np.zeros((len(z), inverse.shape[1]))
        for _ in range(6):
            scores += np.clip(z - scores @ self.loadings.T, 1 - CLEAR, CLEAR - 1) @ inverse
        return scores / self.reliability


def find_axes(residuals: np.ndarray, df: int, genes: np.ndarray, controls: np.ndarray) -> Axes | None:
    """From samples × `genes`, around the means of their perturbations and covariates, and a mask of the controls."""
    if df < 2 or len(genes) < AMPLE_DF:
        return None
    scaled = ratio(residuals, np.linalg.norm(residuals, axis=0))
    found = principal_components(scaled, min(_MOST_AXES, df // 2), (df, len(genes)))
    eigenvalues, scores = found.eigenvalues[: found.rank()], found.left[:, : found.rank()] * np.sqrt(len(scaled))
    noise = (found.total - eigenvalues.sum()) / (df - len(eigenvalues))
    # Cells that escape their knockdown make axes too, but the controls do not vary along these.
    kept = np.flatnonzero(eigenvalues * (np.var(scores[controls], axis=0) if controls.sum() >= AMPLE_DF else 1) > 2)
    if not len(kept):
        return None
    eigenvalues, scores = eigenvalues[kept], scores[:, kept]
    # Kurtosis less squared skewness is 3 for normal scores, with the variance 24 / df, and 1 for two points.
    separating = min((scores**4).mean(axis=0) - (scores**3).mean(axis=0) ** 2) < 2.4 - 2 * np.sqrt(24 / df)
    reliability = np.maximum(1 - noise / eigenvalues, 0.3)
    return Axes(genes, found.right[kept].T * np.sqrt(eigenvalues), reliability, df, separating)


def _part(shift: np.ndarray, z: np.ndarray) -> np.ndarray:
    """For each row, the share of its large z-scores that `shift` makes."""
    large = np.clip(np.abs(z) - (CLEAR - 1.5), 0, 1)
    return (large * shift * ratio(z, z**2)).sum(axis=1) / np.maximum(large.sum(axis=1), 1)
