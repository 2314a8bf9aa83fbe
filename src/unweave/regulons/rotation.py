"""A first guess at unnamed sources: the combinations of principal components that put most genes near zero.

Nothing here depends on the order of the genes.
"""

import numpy as np
from scipy.special import entr

from unweave.core.lowrank import leading_eigenvectors, noise_edge, rank_above_noise
from unweave.core.parallel import map_tasks
from unweave.core.products import cross_product, product, row_blocks
from unweave.core.rotation import varimax
from unweave.regulons.model import BACKGROUND_SHARE, CROWDED, LIGHT_TAILS, Scores
from unweave.regulons.noise import gene_variances, moderated

_MOST_STEPS, _SETTLED = 60, 1e-5
_MOST_CROWDED, _MOST_GENES, _PLANES_A_COLUMN = 16, 1500, 30
_FLATTEST = 0.05
_BANDS = np.geomspace(0.4, 0.03, 20)


def leading_scores(scores: Scores, least: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's noise variance by factor analysis, at `least` that; and the components above it, in its units.

    A gene's whole variance is more than its noise, so the rank grows from below. From above, with more samples than
    genes, each small error in a variance would become a component and make itself worse.
    """
    squares, shape = scores.squares(), (len(least), round(scores.freedom))
    variance, most = gene_variances(squares, scores.freedom * scores.seen), max(min(shape) * 4 // 5, 1)
    for _ in range(_MOST_STEPS // 3):
        even = scores.values / np.sqrt(variance)[:, None]
        eigenvalues, axes = leading_eigenvectors(cross_product(even, even))
        removed = np.arange(len(eigenvalues))
        rank = np.cumprod(eigenvalues > noise_edge(*(np.maximum(n - removed, 1) for n in shape))).sum()
        above = rank_above_noise(eigenvalues, squares @ (1 / variance), shape)
        if 2 * shape[1] < shape[0] and above <= most:  # few samples make the edge too wide for such errors to pass
            rank = above
        components = product(even, axes[:, : np.clip(rank, 1, most)])
        taken = components[:, : min(rank, int(BACKGROUND_SHARE * min(shape)))] ** 2
        leverage = np.minimum(taken @ (1 / eigenvalues[: taken.shape[1]]), 0.9)
        left = np.maximum(squares - taken.sum(axis=1) * variance, 0) / (1 - leverage)
        last, variance = variance, moderated(left, (scores.freedom - taken.shape[1]) * scores.seen) + least
        if np.mean(np.log(variance / last) ** 2) < 0.02**2:
            break
    return last, components


def first_weights(scores: np.ndarray) -> np.ndarray:
    """Sparse weights in the span of `scores`, whose columns are orthogonal and hold noise of variance 1."""
    size = np.sqrt(np.mean(scores**2, axis=0)) + 1e-30
    weights = varimax(scores / size, tolerance=_SETTLED, most_steps=_MOST_STEPS)
    light = np.mean(np.square(weights**2), axis=0) < LIGHT_TAILS
    weights[:, light] = _independent(weights[:, light])
    cut = 6 * np.quantile(np.abs(weights), 0.25, axis=0) / 0.32  # in standard deviations of the weights near zero
    crowded = np.mean(np.square(weights**2), axis=0) < CROWDED
    cut[crowded] = 1.5
    if 1 <= crowded.sum() <= _MOST_CROWDED:
        some = weights[:, crowded]
        noise = np.sqrt(np.mean(np.sum((some.T @ scores / len(scores) / size**2) ** 2, axis=1)))
        spaced = np.argsort(np.sum(some**2, axis=1))[:: len(some) // _MOST_GENES + 1]
        weights[:, crowded], cut[crowded] = some @ _fullest_planes(some[spaced], noise), 2.5 * noise
    weights = np.where(np.abs(weights) > cut.clip(0.2, 4), weights, 0)
    return weights[:, weights.any(axis=0)]


def _independent(white: np.ndarray) -> np.ndarray:
    """The columns turned until each is far from normal, with heavy tails or light ones (Hyvärinen 1999).

    These are Newton steps, kept short between columns that are nearly normal, where rounding would decide the way.
    """
    for _ in range(_MOST_STEPS // 2):
        sums = sum(map_tasks(_slope_moments, [white[rows] for rows in row_blocks(len(white))]), np.zeros(1))
        moments = sums[:-1] / len(white)
        curvature = np.diag(moments) - 1 + sums[-1] / len(white)
        moments *= np.sign(curvature)
        turn = (moments - moments.T) / np.maximum(np.add.outer(abs(curvature), abs(curvature)), _FLATTEST)
        left, _, right = np.linalg.svd(np.eye(len(turn)) + turn / max(1, 2 * np.abs(turn).max(initial=0)))
        white = product(white, left @ right)
        if np.abs(turn).max(initial=0) < 0.01:
            break
    return white


def _slope_moments(rows: np.ndarray) -> np.ndarray:
    """`rowsᵀ tanh(rows)`, and below it the sums of `tanh²`."""
    slope = np.tanh(rows)
    return np.vstack([rows.T @ slope, np.einsum("ij,ij->j", slope, slope)])


def _fullest_planes(white: np.ndarray, noise: float) -> np.ndarray:
    """Unit normals, as columns, of independent hyperplanes that hold many genes: a source's zeros lie on one.

    Each search starts through a few genes and narrows its band down to the noise.
    """
    n_genes, n = white.shape
    picks = white[np.random.default_rng(0).random((_PLANES_A_COLUMN * n, n_genes)).argsort()[:, : n - 1]]
    normals = np.hstack([np.eye(n), np.linalg.svd(picks)[2][:, -1].T])
    products = (white[:, :, None] * white[:, None, :]).reshape(n_genes, -1)
    for band in np.maximum(_BANDS, 1.5 * noise):
        near = np.exp(-0.5 * np.minimum((white @ (normals / band)) ** 2, 50))
        moments = (near.T @ products).reshape(-1, n, n) + 1e-4 * np.eye(n)
        normals = np.linalg.solve(moments, normals.T[:, :, None])[:, :, 0].T
        normals /= np.linalg.norm(normals, axis=0)

    normals = np.hstack([np.eye(n), normals])
    entropy = _entropy(np.abs(white @ normals), np.clip(noise, 0.1, 0.3))
    chosen, left = [], normals.copy()
    for _ in range(n):  # the likelihood of a set of planes is that of each, plus the log determinant of the normals
        novelty = np.linalg.norm(left, axis=0)
        chosen.append(best := np.argmax(np.log(novelty + 1e-12) - entropy))
        left -= np.outer(left[:, best], left[:, best] @ left) / novelty[best] ** 2
    return normals[:, chosen]


def _entropy(sizes: np.ndarray, width: float) -> np.ndarray:
    """Of each column's histogram."""
    n_bins = int(5 / width)
    bins = np.minimum(sizes / width, n_bins - 1).astype(int) + n_bins * np.arange(sizes.shape[1])
    shares = np.bincount(bins.ravel(), minlength=n_bins * sizes.shape[1]).reshape(-1, n_bins) / len(sizes)
    return entr(shares).sum(axis=1)
