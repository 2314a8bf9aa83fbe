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
KNOCKOUT_FALL, DEEPEST_FALL = 1.5, 5.0  # log2; the least and the most that a knockout whose mRNA stays is worth
OFFSET_SD = 0.15  # of a condition's shift by normalisation, over the root mean square of its effects
GAIN_SD = 0.3  # of a regulator's gain about 1
KNOTS = np.array([-1, -0.7, -0.4, -0.15, 0, 0.15, 0.4, 0.7, 1])  # of the curve, in full perturbations
STIFFNESS = 10.0  # the precision of each bend in the curve
LEAST_MISFIT, USUAL_MISFIT, MOST_MISFIT = 0.07, 0.3, 0.7
SATURATION = 0.3  # the further misfit of a program that moves its genes as far as a full perturbation moves its target
DISCOUNT = 3.0  # an edge's log odds are divided by 1 + DISCOUNT · misfit²
MOST_INDIRECT_EVIDENCE = 3.0  # the log odds that other conditions may add to those of an edge's own
FOLLOWING = 3.0  # the prior log odds that a regulator's mRNA follows what its targets show
UNTESTED = 1.7  # in full perturbations: a change this far against the screen's direction was never tested
LEAST_VARIATION, MOST_VARIATION = 0.55, 2.0  # the weights' standard deviation over their size
WIDE_SHARE, WIDE_RATIO = 0.05, 6.0  # of the weights that are normal about 0; their variance over the mean square
DENSE = 5  # programs that the average regulator drives, above which they are a dense background
FEWEST_GENES = 5  # of a program or a regulon

# The fit: these set its cost and precision, not what it aims at
MOST_PROGRAMS = 24
VARIMAX_STEPS = 15  # sparse programs part in a few steps; further ones wander where the criterion is flat
MOST_TERMS, MOST_ENUMERATED = 24, 6  # in one gene's regression
NEGLIGIBLE, CERTAIN = -4.0, 10.0  # log odds
FAINT, NO_ACTIVITY = 0.1, 0.01  # an activity below the first is not searched for edges, and below the second is 0
FIRST_SWEEPS = 2  # with the first guesses and without programs, so that paths have the first claim
FEWEST_SWEEPS = 12
STEP = 0.6  # the share of its change that a sweep makes
FEW_EFFECTS = 50_000  # up to this many, a screen can afford the `THOROUGH` schedule


class Schedule(NamedTuple):
    learning: int  # the most sweeps with the shared parameters free; twice as many may follow
    tolerance: float  # of the change in all probabilities in one sweep, over their sum


THOROUGH, QUICK = Schedule(40, 0.002), Schedule(14, 0.02)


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

    def posterior(self, estimate: np.ndarray, variance: np.ndarray, rate: np.ndarray) -> "Link":
        """Of an edge with the prior probability `rate`. The few wide weights count only towards its chance."""
        kept = self.variance / (self.variance + variance)
        sign, pull = np.tanh(estimate * self.size / (variance + self.variance)), (1 - kept) * self.size
        odds = (rate / (1 - rate)).astype(estimate.dtype) * self.factors(estimate, variance)
        return Link(odds / (1 + odds), kept * estimate + pull * sign, kept * variance + pull**2 * (1 - sign**2))


class Link(NamedTuple):
    """The probability of an edge, and the mean and variance of its weight if there is one."""

    chance: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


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
