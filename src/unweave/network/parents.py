"""Each gene's parents, given the activities and programs in all conditions.

Three kinds of term compete for an effect: an edge; a regulator that acts only where it has moved beyond what the screen
tests; and a program. The second is not reported, and only takes probability away from the others.
"""

from typing import NamedTuple

import numpy as np

from unweave.core.jit import compiled
from unweave.network.averaging import ESTIMATE, LOG_ODDS, MEAN, SQUARE, VARIANCE, average_subsets
from unweave.network.model import (
    MOST_ENUMERATED,
    MOST_INDIRECT_EVIDENCE,
    MOST_TERMS,
    NEGLIGIBLE,
    Slab,
    normal_log_factor,
    slab_log_factor,
)
from unweave.network.rows import Rows, add_row, cross_products, project

#: A candidate edge. `weight` and `square` are posterior means, and with `probability` they are damped over the sweeps.
#: `own_odds` rest on the regulator's own conditions alone.
TERM = np.dtype(
    [("regulator", "i4")]
    + [(name, "f4") for name in ("weight", "square", "probability", "log_odds", "own_odds", "estimate", "variance")]
)


class Predictors(NamedTuple):
    """All that the genes share in one sweep."""

    terms: Rows  # each regulator's activity, then each one's untested range
    programs: np.ndarray  # programs × conditions
    drive: np.ndarray  # programs × regulators: what is passed on to them
    error: np.ndarray  # the variance of each activity as a predictor, and of each program
    program_error: np.ndarray
    forced: Rows  # where a condition perturbs the regulator
    passed: Rows  # elsewhere, without the faint entries
    log_odds: np.ndarray  # for each regulator, then each program: the prior's, and as they are without one sure edge
    log_odds_without: np.ndarray
    loading_variance: np.ndarray
    slab: Slab
    first_misfit: float  # as a share of the effect itself, while no parent is known
    step: float


class Genes(NamedTuple):
    """Some genes' data, then their state, which a sweep changes in place. Each array has a row for each gene."""

    effect: np.ndarray
    noise: np.ndarray
    itself: np.ndarray  # the gene's number as a regulator, or -1
    baseline_variance: np.ndarray
    terms: np.ndarray  # of `TERM`, with regulator -1 in unused places
    baseline: np.ndarray
    loading: np.ndarray  # for each program: the mean, the mean square, and the probability of a member
    loading_square: np.ndarray
    membership: np.ndarray
    expected: np.ndarray  # all of the fit but the baseline and the edges of the perturbed genes themselves
    uncertainty: np.ndarray  # the variance of `expected` as a predictor
    own: np.ndarray  # for each regulator, the weight by its own conditions alone
    own_variance: np.ndarray


@compiled
def fit_parents(shared: Predictors, genes: Genes) -> None:
    """Refit the genes."""
    n, n_programs = genes.own.shape[1], genes.loading.shape[1]
    room = np.empty((2, MOST_ENUMERATED + 1, MOST_ENUMERATED + 1, 1 << MOST_ENUMERATED))
    was, design = np.zeros(n, TERM), np.zeros((n_programs + 3, genes.effect.shape[1]))
    for g in range(len(genes.effect)):
        before = np.empty(MOST_TERMS, np.int64)
        for i, term in enumerate(genes.terms[g]):
            before[i] = term.regulator
            if term.regulator >= 0:
                was[term.regulator] = term
        others = _without_itself(shared, genes.itself[g])
        residual, precision = _errors(shared, others, genes, g)
        pool, prior_odds = _candidates(shared, genes.itself[g], was, residual, precision)
        programs = _programs(shared, others, genes.loading[g], residual, precision, genes.uncertainty[g])
        fit = _regress(shared, others, genes, g, pool, prior_odds, programs, design, room)
        _store_totals(shared, others, genes, g, pool, programs, fit)
        own_odds = _own_odds(shared, genes, g, pool, prior_odds)
        if _limit_evidence(fit, own_odds):
            _store_totals(shared, others, genes, g, pool, programs, fit)
        _store_terms(shared, genes, g, pool, own_odds, fit, was)
        _store_programs(shared, genes, g, programs, fit[:, len(pool) :])
        for k in before:
            was[k].weight = was[k].square = was[k].probability = 0


