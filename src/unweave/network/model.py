"""The model of direct edges, and its constants. docs/models/network.md gives the reasons.

For gene `m` and each condition `c` that does not perturb it,

    effect[m, c] = Σ_k weight[m, k] · activity[k, c] + Σ_p loading[m, p] · program[p, c] + offset[c] + error

    activity[k, c] = gain[k] · curve(level[k, c] / strength[k]), or curve(share) where `c` perturbs `k`
    program[p, c]  = Σ_k drive[p, k] · activity[k, c]

A regulator's level is hidden. Its mRNA is one reading of it, and its targets are another. Most weights, loadings and
drives are 0. The error is the effect's noise, and a share `misfit` of each term that was passed on.
"""

from typing import NamedTuple

import numpy as np

from unweave.core.jit import compiled

# The model
CLEAR = 4.0  # the z-score from which an effect is taken as seen, where a start or a scale is needed
ESCAPE = 0.15  # the share of a gene's level below which no perturbation takes a mean over cells
KNOCKOUT_FALL = 1.5  # log2; what a knockout whose mRNA stays is taken to be worth
OFFSET_SD = 0.15  # of a condition's shift by normalisation, over the root mean square of its effects
GAIN_SD = 0.3  # of a regulator's gain about 1
KNOTS = np.array([-1, -0.7, -0.4, -0.15, 0, 0.15, 0.4, 0.7, 1])  # of the curve, in full perturbations
STIFFNESS = 10.0  # the precision of each bend in the curve
LEAST_MISFIT, USUAL_MISFIT, MOST_MISFIT = 0.07, 0.3, 0.7
DISCOUNT = 2.0  # an edge's log odds are divided by 1 + DISCOUNT · misfit²
MOST_INDIRECT_EVIDENCE = 3.0  # the log odds that other conditions may add to those of an edge's own
UNTESTED = 1.7  # in full perturbations: a change this far against the screen's direction was never tested
LEAST_VARIATION, MOST_VARIATION = 0.55, 2.0  # the weights' standard deviation over their size
WIDE_SHARE, WIDE_RATIO = 0.05, 6.0  # of the weights that are normal about 0; their variance over the mean square
FEWEST_GENES = 5  # of a program or a regulon

# The fit: these set its cost and precision, not what it aims at
MOST_PROGRAMS = 24
MOST_TERMS, MOST_ENUMERATED = 24, 6  # in one gene's regression
NEGLIGIBLE, CERTAIN = -4.5, 10.0  # log odds
FAINT = 0.1  # an activity below this is not searched for edges
FIRST_SWEEPS = 2  # with the first guesses and without programs, so that paths have the first claim
LEARNING_SWEEPS, MOST_SWEEPS = 12, 40  # with the shared parameters free; in all
STEP = 0.6  # the share of its change that a sweep makes
TOLERANCE = 0.015  # of the change in all probabilities, over their sum


class Slab(NamedTuple):
    """The distribution of an edge's weight: `N(±size, variance)`, but for a few that are far wider."""

    size: float
    variance: float

    @property
    def square(self) -> float:
        return self.size**2 + self.variance

    def density(self, estimate: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """That of estimates of an edge's weight, times √(2π)."""
        near, wide = 1 / (variance + self.variance), 1 / (variance + WIDE_RATIO * self.square)
        sides = np.exp(-0.5 * (estimate - self.size) ** 2 * near) + np.exp(-0.5 * (estimate + self.size) ** 2 * near)
        tail = np.exp(-0.5 * estimate**2 * wide) * np.sqrt(wide)
        return (1 - WIDE_SHARE) / 2 * sides * np.sqrt(near) + WIDE_SHARE * tail

    def factors(self, estimate: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Bayes factors for an edge, for whole tables at once. Those past all doubt are cut short."""
        half = estimate**2 / variance / 2
        factors = self.density(estimate, variance) * np.sqrt(variance) * np.exp(np.minimum(half, 50))
        return np.where(half < 50, factors, 1e20)


@compiled
def slab_log_factor(estimate: float, variance: float, slab: Slab) -> float:
    """The log of one of `Slab.factors`, at any size."""
    near, wide = variance + slab.variance, variance + WIDE_RATIO * (slab.size**2 + slab.variance)
    first, second = -0.5 * (abs(estimate) - slab.size) ** 2 / near, -0.5 * estimate**2 / wide
    sides = (1 - WIDE_SHARE) / 2 * (1 + np.exp(-2 * abs(estimate) * slab.size / near)) * np.sqrt(variance / near)
    tail, ratio = WIDE_SHARE * np.sqrt(variance / wide), np.exp(-abs(first - second))
    density = sides + tail * ratio if first > second else sides * ratio + tail
    return 0.5 * estimate**2 / variance + max(first, second) + np.log(density)


@compiled
def normal_log_factor(estimate: float, variance: float, prior_variance: float) -> float:
    """The same for a weight that is normal about 0."""
    return 0.5 * (estimate**2 * (1 / variance - 1 / (variance + prior_variance)) - np.log1p(prior_variance / variance))
