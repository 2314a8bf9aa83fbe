"""The posterior of each weight given the activities, one gene at a time (mean field, so no choice is ever hard)."""

import numpy as np

from unweave.core.jit import compiled
from unweave.core.parallel import map_tasks
from unweave.core.products import row_blocks
from unweave.regulons.model import Stated

_NEGLIGIBLE, _SMALL_MOVE = 0.01, 0.5  # a probability, and a change in standard errors


@compiled
def posterior(
    score: float, precision: float, chance: float, up: float, hump: float, width: float, tail: float
) -> tuple[float, float, float, float, float]:
    """For the likelihood `exp(score a − precision a² / 2)` and the prior π, u, m and w.

    Returns the probabilities that the edge activates and that it represses, the weight's mean in either case, and
    its variance in both. With a `tail` of `1 / ν`, the z-score of a gene with no edge follows Student's t.
    """
    variance = 1 / (precision + 1 / width)
    above, below = variance * (score + hump / width), variance * (score - hump / width)
    common = -(hump**2) / width / 2
    if tail:
        square = score**2 / precision
        common -= square / 2 - (1 + tail) / tail / 2 * np.log1p(square * tail) - tail / 4
    rising, falling = common + above**2 / variance / 2, common + below**2 / variance / 2
    largest, odds = max(rising, falling, 0.0), chance / (1 - chance) * np.sqrt(variance / width)
    rising, falling = odds * up * np.exp(rising - largest), odds * (1 - up) * np.exp(falling - largest)
    total = rising + falling + np.exp(-largest)
    return rising / total, falling / total, above, below, variance


@compiled
def posteriors(scores: np.ndarray, precisions: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """`posterior` for each pair, as five rows. `priors` has the rows π, u, m and w."""
    found = np.empty((5, len(scores)))
    for at in range(len(scores)):
        chance, up, hump, width = priors[0, at], priors[1, at], priors[2, at], priors[3, at]
        for row, value in enumerate(posterior(scores[at], precisions[at], chance, up, hump, width, 0.0)):
            found[row, at] = value
    return found


def regress_genes(
    scores: np.ndarray,
    gram: np.ndarray,
    precision: np.ndarray,
    priors: np.ndarray,
    stated: Stated,
    beliefs: np.ndarray,
    means: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's regression on the sources. `scores` is `Y Σ⁻¹ Pᵀ`, `gram` is `P Σ⁻¹ Pᵀ` and `precision` `1 / v`.

    `priors` has a row for each source: π, u, m, w and the tail. The pairs in `stated` have their own π and u, in the
    rows of `beliefs`. The weights' `means` are updated in place, and what they explain is taken from the `scores`.
    Returns each pair's probability; and by source the expected number of activations, sum of `|a|` and sum of `a²`.
    """
    probability, starts = np.zeros(means.shape), np.searchsorted(stated.genes, np.arange(len(means) + 1))

    def regress(genes: slice) -> np.ndarray:
        own = scores[genes], precision[genes], means[genes], probability[genes]
        return _regress(*own, gram, priors, starts[genes.start :], stated.sources, beliefs)

    return probability, sum(map_tasks(regress, row_blocks(len(means))), np.zeros((3, len(gram))))


@compiled
def _regress(
    scores: np.ndarray,
    precisions: np.ndarray,
    means: np.ndarray,
    probability: np.ndarray,
    gram: np.ndarray,
    priors: np.ndarray,
    starts: np.ndarray,
    sources: np.ndarray,
    beliefs: np.ndarray,
) -> np.ndarray:
    n = len(gram)
    sums, moments, chance, up = np.zeros((3, n)), np.zeros((3, n)), np.empty(n), np.empty(n)
    for gene in range(len(scores)):
        left, mean, precision = scores[gene], means[gene], precisions[gene]
        for j in range(n):
            chance[j], up[j] = priors[j, 0], priors[j, 1]
            held = mean[j]
            if held:
                for k in range(n):
                    left[k] -= held * gram[j, k]
        for pair in range(starts[gene], starts[gene + 1]):
            chance[sources[pair]], up[sources[pair]] = beliefs[pair, 0], beliefs[pair, 1]
        for turn in range(3):
            moved = False
            for j in range(n):
                score, own = (left[j] + mean[j] * gram[j, j]) * precision, gram[j, j] * precision
                if mean[j] == 0 and (turn > 0 or chance[j] == 0 or (chance[j] < 0.05 and score**2 < 4 * own)):
                    continue  # a rare edge with |z| under 2 is not worth the time
                rising, falling, above, below, within = posterior(
                    score, own, chance[j], up[j], priors[j, 2], priors[j, 3], priors[j, 4]
                )
                change = (rising * above + falling * below) * (rising + falling > _NEGLIGIBLE) - mean[j]
                if change:
                    for k in range(n):
                        left[k] -= change * gram[j, k]
                mean[j] += change
                moved |= change**2 * own > _SMALL_MOVE**2
                probability[gene, j], moments[0, j] = rising + falling, rising
                moments[1, j] = rising * above - falling * below
                moments[2, j] = rising * (above**2 + within) + falling * (below**2 + within)
            if not moved:
                break
        for row in range(3):
            for j in range(n):
                sums[row, j] += moments[row, j]
                moments[row, j] = 0
    return sums