@compiled
def _without_itself(shared: Predictors, itself: int) -> np.ndarray:
    """The programs as the other regulators drive them. A driver's noise is in its program, and would fit itself."""
    if itself < 0:
        return shared.programs
    others = shared.programs.copy()
    for p in range(len(others)):
        add_row(others[p], -shared.drive[p, itself], shared.terms, itself)
    return others


@compiled
def _errors(shared: Predictors, others: np.ndarray, genes: Genes, g: int) -> tuple[np.ndarray, np.ndarray]:
    """By the gene's last fit, its residual in each condition and the precision of that."""
    y, noise, uncertainty = genes.effect[g], genes.noise[g], genes.uncertainty[g]
    residual, precision = np.empty_like(y), np.empty_like(y)
    for c in range(len(y)):
        residual[c], uncertainty[c] = y[c] - genes.baseline[g], (shared.first_misfit * y[c]) ** 2
    for term in genes.terms[g]:
        if term.regulator >= 0:
            add_row(residual, -term.weight, shared.terms, term.regulator)
            _add(uncertainty, term.square, shared.error[term.regulator])
    for p, loading in enumerate(genes.loading[g]):
        _add(residual, -loading, others[p])
        _add(uncertainty, loading * loading, shared.program_error[p])
    for c in range(len(y)):
        precision[c] = np.float32(1) / (noise[c] + uncertainty[c])
    return residual, precision


@compiled
def _add(total: np.ndarray, factor: np.float32, values: np.ndarray) -> None:
    for c in range(len(total)):
        total[c] += factor * values[c]


