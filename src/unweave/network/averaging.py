"""One gene's regression, averaged over every subset of the terms that are in doubt.

With `A = XᵀX + diag(1 / prior variance)` and `h = Xᵀy`, both in units of the error, a subset `S` has the log posterior

    h_Sᵀ A_SS⁻¹ h_S / 2 − log det A_SS / 2 + Σ_S (log odds − log prior variance / 2).

Terms that are certain, or that cannot be afforded, are swept in or out first (Goodnight 1979). A sum over all subsets
of the rest has no path and no start, so two terms that could stand in for each other share their probability.
"""

import numpy as np

from unweave.core.jit import compiled
from unweave.network.model import CERTAIN, MOST_ENUMERATED, Slab, normal_log_factor, slab_log_factor

LOG_ODDS, ESTIMATE, VARIANCE, MEAN, SQUARE = range(5)


@compiled
def average_subsets(
    table: np.ndarray, prior_variance: np.ndarray, prior_odds: np.ndarray, n_edges: int, slab: Slab, room: np.ndarray
) -> np.ndarray:
    """Each term's `LOG_ODDS`, its `ESTIMATE` and `VARIANCE` without its prior, and its posterior `MEAN` and `SQUARE`.

    `table` holds the cross-products of `[X y]`, and is used up. The first `n_edges` terms are drawn from the `slab`,
    for which their normal prior stands in; the ratio of the two joins their odds. Infinite `prior_odds` keep a term.
    """
    n = len(table) - 1
    answer, inside = np.zeros((5, n)), np.ones(n, np.bool_)

    def judge(i: int, precision: float, score: float) -> float:
        answer[VARIANCE, i] = variance = 1 / max(precision - 1 / prior_variance[i], 1e-6 / prior_variance[i])
        answer[ESTIMATE, i] = estimate = score * variance
        if i < n_edges:
            return prior_odds[i] + slab_log_factor(estimate, variance, slab)
        return prior_odds[i] + normal_log_factor(estimate, variance, prior_variance[i])

    odds = answer[LOG_ODDS]
    for i in range(n):
        table[i, i] += 1 / prior_variance[i]
    for i in range(n):
        _sweep(table, i, 1.0)
    dropped = True
    while dropped:
        dropped, n_open = False, 0
        for i in range(n):
            if inside[i]:
                odds[i] = judge(i, -1 / table[i, i], -table[i, n] / table[i, i])
                n_open += odds[i] < CERTAIN
        while n_open > MOST_ENUMERATED:  # the weakest go first, until one turns out to have gained by that
            weakest = 0
            for i in range(n):
                if inside[i] and (not inside[weakest] or odds[i] < odds[weakest]):
                    weakest = i
            pivot = table[weakest, weakest]
            if odds[weakest] > 0 or (
                dropped and judge(weakest, -1 / pivot, -table[weakest, n] / pivot) > odds[weakest] + 1
            ):
                break
            _sweep(table, weakest, -1.0)
            inside[weakest], dropped, n_open = False, True, n_open - 1

    size = min(n_open, MOST_ENUMERATED)
    chosen, base, kept = np.full(size + 1, n), np.zeros(size), inside.copy()
    for a in range(size):
        i = -1
        for j in range(n):
            if kept[j] and (i < 0 or odds[j] < odds[i]):
                i = j
        chosen[a], kept[i] = i, False
        base[a] = odds[i] - normal_log_factor(answer[ESTIMATE, i], answer[VARIANCE, i], prior_variance[i])
        base[a] -= 0.5 * np.log(prior_variance[i])
        _sweep(table, i, -1.0)
    for a in range(size):
        for b in range(a, size + 1):
            room[0, a, b, 0] = table[chosen[a], chosen[b]]
    enumerated, moments = _enumerate(base, room[0], room[1])

    for i in range(n):  # the other terms are linear in the enumerated ones
        shift = square = 0.0
        for a in range(size):
            shift -= table[i, chosen[a]] * moments[a, size]
            for b in range(size):
                square += table[i, chosen[a]] * moments[a, b] * table[i, chosen[b]]
        score, added = table[i, n] - shift, max(square - shift**2, 0.0)
        if kept[i]:
            answer[MEAN, i] = score
            judge(i, 1 / (added - table[i, i]), score / (added - table[i, i]))
        elif not inside[i]:  # what the enumerated terms leave in doubt is noise to it
            information = table[i, i] - 1 / prior_variance[i]
            share = information / (information + added + 1e-300)
            odds[i] = min(judge(i, share * information + 1 / prior_variance[i], share * score), 0.0)
    for a in range(size):
        i, chance = chosen[a], 1 / (1 + np.exp(-enumerated[a]))
        odds[i], answer[MEAN, i] = enumerated[a], -moments[a, size]
        mean = answer[MEAN, i] / chance
        variance = max(moments[a, a] / chance - mean**2, 1e-12 * prior_variance[i])
        judge(i, 1 / variance, mean / variance)
    for i in range(n):
        shrinkage = prior_variance[i] / (prior_variance[i] + answer[VARIANCE, i])
        square = shrinkage * (shrinkage * answer[ESTIMATE, i] ** 2 + answer[VARIANCE, i])
        answer[SQUARE, i] = square / (1 + np.exp(-odds[i]))
    return answer


