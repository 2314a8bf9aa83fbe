"""Which compounds each sample holds: the likeliest subset with positive amounts, for all samples at once.

Each sample has a tableau of the sweep operator. For a compound in its subset, the tableau holds the amount and minus
its variance; for one outside, the score of the residual and the precision that the amount would have.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_ndtr

from unweave.spectra.model import CLEAR, DISTINCT, TRACES

_NEVER = -1e30
_MOST_ROUNDS = 8


@dataclass(frozen=True)
class Selection:
    amounts: np.ndarray  # samples × sources, exactly 0 for the absent
    variance: np.ndarray  # of each amount, if it is present
    probability: np.ndarray
    score: np.ndarray  # the gradient of the log likelihood at the zeros
    stiffness: np.ndarray  # and its curvature, samples × sources × sources


def prior_odds(estimate: np.ndarray, error: np.ndarray) -> np.ndarray:
    """The log of (prior density of an amount near each estimate) / (prior probability of 0), learned by compound."""
    clear, size = estimate > CLEAR * error, np.log(np.maximum(estimate, 2 * error))
    n_clear = clear.sum(axis=0)
    centre = ((size * clear).sum(axis=0) + 0.01 * (size.max(axis=0) + 1)) / (n_clear + 0.01)
    variance = (((size - centre) ** 2 * clear).sum(axis=0) + 1) / (n_clear + 1) + DISTINCT**2
    usual = -0.5 * ((size - centre) ** 2 / variance + np.log(2 * np.pi * variance)) - size
    trace = np.log(TRACES + 1 / (n_clear + 1) ** 2) - centre
    return np.logaddexp(usual, trace) + np.log((n_clear + 1) / (len(estimate) - n_clear + 1))


def select(estimate: np.ndarray, covariance: np.ndarray, odds: np.ndarray) -> Selection:
    """From unconstrained amounts and their covariance, drop, add and swap compounds while the posterior rises."""
    n, k = estimate.shape
    value, tableau = estimate.copy(), -np.broadcast_to(covariance, (n, k, k))
    diagonal = np.einsum("ijj->ij", tableau)
    rows = np.arange(n)
    for step in range(4 * k + 4):
        pivots = diagonal[rows]
        gain = _gain(value[rows], pivots, odds[rows])
        rise = np.where(pivots < 0, -gain, gain if step < 3 * k else _NEVER)  # in the end only drop, which must stop
        moving = rise.max(axis=1) > 0
        _sweep(value, tableau, rows[moving], rise[moving].argmax(axis=1))
        if step < 3 * k and len(stuck := rows[~moving]):
            swaps = _swaps(value[stuck], tableau[stuck], odds[stuck], gain[~moving]).reshape(len(stuck), -1)
            moving[~moving] = better = swaps.max(axis=1) > 0
            for term in np.divmod(swaps[better].argmax(axis=1), k) if better.any() else ():
                _sweep(value, tableau, stuck[better], term)
        rows = rows[moving]
        if not len(rows):
            break

    inside, gain = diagonal < 0, _gain(value, diagonal, odds, signed=True)
    rivals = np.exp(np.minimum(_swaps(value, tableau, odds, gain), 0))
    against = np.exp(np.minimum(-gain, 0)) + rivals.sum(axis=2)
    missed = expit(-gain) * (1 - rivals / (1 + against[..., None])).prod(axis=1)
    return Selection(
        amounts=np.where(inside, value, 0.0),
        variance=np.where(inside, -diagonal, 1 / diagonal),
        probability=np.where(inside, 1 / (1 + against), 1 - missed),
        score=np.where(inside, 0.0, value),
        stiffness=tableau * (~inside[:, None] & ~inside[..., None]),
    )


def _gain(value: np.ndarray, pivot: np.ndarray, odds: np.ndarray, *, signed: bool = False) -> np.ndarray:
    """The log posterior odds of presence. Unless `signed`, a negative estimate rules a compound out."""
    z = value / np.sqrt(np.abs(pivot))
    gain = odds + 0.5 * (np.log(2 * np.pi) - np.sign(pivot) * np.log(np.abs(pivot)) + z * z) + log_ndtr(z)
    return gain if signed else np.where(z > 0, gain, -_NEVER * (z - 1))


def _swaps(value: np.ndarray, tableau: np.ndarray, odds: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """At [sample, i, j], the rise in log posterior when j enters in place of i."""
    diagonal = np.einsum("ijj->ij", tableau)
    sample, i, j = np.nonzero((diagonal < 0)[..., None] & (diagonal > 0)[:, None])
    link = tableau[sample, i, j]
    share = link / diagonal[sample, i]
    entering = _gain(value[sample, j] - share * value[sample, i], diagonal[sample, j] - share * link, odds[sample, j])
    rise = np.full(tableau.shape, _NEVER)
    rise[sample, i, j] = entering - gain[sample, i]
    return rise


def _sweep(value: np.ndarray, tableau: np.ndarray, rows: np.ndarray, term: np.ndarray) -> None:
    """Move one `term` into or out of the subset of each of `rows`."""
    column, pivot, old = tableau[rows, term], tableau[rows, term, term, None], value[rows, term, None]
    share = column / pivot
    tableau[rows] -= share[..., None] * column[:, None]
    value[rows] -= share * old
    tableau[rows, term] = tableau[rows, :, term] = column / np.abs(pivot)
    tableau[rows, term, term], value[rows, term] = -1 / pivot[:, 0], (old / np.abs(pivot))[:, 0]


def refine(amounts: np.ndarray, covariance: np.ndarray, counts: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Alternate between choosing the zeros and a Gauss-Newton step for the least squares under them.

    This uses the correlation of a sample's errors, which the facets ignore. Returns a factor for the amounts.
    """
    k = amounts.shape[1]
    turn, entries = np.eye(k), np.flatnonzero(free)
    for done in range(_MOST_ROUNDS if len(entries) else 0):
        estimate, error = amounts @ turn, turn.T @ covariance @ turn
        sd = np.sqrt(np.einsum("...jj->...j", error))
        if not done:  # so far each facet was fitted alone, and has an error of its own
            error += error * np.eye(k) / 2
        found = select(estimate, error, prior_odds(estimate, sd))
        misfit = (found.score * estimate).sum(axis=1) / ((found.amounts == 0).sum(axis=1) + 1)
        weighted = found.amounts * (counts / np.maximum(misfit / CLEAR**2, 1) ** 2)[:, None]
        products = (weighted[..., None] * found.amounts[:, None]).reshape(-1, k * k)
        curvature = (products.T @ found.stiffness.reshape(-1, k * k)).reshape(k, k, k, k).transpose(0, 2, 1, 3)
        curvature = curvature.reshape(k * k, -1)[np.ix_(entries, entries)]
        curvature += np.diag(len(amounts) + 1e-12 * np.abs(np.diag(curvature)))
        step = np.zeros((k, k))
        step[free] = -np.linalg.solve(curvature, (weighted.T @ found.score)[free])
        turn = turn @ (np.eye(k) + step)
        if done and np.abs(estimate @ step / sd).mean(axis=0).max() < 1 / CLEAR:
            break
    return turn
