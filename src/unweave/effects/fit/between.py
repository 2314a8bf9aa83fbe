"""The covariates that differ only between units, such as donors or the batches of bulk samples."""

from dataclasses import replace

import numpy as np

from unweave.core.parallel import map_tasks
from unweave.effects.fit.units import Leverage, Units, Variances
from unweave.effects.fit.within import RIDGE
from unweave.effects.model import Pool, ratio

_MOST_STEPS = 40
_LONGEST_STEP = 2.0  # on the log scale
_TOLERANCE = 0.1  # the χ² that the last step gained
_ROUNDING = 1e-4  # a smaller gain is that of a gene which says nothing of the covariates, and its step is 0 / 0


def fit_between(units: Units, weight: np.ndarray, variances: Variances) -> Units:
    """The units, adjusted in place. `weight` holds their typical weights, and `variances` the typical τ²."""
    if not units.between.shape[1]:
        return units
    members, group = units.groups.members, units.layout.group
    means = ratio(members @ (units.between * weight[:, None]), members @ weight[:, None])
    centred = units.between - means[group]
    information, vectors = np.linalg.eigh(centred.T @ (centred * weight[:, None]))
    least = RIDGE * (weight @ units.between**2).sum()
    # A direction that no group's units differ in cannot be fitted. It makes the groups that differ in it unsure.
    reference = means[0] if weight[group == 0].any() else weight @ units.between / weight.sum()
    places = (units.between - reference) @ vectors / np.sqrt(np.maximum(information, least))
    known = information > least
    exposure = units.exposure
    if units.family.counts and exposure.shape[1] == 1:
        exposure = np.broadcast_to(exposure, units.level.shape).astype(units.level.dtype)

    def fit(genes: slice) -> None:
        pool = _fit(units, genes, places[:, known], weight, variances)
        units.level[:, genes] = pool.level
        if units.family.counts:
            exposure[:, genes] = pool.exposure

    list(map_tasks(fit, units.chunks() if known.any() else [], "Fitting covariates"))
    leverage = (*units.leverage, Leverage(places, weight))
    return replace(units, exposure=exposure, leverage=leverage, between=places[:, known])


def _fit(units: Units, genes: slice, places: np.ndarray, typical: np.ndarray, variances: Variances) -> Pool:
    """Fisher scoring, with the information that genes share and each gene's own length of step.

    `places` are whitened by that information, so least squares on complete data takes one step.
    """
    family, members, group = units.family, units.groups.members, units.layout.group
    pool = given = units.pool(genes)
    places = places.astype(units.dtype)
    slopes = np.zeros((places.shape[1], pool.level.shape[1]), units.dtype)
    active, complete = np.arange(pool.level.shape[1]), pool.exposure.shape[1] == 1
    expected = ratio(members @ (pool.level * pool.exposure), members @ pool.exposure)[group]
    for _ in range(_MOST_STEPS):
        weight = units.weights(pool, variances, expected) if family.counts else typical[:, None] * (pool.exposure > 0)
        inverse = ratio(1, members @ weight)
        expected = (members @ (weight * pool.level) * inverse)[group]
        weighted = weight * family.residual(pool.level, expected)
        score = places.T @ weighted
        change, size = places @ score, (score**2).sum(axis=0)
        moved = weight * change
        length = ratio(size, np.einsum("ij,ij->j", moved, change) - ((members @ moved) ** 2 * inverse).sum(axis=0))
        if family.counts:
            gain = length * size
            going = gain > _TOLERANCE
            length = np.minimum(length, ratio(_LONGEST_STEP, np.abs(change).max(axis=0))) * (gain > _ROUNDING)
        else:
            going = (length * size > RIDGE**2 * ratio(weighted**2, weight).sum(axis=0)) & (not complete)
        slopes[:, active] += length * score
        if not going.any():
            break
        pool = family.adjusted(pool, length * change)
        if not going.all():
            pool, active, expected = pool.of_genes(going), active[going], expected[:, going]
    return family.adjusted(given, places @ slopes)


def own_imbalance(units: Units, weight: np.ndarray) -> np.ndarray:
    """Groups × genes: `Grouping.imbalance` against the controls, by each gene's own `weight` of the units.

    A gene with few counts may be seen in a few samples only, from which its covariates are far less well known.
    """
    members, places, weight = units.groups.members, units.between, weight.astype(float)
    total = members @ weight
    means = np.stack([ratio(members @ (weight * place[:, None]), total).T for place in places.T], axis=-1)
    information = np.tensordot(weight, places[:, :, None] * places[:, None], (0, 0))
    ridge = RIDGE * np.eye(places.shape[1]) * (1 + np.trace(information, axis1=1, axis2=2))[:, None, None]
    information -= (means * total.T[..., None]).transpose(0, 2, 1) @ means
    gaps = means - means[:, :1]
    return total * (gaps @ np.linalg.inv(information + ridge) * gaps).sum(axis=-1).T