@compiled
def _sweep(table: np.ndarray, k: int, sign: float) -> None:
    """Take term `k` into the regression, or with a `sign` of -1 out of it."""
    n, inverse, pivot = len(table), 1 / table[k, k], table[k].copy()
    for i in range(n):
        row, factor = table[i], pivot[i] * inverse
        for j in range(n):
            row[j] -= factor * pivot[j]
    for i in range(n):
        table[i, k] = table[k, i] = sign * pivot[i] * inverse
    table[k, k] = -inverse


@compiled
def _enumerate(base: np.ndarray, schur: np.ndarray, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The terms' log odds, and the posterior second moments of `(weights, -1)`.

    `schur[:, :, 0]` holds the upper half of `[A h]`. The last axis runs over subsets, as binary numbers. Going down,
    each subset that takes a term eliminates it from those after it; going up, the weights are substituted back.
    """
    n = len(base)
    support, odds, top = np.zeros(1 << n), np.zeros(n), 0.0
    for i in range(n):
        half = 1 << i
        for s in range(half):
            support[half + s] = support[s] + base[i] + 0.5 * (schur[i, n, s] ** 2 / schur[i, i, s])
            support[half + s] -= 0.5 * np.log(schur[i, i, s])
            top = max(top, support[half + s])
        for a in range(i + 1, n):
            for b in range(a, n + 1):
                for s in range(half):
                    schur[a, b, half + s] = schur[a, b, s] - schur[i, a, s] * schur[i, b, s] / schur[i, i, s]
    for s in range(1 << n):
        moments[n, n, s] = np.exp(max(support[s] - top, -200.0))
    for i in range(n - 1, -1, -1):
        half, taken, left = 1 << i, 0.0, 0.0
        for b in range(n, i - 1, -1):
            start = half if b > i else 0
            for s in range(half):
                moments[i, b, s] = 0.0 if b > i else moments[n, n, half + s]
            for a in range(i + 1, n + 1):
                source = moments[min(a, b), max(a, b), start:]
                for s in range(half):
                    moments[i, b, s] -= schur[i, a, s] * source[s]
            for s in range(half):
                moments[i, b, s] /= schur[i, i, s]
        for s in range(half):
            taken, left = taken + moments[n, n, half + s], left + moments[n, n, s]
        odds[i] = np.log(taken / left)
        for a in range(i + 1, n + 1):
            for b in range(a, n + 1):
                for s in range(half):
                    moments[a, b, s] += moments[a, b, half + s]
    answer = np.empty((n + 1, n + 1))
    for a in range(n + 1):
        for b in range(a, n + 1):
            answer[a, b] = answer[b, a] = moments[a, b, 0] / moments[n, n, 0]
    return odds, answer
