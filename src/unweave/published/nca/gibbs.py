"""The Gibbs sampler of the consistency screen.

The signals have a standard normal prior and are integrated out. Each gene is judged on their mean given the other
genes, so that none vouches for itself, and a random half of the genes move at once.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from unweave.published.nca.alternation import Problem

_BURN_IN, _SWEEPS = 20, 40
_STRENGTHS = np.geomspace(1, 1024, 6)  # the variances that a gene's weights may have, in units of its noise's


@dataclass(frozen=True, kw_only=True)
class _Draw:
    """What a batch of genes would be like if they were consistent."""

    log_likelihood: np.ndarray
    strength: np.ndarray  # a place in `_STRENGTHS`
    weights: np.ndarray
    precision: np.ndarray  # of the noise


def run_chain(
    values: np.ndarray, n_samples: int, pattern: np.ndarray, background: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Each gene's mean probability of being consistent, and the mean gain in log likelihood over the `background`.

    The noise is white, each gene's sum of squares is `n_samples`, and `values` is its part on the axes with signal.
    """
    (n_genes, n_regulators), squares = pattern.shape, (values**2).sum(axis=1)
    problem = Problem(values, pattern, np.zeros((n_regulators, values.shape[1]), bool), centre=False)
    wiring, weights = problem.wiring, problem.anneal(problem.leading_signals()).weights
    precision, strength = np.ones(n_genes), np.zeros(n_genes, int)  # the precision is 0 for an inconsistent gene
    share, strength_shares = 0.5, np.full(len(_STRENGTHS), 1 / len(_STRENGTHS))
    probabilities, gains = np.zeros((_BURN_IN + _SWEEPS, n_genes)), np.zeros(_BURN_IN + _SWEEPS)
    for sweep, probability in enumerate(probabilities):
        weighted = wiring.matrix(weights * precision[wiring.gene]).T
        covariance = np.linalg.inv((weighted @ wiring.matrix(weights)).toarray() + np.eye(n_regulators))
        signals = covariance @ (weighted @ values)
        gram, products = signals @ signals.T, wiring.products(values, signals)
        for batch in wiring.batches:
            rows = wiring.gene[batch[:, 0]]
            blocks = wiring.blocks(gram, batch), products[batch], wiring.blocks(covariance, batch)
            own_gram, own_products = _without_self(*blocks, weights[batch], precision[rows], squares[rows])
            draw = _draw(own_gram, own_products, n_samples, strength_shares, rng)
            log_odds = draw.log_likelihood - background[rows] + np.log(share / (1 - share))
            probability[rows], strength[rows] = expit(log_odds), draw.strength
            gains[sweep] += (np.logaddexp(0, log_odds) + np.log1p(-share)).sum()
            consistent, moving = rng.random(len(rows)) < probability[rows], rng.random(len(rows)) < 0.5
            weights[batch[moving]] = draw.weights[moving]
            precision[rows[moving]] = (draw.precision * consistent)[moving]
        share = rng.beta(1 + np.count_nonzero(precision), 1 + np.count_nonzero(precision == 0))
        strength_shares = rng.dirichlet(1 + np.bincount(strength[precision > 0], minlength=len(_STRENGTHS)))
    return probabilities[_BURN_IN:].mean(axis=0), float(gains[_BURN_IN:].mean())


def _without_self(
    gram: np.ndarray,
    products: np.ndarray,
    covariance: np.ndarray,
    weights: np.ndarray,
    precision: np.ndarray,
    squares: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's `P Pᵀ` and `P y` for the signals `P − gain residualᵀ`, which the other genes alone would give."""
    gain = np.einsum("gab,gb->ga", covariance, weights) * precision[:, None]
    gain /= np.maximum(1 - (gain * weights).sum(axis=1, keepdims=True), 1e-9)
    residual_by_signal = products - np.einsum("gab,gb->ga", gram, weights)
    residual_by_value = squares[:, None] - (weights * products).sum(axis=1, keepdims=True)
    residual_square = residual_by_value - (weights * residual_by_signal).sum(axis=1, keepdims=True)
    half = gain[:, :, None] * (residual_by_signal - residual_square / 2 * gain)[:, None, :]
    return gram - half - half.mT, products - residual_by_value * gain


def _draw(
    gram: np.ndarray, products: np.ndarray, n_samples: int, strength_shares: np.ndarray, rng: np.random.Generator
) -> _Draw:
    """Bayesian regression with a normal prior on the weights, and Jeffreys's on the noise."""
    sizes, axes = np.linalg.eigh(gram)
    along = np.einsum("gab,ga->gb", axes, products)
    variances = 1 / (np.maximum(sizes, 0)[:, None] + 1 / _STRENGTHS[:, None])  # genes × strengths × axes
    left = np.maximum(n_samples - (variances * along[:, None] ** 2).sum(axis=2), 1e-9)
    each = np.log(strength_shares) + 0.5 * (
        np.log(variances / _STRENGTHS[:, None]).sum(axis=2) - n_samples * np.log(left)
    )
    chosen = np.arange(len(gram)), (each + rng.gumbel(size=each.shape)).argmax(axis=1)
    precision = rng.chisquare(n_samples, len(gram)) / left[chosen]
    weights = variances[chosen] * along + np.sqrt(variances[chosen] / precision[:, None]) * rng.normal(size=along.shape)
    return _Draw(
        log_likelihood=np.logaddexp.reduce(each, axis=1),
        strength=chosen[1],
        weights=np.einsum("gab,gb->ga", axes, weights),
        precision=precision,
    )