@compiled
def _candidates(
    shared: Predictors, itself: int, was: np.ndarray, residual: np.ndarray, precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The best terms, each judged as if it alone were added to the last fit, and their prior log odds. Edges are
    numbered as their regulators, and untested ranges after them."""
    n, slab, forced, usual, size = len(was), shared.slab, shared.forced, shared.log_odds, 0
    own, passed = project(forced, precision, residual), project(shared.passed, precision, residual)
    pool, odds, prior = np.empty(2 * n, np.int64), np.empty(2 * n), np.empty(2 * n)
    for k in range(n):
        score, information, known = own[0, k] + passed[0, k], own[1, k] + passed[1, k], was[k].square > 0
        if k != itself and (known or score**2 > max(2, 2 * (NEGLIGIBLE - usual[k])) * information):
            pool[size], prior[size] = k, usual[k] + was[k].probability * (shared.log_odds_without[k] - usual[k])
            odds[size] = prior[size] + slab_log_factor(score / information + was[k].weight, 1 / information, slab)
            if odds[size] > NEGLIGIBLE:
                alone = prior[size] + slab_log_factor(own[0, k] / own[1, k] + was[k].weight, 1 / own[1, k], slab)
                odds[size] = min(odds[size], alone + MOST_INDIRECT_EVIDENCE)
            if known:
                odds[size] = max(odds[size], was[k].log_odds)
                add_row(residual, was[k].weight, forced, k)
            size += odds[size] > NEGLIGIBLE
    untested = project(Rows(shared.terms.start[n:], shared.terms.condition, shared.terms.value), precision, residual)
    for k in range(n):
        if k != itself and untested[0, k] ** 2 > 4 * untested[1, k]:
            pool[size], prior[size] = n + k, usual[k]
            odds[size] = usual[k] + slab_log_factor(untested[0, k] / untested[1, k], 1 / untested[1, k], slab)
            odds[size] = min(odds[size], 1e-3 * odds[size])  # judged with the edges left in, so below any likely edge
            size += odds[size] > NEGLIGIBLE
    while size > MOST_TERMS:
        size -= 1
        for i in range(np.argmin(odds[: size + 1]), size):
            pool[i], odds[i], prior[i] = pool[i + 1], odds[i + 1], prior[i + 1]
    return pool[:size], prior[:size]


@compiled
def _programs(
    shared: Predictors,
    others: np.ndarray,
    loading: np.ndarray,
    residual: np.ndarray,
    precision: np.ndarray,
    uncertainty: np.ndarray,
) -> np.ndarray:
    """The programs that the gene could belong to, judged in the same way. The `residual` now has its edges left in.

    Their misfit joins the `uncertainty` as far as they could explain the gene, not as far as they did. Otherwise an
    edge that had won once would face less error than a program that had, and either would keep its place.
    """
    n, size, kept, weighted = len(shared.log_odds_without), 0, np.empty(len(loading), np.int64), np.empty_like(residual)
    for p in range(len(loading)):
        activity = others[p]
        for c in range(len(activity)):
            weighted[c] = activity[c] * precision[c]
        variance = 1 / (weighted @ activity + 1e-18)
        estimate, prior = weighted @ residual * variance + loading[p], shared.loading_variance[p]
        odds = shared.log_odds[n + p] + normal_log_factor(estimate, variance, prior)
        if odds > NEGLIGIBLE:
            kept[size], size, shrinkage = p, size + 1, prior / (prior + variance)
            square = shrinkage * (shrinkage * estimate**2 + variance) / (1 + np.exp(-odds))
            _add(uncertainty, np.float32(max(square - loading[p] ** 2, 0)), shared.program_error[p])
    return kept[:size]


@compiled
def _regress(
    shared: Predictors,
    others: np.ndarray,
    genes: Genes,
    g: int,
    pool: np.ndarray,
    prior_odds: np.ndarray,
    programs: np.ndarray,
    design: np.ndarray,
    room: np.ndarray,
) -> np.ndarray:
    """Regress the gene on the `pool`, the `programs` and its baseline."""
    n, size, slab = genes.own.shape[1], len(pool), shared.slab
    variances, odds = np.empty(size + len(programs) + 1), np.empty(size + len(programs) + 1)
    variances[:size], odds[:size] = 2 * (slab.size**2 + slab.variance), prior_odds
    variances[-1], odds[-1] = genes.baseline_variance[g], np.inf
    y, noise, uncertainty, dense = genes.effect[g], genes.noise[g], genes.uncertainty[g], design[1 : len(programs) + 3]
    root, weighted = dense[-2], dense[-1]
    for c in range(len(y)):
        root[c] = np.float32(1) / np.sqrt(noise[c] + uncertainty[c])
        weighted[c] = root[c] * y[c]
    for i, p in enumerate(programs):
        variances[size + i], odds[size + i] = shared.loading_variance[p], shared.log_odds[n + p]
        row, activity = dense[i], others[p]
        for c in range(len(y)):
            row[c] = activity[c] * root[c]
    return average_subsets(
        cross_products(shared.terms, pool, root, dense, design[0]), variances, odds, size, slab, room
    )


@compiled
def _own_odds(shared: Predictors, genes: Genes, g: int, pool: np.ndarray, prior_odds: np.ndarray) -> np.ndarray:
    """Each edge's log odds by its regulator's own conditions. An untested range has none."""
    odds = np.full(len(pool), np.inf)
    for i, k in enumerate(pool):
        if k < genes.own.shape[1]:
            odds[i] = prior_odds[i] + slab_log_factor(genes.own[g, k], genes.own_variance[g, k], shared.slab)
    return odds


@compiled
def _limit_evidence(fit: np.ndarray, own_odds: np.ndarray) -> bool:
    """Keep each edge's log odds within `MOST_INDIRECT_EVIDENCE` of its `own_odds`, and its weight in proportion.
    Returns whether that changed the fit by much."""
    lost = 0.0
    for i, own in enumerate(own_odds):
        before = 1 / (1 + np.exp(-fit[LOG_ODDS, i]))
        fit[LOG_ODDS, i] = -np.logaddexp(-own - MOST_INDIRECT_EVIDENCE, -fit[LOG_ODDS, i])
        share = 1 / (1 + before * np.exp(-own - MOST_INDIRECT_EVIDENCE))
        fit[MEAN, i], fit[SQUARE, i], lost = share * fit[MEAN, i], share * fit[SQUARE, i], lost + before * (1 - share)
    return lost > 0.05


@compiled
def _store_totals(
    shared: Predictors,
    others: np.ndarray,
    genes: Genes,
    g: int,
    pool: np.ndarray,
    programs: np.ndarray,
    fit: np.ndarray,
) -> None:
    """What the fit expects in each condition, and what that leaves to each regulator's own edge."""
    n, terms, forced, y, noise = genes.own.shape[1], shared.terms, shared.forced, genes.effect[g], genes.noise[g]
    expected, uncertainty, residual, precision = genes.expected[g], genes.uncertainty[g], y.copy(), noise.copy()
    genes.baseline[g], expected[:] = fit[MEAN, -1], 0
    for i, p in enumerate(programs):
        _add(expected, np.float32(fit[MEAN, len(pool) + i]), others[p])
    for i, k in enumerate(pool):
        if k < n:
            variance = min(fit[VARIANCE, i] / (1 + np.exp(-fit[LOG_ODDS, i])), fit[SQUARE, i])
            for e in range(terms.start[k], terms.start[k + 1]):
                expected[terms.condition[e]] += fit[MEAN, i] * terms.value[e]
                uncertainty[terms.condition[e]] += variance * terms.value[e] ** 2
            for e in range(forced.start[k], forced.start[k + 1]):
                c = forced.condition[e]
                uncertainty[c] = max(uncertainty[c] - variance * forced.value[e] * forced.value[e], 0)
    for c in range(len(y)):
        residual[c] -= genes.baseline[g] + expected[c]
        precision[c] = np.float32(1) / (noise[c] + uncertainty[c])
    alone, own, own_variance = project(forced, precision, residual), genes.own[g], genes.own_variance[g]
    for k in range(n):
        own[k], own_variance[k] = alone[0, k] / alone[1, k], 1 / alone[1, k]
    for i, k in enumerate(pool):
        if k < n:
            own[k] += fit[MEAN, i]
            add_row(expected, -fit[MEAN, i], forced, k)


@compiled
def _store_terms(
    shared: Predictors, genes: Genes, g: int, pool: np.ndarray, own_odds: np.ndarray, fit: np.ndarray, was: np.ndarray
) -> None:
    """A step from the last fit towards this one."""
    step = shared.step
    for i, term in enumerate(genes.terms[g]):
        term.regulator = k = pool[i] if i < len(pool) and pool[i] < len(was) else -1
        if k >= 0:
            term.estimate, term.variance = fit[ESTIMATE, i], fit[VARIANCE, i]
            term.own_odds, term.log_odds = own_odds[i], fit[LOG_ODDS, i]
            term.weight = was[k].weight + step * (fit[MEAN, i] - was[k].weight)
            term.square = was[k].square + step * (fit[SQUARE, i] - was[k].square) + 1e-30
            term.probability = was[k].probability + step * (1 / (1 + np.exp(-term.log_odds)) - was[k].probability)


@compiled
def _store_programs(shared: Predictors, genes: Genes, g: int, programs: np.ndarray, fit: np.ndarray) -> None:
    mean, square, probability = genes.loading[g], genes.loading_square[g], genes.membership[g]
    left = 1 - shared.step
    for p in range(len(mean)):
        mean[p], square[p], probability[p] = left * mean[p], left * square[p], left * probability[p]
    for i, p in enumerate(programs):
        mean[p] += shared.step * fit[MEAN, i]
        square[p] += shared.step * fit[SQUARE, i]
        probability[p] += shared.step / (1 + np.exp(-fit[LOG_ODDS, i]))
