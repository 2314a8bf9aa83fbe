"""What the sources leave: a variance for each gene, and the covariance `Σ` between samples that all genes share."""

from dataclasses import dataclass

import numpy as np

from unweave.core.lowrank import leading_eigenvectors, noise_edge, rank_above_noise
from unweave.core.products import cross_product, product
from unweave.core.shrinkage import moderate_variances
from unweave.regulons.model import BACKGROUND_SHARE, VARIANCE_FLOOR, Scores


@dataclass(frozen=True)
class Background:
    """`Σ` has the eigenvalues `variances` along the columns of `axes`. After the first `rank` they are `white`."""

    axes: np.ndarray
    variances: np.ndarray
    rank: int
    white: float

    def divide(self, rows: np.ndarray) -> np.ndarray:
        """`rows @ Σ⁻¹`."""
        return rows @ self.axes / self.variances @ self.axes.T

    def squares(self, rows: np.ndarray) -> np.ndarray:
        """`x Σ⁻¹ xᵀ` for each row."""
        along = product(rows, self.axes[:, : self.rank]) ** 2 @ (1 / self.white - 1 / self.variances[: self.rank])
        return np.maximum(np.einsum("ij,ij->i", rows, rows) / self.white - along, 0)


def find_background(
    residuals: np.ndarray, variance: np.ndarray, scores: Scores, uncertainty: np.ndarray | float, least: float
) -> Background:
    """The components of the residuals that stand above white noise, whose variance is at `least` that.

    `uncertainty` is what the weights' posterior variances add to the residuals' Gram matrix.
    """
    even, shape = residuals / np.sqrt(variance)[:, None], (len(residuals), round(scores.freedom))
    eigenvalues, axes = leading_eigenvectors(cross_product(even, even) + uncertainty)
    total = eigenvalues.sum() + scores.rest @ (1 / variance)
    rank = min(rank_above_noise(eigenvalues, total, shape), int(BACKGROUND_SHARE * min(shape)))
    white = max((total - eigenvalues[:rank].sum()) / shape[0] / (scores.freedom - rank), least)
    rank = min(rank, int(np.sum(eigenvalues > max(white * shape[0], least * float(noise_edge(*shape))))))
    return Background(axes, np.where(np.arange(len(axes)) < rank, eigenvalues / shape[0], white), rank, white)


def moderated(squares: np.ndarray, freedom: np.ndarray | float) -> np.ndarray:
    """Variances from sums of squares. One degree of freedom is set aside, since one value cannot tell a gene's noise
    from its response: in a single contrast all genes have the same variance.
    """
    variances = squares / np.maximum(freedom, 1e-3)
    if np.max(freedom) <= 1:
        return np.full(len(squares), variances.mean())
    return moderate_variances(variances, np.where(freedom >= 1.5, freedom - 1, 0))[0]


def gene_variances(squares: np.ndarray, freedom: np.ndarray | float) -> np.ndarray:
    """`moderated`, and never near 0."""
    variances = moderated(squares, freedom)
    return variances + VARIANCE_FLOOR * np.median(variances[variances > 0] if variances.any() else 1)
