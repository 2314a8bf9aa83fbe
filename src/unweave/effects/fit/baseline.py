"""Each gene's level without perturbation, from the controls and the perturbations that leave it alone."""

import numpy as np

from unweave.core.medians import median
from unweave.effects.model import CLEAR, Pool, Values, ratio

_BIASES = np.array([0.0, 1, 4, 16, 100, 10_000])[:, None]  # variances, in units of that of the comparison
_PRIOR_GENES = np.array([6.0, 1, 1, 1, 0.5, 0.5])[:, None]  # as many genes as are presumed to have each


def unaffected(family: Values, groups: Pool, jump: np.ndarray) -> Pool:
    """The pool of the perturbations that cluster around their median. One jump of a sparse value never goes far."""
    level = median(groups.level, groups.exposure > 0)[None]
    if family.counts:
        level = np.maximum(level, ratio(0.5, groups.exposure.mean(axis=0)))
    allowance = ratio(jump, groups.exposure) ** 2 if jump.any() else 0
    for _ in range(3):
        variance = family.variance(groups, level)
        distance = np.abs(groups.level - level) / np.sqrt(variance + allowance)
        weight = (np.clip(CLEAR - 0.5 - distance, 0, 1.5) + 1e-15) * (groups.exposure > 0) / variance
        weight = ratio(weight, weight.sum(axis=0))
        level = (weight * groups.level).sum(axis=0, keepdims=True)
    exposure = ratio(1, ratio(weight**2, groups.exposure).sum(axis=0, keepdims=True))
    return Pool(level, exposure, (weight**2 * groups.dispersion).sum(axis=0, keepdims=True))


def blend(family: Values, control: Pool, others: Pool) -> Pool:
    """The controls, moved and made surer as far as the `unaffected` perturbations agree with them.

    Those may be biased, as when most perturbations touch one pathway. How common each size of bias is, is learned
    from all genes; each gene then averages over the sizes that fit it.
    """
    level = ratio(control.level * control.exposure + others.level * others.exposure, control.exposure + others.exposure)
    variance, control_variance = (family.variance(pool, level)[0] for pool in (others, control))
    usable = ((others.exposure > 0) & (control.exposure > 0) & (level != 0))[0]
    gap, both = usable * (others.level - control.level)[0], variance + control_variance
    fit = -0.5 * (gap**2 / both / (1 + _BIASES) + np.log1p(_BIASES))
    fit, shares = np.exp(fit - fit.max(axis=0)), _PRIOR_GENES
    for _ in range(49):
        shares = shares * (fit @ (usable / (shares.T @ fit)).T) + _PRIOR_GENES
    chance = shares * fit / (shares.T @ fit)
    trust = usable * control_variance / both / (1 + _BIASES)
    mean_trust = (chance * trust).sum(axis=0)
    left = 1 - mean_trust + gap**2 * (chance * (trust - mean_trust) ** 2).sum(axis=0) / control_variance
    left = np.maximum(left, variance / both * usable)
    return Pool(control.level + mean_trust * gap, control.exposure / left, control.dispersion * left)
