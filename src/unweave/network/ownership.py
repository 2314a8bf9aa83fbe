"""Which perturbed gene, if any, a shared response belongs to.

All the genes of a response rest on the same few numbers that say whose it is, so the question is asked once, here.
An owner's mRNA follows the response in all conditions, its own too.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from unweave.network.epistasis import masked_effects
from unweave.network.fit import Fit
from unweave.network.model import CLEAR, FEWEST_GENES

_UNEXPLAINED = 0.1  # the share of an owner's changes that its response may leave unexplained
_MISJUDGED = 0.05  # the odds that an owner keeps whatever its mRNA does; a partner's go with the loop's squared gain


@dataclass(frozen=True, kw_only=True)
class Claims:
    """What speaks for other owners than those of the fit's edges: see `masked_effects` and `_regulon_shares`."""

    masked: pd.DataFrame
    shares: dict[int, np.ndarray]


def other_claims(fit: Fit) -> Claims:
    return Claims(masked=masked_effects(fit), shares=_regulon_shares(fit))


def _regulon_shares(fit: Fit) -> dict[int, np.ndarray]:
    """For each regulator whose regulon another could own as well, as in a tight loop, every regulator's probability."""
    activities, shares = fit.activities, {}
    sizes = fit.table(fit.terms["probability"]).sum(axis=0)
    moved = abs(activities.passed @ activities.by_source().T).tocsr()
    partners = moved.multiply(moved.T).tocsr()
    for k in np.flatnonzero((sizes >= FEWEST_GENES) & (np.diff(partners.indptr) > 0)):
        information = fit.readings.information[k] + 1e-9
        seen = activities.mean[k] + fit.readings.score[k] / information
        activity = np.where(fit.responses.defining[[k]].toarray()[0], activities.mean[k], seen)
        rivals = np.r_[k, partners[[k]].indices]
        consistent, moves, agrees = _following(fit, rivals, activity, 1 / information)
        follows = consistent * moves / (moves + 100)
        odds = np.zeros(len(sizes))
        odds[rivals] = np.r_[1, follows[1:]] * agrees + _MISJUDGED * np.r_[1, partners[[k]].data.clip(max=1)] ** 2
        if odds[k] < 0.999 * odds.sum():
            shares[int(k)] = odds / odds.sum()
    return shares


def program_owners(
    fit: Fit, activity: np.ndarray, variance: np.ndarray, members: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each regulator, the probability that it owns a program with this `activity` by condition; and the change in
    the program that a full rise in the regulator would then make."""
    responses, n = fit.responses, fit.responses.n_genes_perturbed
    share = responses.share[:n]
    own = share.multiply(responses.defining[:n]).tocsr()
    alone = (abs(own) @ activity) / (abs(own).sum(axis=1) + 1e-9)
    slope = own @ activity / (own.power(2).sum(axis=1) + 1e-9)
    error = (own != 0) @ variance
    (drivers,) = np.nonzero((responses.gene[:n] >= 0) & (alone**2 > CLEAR**2 * error))
    consistent, moves, agrees = _following(fit, drivers, activity, variance)
    # Even odds of some owner. If there is none, a driver may still follow: the share `members` of all genes does.
    odds = np.zeros(n)
    odds[drivers] = consistent * agrees * moves / (1 + members * moves / 2) / np.count_nonzero(alone**2 > 9 * error)
    # An owner may also act as a protein, which its mRNA does not show. The stronger a driver, the likelier it is.
    odds[drivers] += alone[drivers] ** 2 / np.sum(alone[drivers] ** 2)
    return odds / (1 + odds.sum()), slope


def _following(fit: Fit, rivals: np.ndarray, activity: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each of the `rivals`, where it is not perturbed: the probability that its mRNA does little else than follow
    the activity, and the Bayes factor that it follows at all. Then that for the same proportion where it is."""
    responses = fit.responses
    genes, own = responses.gene[rivals], responses.share[rivals].multiply(responses.defining[rivals]).tocsr()
    level, noise = responses.effect[genes] - fit.offset, responses.noise[genes].astype(float)
    clear = (activity**2 > 9 * variance) | (level**2 > CLEAR**2 * noise)
    weight = clear / (noise + (fit.misfit * level) ** 2 / 4)
    information = weight @ activity**2 + 1e-20
    slope = (weight * level) @ activity / information
    z_square = slope**2 * information
    whole, count = np.sum(weight * level**2, axis=1), np.count_nonzero(weight * noise > 1e-6, axis=1)
    consistent = expit((_UNEXPLAINED * whole + count + 3 * np.sqrt(2 * count) - (whole - z_square)) / 2)
    moves = np.exp(np.minimum(z_square / 2, 50)) / np.sqrt(1 + z_square)

    squares = own.power(2).sum(axis=1)
    ratio = slope * (own @ activity) / squares / responses.strength[rivals]
    error = responses.share_se[rivals].multiply(own != 0).power(2).sum(axis=1) / squares
    error = error + 1 / (z_square + 1e-9) + fit.misfit**2
    agrees = (ratio > 0) * np.exp(-0.5 * np.log(np.abs(ratio) + 1e-9) ** 2 / error) / np.sqrt(np.minimum(error, 1))
    return consistent, moves, agrees
