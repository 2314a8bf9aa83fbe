"""The network's fit seen as programs: its hidden regulators and its shared regulons, refitted to the total effects."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from unweave.network.factors import Side, student_precision
from unweave.network.fit import Fit
from unweave.network.model import FEWEST_GENES, MOST_PROGRAMS, USUAL_MISFIT
from unweave.network.ownership import Claims, program_owners
from unweave.programs.separation import separated

_ROUNDS = 3
_ALIKE = 0.9  # the cosine from which two activities are one program's


@dataclass(frozen=True, kw_only=True)
class Factors:
    """Programs, the strongest first. Weights have a root mean square of 1 over a program's genes."""

    weights: np.ndarray  # genes × programs, exactly 0 for what is no member
    weight_probability: np.ndarray
    weight_variance: np.ndarray
    activity: np.ndarray  # programs × conditions, exactly 0 for what is no driver
    driver_probability: np.ndarray
    stability: np.ndarray  # the expected squared cosine with the truth, on the worse of the two sides
    hidden: np.ndarray  # a mask; the others are the regulons of perturbed genes
    owners: np.ndarray  # programs × perturbed genes: see `program_owners`
    reach: np.ndarray
    evidence: np.ndarray  # the strength of these and of the other candidates, as a z-score; and what noise could give

    @property
    def names(self) -> np.ndarray:
        return np.array([f"program_{number + 1}" for number in range(len(self.hidden))], object)


def factor_responses(fit: Fit, claims: Claims, *, only_if_hidden: bool = False) -> Factors:
    """With `only_if_hidden`, a fit that has no hidden program is spared the work."""
    responses = fit.responses
    weights, activity, regulator, distinct = _starts(
        fit, MOST_PROGRAMS if len(fit.programs) or not only_if_hidden else 0
    )
    genes, drivers = Side.starting(weights), Side.starting(activity.T)
    effect = responses.effect - fit.offset - fit.baseline[:, None]
    for _ in range(_ROUNDS if len(regulator) else 1):
        precision = student_precision(effect, responses.noise, genes, drivers, USUAL_MISFIT)
        _, weight_variance = genes.regress(effect, precision, drivers.mean)
        estimate, variance = drivers.regress(effect.T, precision.T, genes.mean)

    members, moving = genes.probability > 0.5, drivers.probability > 0.5
    sizes = np.sqrt(np.sum(members * genes.mean**2, axis=0) / np.maximum(members.sum(axis=0), 1)) + 1e-30
    sizes *= np.where(np.sum((genes.mean / np.sqrt(weight_variance)) ** 3, axis=0) < 0, -1, 1)  # by the clearest genes
    enough = (members.sum(axis=0) >= FEWEST_GENES) & (moving[responses.strongest].sum(axis=0) >= 2 + (regulator >= 0))
    strength, noise = np.sqrt(np.sum(moving * estimate**2 / variance, axis=0)), _by_chance(members, moving)
    share = np.where(regulator < 0, _hidden_share(fit, genes.mean, drivers.mean), 1)
    enough &= share > 0.5
    order = np.array([p for p in np.lexsort((-strength, strength <= noise)) if enough[p]], int)
    kept = order[strength[order] > noise[order]]
    owners, reach = np.zeros((2, len(kept), responses.n_genes_perturbed))
    shares = claims.shares
    masked = claims.masked.sort_values("probability").drop_duplicates(["regulator", "gene"], keep="last")
    for row, p in enumerate(kept):
        if regulator[p] < 0:
            found = program_owners(fit, estimate[:, p] * sizes[p], variance[:, p] * sizes[p] ** 2, members[:, p].mean())
            owners[row], reach[row] = found
            squares = genes.mean[:, p] ** 2 / responses.typical_noise
            masks = np.bincount(masked["regulator"], masked["probability"] * squares[masked["gene"]], owners.shape[1])
            owners[row] = np.maximum(owners[row], expit((masks / squares.sum() - 0.5) / 0.05))
            reach[row] *= owners[row] == found[0]  # a masked gene has its own evidence
        else:
            owners[row] = shares.get(regulator[p], np.arange(len(responses.gene)) == regulator[p])[: owners.shape[1]]
    return Factors(
        weights=(members * genes.mean / sizes)[:, kept] + 0.0,
        weight_probability=genes.probability[:, kept],
        weight_variance=(weight_variance / sizes**2)[:, kept],
        activity=(moving * drivers.mean * sizes).T[kept] + 0.0,
        driver_probability=drivers.probability.T[kept],
        stability=(distinct * np.minimum(genes.reliability, drivers.reliability))[kept],
        hidden=regulator[kept] < 0,
        owners=owners,
        reach=reach,
        evidence=np.array([strength[order], noise[order]]),
    )


def _hidden_share(fit: Fit, weights: np.ndarray, activity: np.ndarray) -> np.ndarray:
    """How much of each refitted program the network's fit leaves to programs. The rest runs along its edges."""
    scaled = weights / fit.responses.typical_noise[:, None]
    overlap = np.sum((scaled.T @ fit.background.genes.mean) * (fit.programs @ activity).T, axis=1)
    return overlap / (np.sum(scaled * weights, axis=0) * np.sum(activity**2, axis=0) + 1e-30)


def _by_chance(members: np.ndarray, drivers: np.ndarray) -> np.ndarray:
    """The strength that noise could give the best block of as many genes and conditions: √(2 log of the choices)."""
    sizes = [(len(mask), np.maximum(mask.sum(axis=0), 1)) for mask in (members, drivers)]
    return np.sqrt(2 * np.sum([chosen * (1 + np.log(n / chosen)) for n, chosen in sizes], axis=0))


def _starts(fit: Fit, most_regulons: int) -> tuple[np.ndarray, ...]:
    """Weights and activities; for each, the regulator whose regulon it is or -1, and how distinct it is, up to 1."""
    genes, drivers = fit.background.genes.mean, fit.background.drivers.mean
    turn, agreement = separated(genes.astype(float), drivers.astype(float), fit.responses.typical_noise)
    hidden, activity, regulator = genes @ turn, np.linalg.solve(turn, fit.programs), [-1] * len(turn)
    edges = fit.table(fit.terms["weight"] * fit.terms["probability"]).tocsc()
    shared = fit.activities.passed.power(2).sum(axis=1) * (edges.power(2).T @ (1 / fit.responses.typical_noise))
    shared *= fit.table(fit.terms["probability"]).sum(axis=0) >= FEWEST_GENES - 1
    for k in np.argsort(-shared, kind="stable")[: min(most_regulons, np.count_nonzero(shared))]:
        own = fit.activities.mean[k]
        if np.all(np.abs(activity @ own) < _ALIKE * np.linalg.norm(activity, axis=1) * np.linalg.norm(own)):
            hidden, activity = np.c_[hidden, edges[:, [k]].toarray()], np.vstack([activity, own])
            regulator.append(k)
    return hidden, activity, np.array(regulator, int), np.r_[agreement, np.ones(len(regulator) - len(turn))]
