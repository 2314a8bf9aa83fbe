"""The share of direct edges that a screen of a given size would find."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from unweave.network.fit import Fit

_QUANTILES = (np.arange(64) + 0.5) / 64
_THRESHOLDS = np.linspace(1, 7, 241)
_DRAWS = 2000
_SIZE_SD = 0.65  # of the logs of stated effects
_EFFICIENCY = 0.8  # what simulations show a z-score to be worth, once direct must be told from indirect


@dataclass(frozen=True, kw_only=True)
class Prospects:
    """`scores`: a sample of the true edges' z-scores with one sample a perturbation. `density`: edges over pairs."""

    scores: np.ndarray
    density: float

    def recall(self, n_samples: int, fdr: float) -> float:
        """At the lowest threshold on |z| that keeps to `fdr` and calls only what is more likely there than not."""
        gap = _EFFICIENCY * self.scores * n_samples**0.5 - _THRESHOLDS[:, None]
        found, marginal = ndtr(gap).mean(axis=1), np.exp(-(gap**2) / 2).mean(axis=1)
        nulls = 2 * (1 - self.density) / self.density
        false = nulls * ndtr(-_THRESHOLDS)
        allowed = (false <= fdr * (false + found)) & (marginal > nulls * np.exp(-(_THRESHOLDS**2) / 2))
        # Past the point where false calls have all but ended, a lower threshold is refused only for finding nothing.
        return float(found[allowed | (false < 1e-3 * fdr)].max(initial=0))


def stated_prospects(noise: float, effect: float, density: float) -> Prospects:
    """Direct effects are log-normal about `effect`, and `noise` is the standard deviation of one sample."""
    return Prospects(scores=effect / noise * np.exp(_SIZE_SD * ndtri(_QUANTILES)), density=density)


def pilot_prospects(fit: Fit, n_samples: np.ndarray) -> tuple[Prospects, int]:
    """From the prior that a pilot with `n_samples` for each perturbed gene has taught; and its clear edges' number."""
    responses, terms, rng, rate = fit.responses, fit.terms, np.random.default_rng(0), fit.prior.rate[: len(n_samples)]
    clear = (terms["regulator"] >= 0) & (terms["regulator"] < len(n_samples)) & (terms["probability"] > 0.9)

    regulator, gene = rng.choice(len(rate), _DRAWS, p=rate / rate.sum()), rng.integers(len(terms), size=_DRAWS)
    size, variance = fit.prior.slab  # as a log-normal distribution, since a weight near 0 is no edge to plan for
    square = np.log1p(variance / size**2)
    weights = size * rng.lognormal(-square / 2, square**0.5, _DRAWS)
    # The conditions that move a regulator indirectly add to what its own tells, also where the pilot cannot see them.
    squares = fit.activities.mean[regulator] ** 2 + fit.activities.error[regulator]
    scores = weights * np.sqrt(np.sum(squares / responses.noise[gene], axis=1))
    per_sample = (scores / np.sqrt(n_samples[regulator]))[scores > 1e-6]
    return Prospects(scores=per_sample, density=min(float(rate.mean()), 0.1)), int(np.count_nonzero(clear))
