"""Whether a column changes the effects themselves, as an inducer does."""

import numpy as np
from scipy.special import fdtrc, fdtri, ndtri

from unweave.effects.design.layout import gathering, indicator
from unweave.effects.fit.variances import moderated
from unweave.effects.model import ALPHA, AMPLE_DF, TELLING_COUNT, TINY, ratio

_LEAST_DIFFERENCE = 0.5  # between the effects in two levels: on the log scale for counts, else in SDs of a sample


def changed_effects(values: np.ndarray, depth: np.ndarray | None, group: np.ndarray, level: np.ndarray) -> int:
    """The number of the pilot's effects that differ clearly and by much between the levels.

    Group 0 is the controls. Only counts have a `depth`.
    """
    sizes = (gathering(group) @ indicator(level)).toarray()
    telling = np.count_nonzero((sizes > 1) & (sizes[0] > 1), axis=1) > 1
    if not telling[1:].any():
        return 0
    counts = depth is not None
    n, mean, variance = _moments(values, depth, np.where(telling, np.cumsum(telling) - 1, -1)[group], level)
    df = np.maximum(n - 1, 0)
    if counts:  # on the log scale, whose variance grows where counts are fewer than usual
        usual = ratio((n * mean).sum(axis=0), n.sum(axis=0))
        enough = n * np.maximum(mean, mean[0]) >= TELLING_COUNT
        mean = mean + ratio(0.5, n)
        variance, fewer, mean = ratio(variance, mean**2), np.maximum(ratio(usual, mean), 1), np.log(mean + TINY)
    else:
        enough, fewer = n > 0, np.ones(1)
    total_df = df.sum(axis=(0, 1)) * np.ones(mean.shape[2])
    pooled = ratio((df * variance).sum(axis=(0, 1)), total_df)
    pooled, gained = moderated(pooled, total_df, (n * mean).sum(axis=(0, 1)) / n.sum(axis=(0, 1)).clip(1))
    in_level = ((df * variance).sum(axis=0) + AMPLE_DF * pooled) / (df.sum(axis=0) + AMPLE_DF)
    error = ratio(np.maximum(in_level * fewer, variance * (df >= AMPLE_DF / 3)), n)

    effect, weight = mean[1:] - mean[0], ratio((n[1:] > 1) & (n[0] > 1) & enough[1:], error[1:] + error[0])
    if effect.shape[2] >= AMPLE_DF:  # library sizes may shift all genes
        effect -= np.median(effect, axis=2, keepdims=True)
    effect -= ratio((weight * effect).sum(axis=1), weight.sum(axis=1))[:, None]
    rank = np.maximum(np.count_nonzero(weight, axis=1) - 1, 0)
    if not rank.any():
        return 0
    # Wells make all effects differ a little, so each is held against the typical one.
    f, medians = ratio((weight * effect**2).sum(axis=1), rank), fdtri(np.arange(rank.max() + 1), 1 / ALPHA, 0.5)
    f /= max(np.median(f[rank > 0] / medians[rank[rank > 0]]), 1)
    surely = (np.abs(effect) + ndtri(ALPHA) * np.sqrt(ratio(1, weight))) * (weight > 0)
    rows, genes = np.nonzero((rank > 0) & (2 * surely.max(axis=1) > _LEAST_DIFFERENCE * (1 if counts else pooled**0.5)))
    pvalues = fdtrc(rank[rows, genes], (total_df + gained)[genes], f[rows, genes])
    return int(np.sum(pvalues < ALPHA / np.count_nonzero(rank)))


def _moments(values: np.ndarray, depth: np.ndarray | None, group: np.ndarray, level: np.ndarray) -> list[np.ndarray]:
    """Groups × levels × genes: the number of samples, their mean and their variance."""
    shape = group.max() + 1, level.max() + 1, -1
    values = values[:, :: shape[0] * shape[1] // len(values) + 1]  # so that the tables stay as small as the pilot
    members = gathering(np.where(group >= 0, group * shape[1] + level, -1), shape[0] * shape[1])
    present = ~np.isnan(values)
    if depth is not None:
        values = values * (depth.mean() / depth).astype(np.float32)[:, None]
    else:
        values = values - np.nan_to_num(values).sum(axis=0) / present.sum(axis=0).clip(1).astype(np.float32)
    if not present.all():
        values = np.nan_to_num(values)
    n = members @ (present[:, :1] if present.all() else present).astype(np.float32)
    mean = ratio(members @ values, n)
    variance = ratio(np.maximum(members @ values**2 - n * mean**2, 0), n - 1)
    return [table.reshape(shape) for table in (n, mean, variance)]
