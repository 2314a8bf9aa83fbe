"""The probability and weight of each pair of a perturbed gene and a measured one."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from unweave.core.parallel import map_tasks
from unweave.network.fit import Fit
from unweave.network.model import CLEAR, DISCOUNT
from unweave.network.ownership import Claims
from unweave.network.rivals import rival_odds
from unweave.programs.factor import Factors

_SETTLED = 0.01  # this near its damped probability, an edge keeps its last log odds, which order the sure edges
_MOST_RANKED = 1_000_000  # up to this many pairs, every one is ranked


def ranked_pairs(fit: Fit, factors: Factors, claims: Claims) -> pd.DataFrame:
    """`regulator` and `gene` as numbers, `probability`, `weight`, its `se`, and the relative `strength_sd` of the
    perturbation, by which it was divided; the most probable first."""
    responses, masked = fit.responses, claims.masked
    parts = _fitted_edges(fit, claims.shares)

    owners = factors.owners * (factors.reach != 0)
    for program, owner in zip(*np.nonzero(owners > 0.05), strict=True):
        (genes,) = np.nonzero(factors.weights[:, program])
        chance = owners[program, owner] * factors.weight_probability[genes, program]
        reach = factors.reach[program, owner]
        weight, variance = reach * factors.weights[genes, program], reach**2 * factors.weight_variance[genes, program]
        parts.append(_pairs(owner, genes, logit(chance.clip(max=1 - 1e-9)), weight, variance))

    parts += _least_probabilities(fit)
    found = masked.assign(probability=logit(masked["probability"].clip(upper=1 - 1e-9)))
    parts.append(
        _pairs(*(found[name].to_numpy() for name in ("regulator", "gene", "probability", "weight", "variance")))
    )

    pairs = pd.concat(parts, ignore_index=True)
    regulator = pairs["regulator"].to_numpy()
    pairs = pairs[(regulator < responses.n_genes_perturbed) & (responses.gene[regulator] != pairs["gene"])]
    if len(masked):  # what acts through another gene is no edge
        through = masked.groupby(["upstream", "gene"])["probability"].max().clip(upper=1 - 1e-9)
        lost = through.reindex(pd.MultiIndex.from_frame(pairs[["regulator", "gene"]]), fill_value=0).to_numpy()
        pairs = pairs.assign(log_odds=_lowered(pairs["log_odds"].to_numpy(), 1 - lost))
    pairs = pairs.sort_values("log_odds", ascending=False, kind="stable")
    pairs = pairs.drop_duplicates(["regulator", "gene"], ignore_index=True)

    regulator, relative = pairs["regulator"].to_numpy(), responses.strength_error()
    pairs["weight"] /= responses.strength[regulator]
    variance, pairs["strength_sd"] = (
        pairs.pop("variance") / responses.strength[regulator] ** 2,
        relative[regulator] ** 0.5,
    )
    untestable = 0.5 if responses.n_genes_perturbed == 1 else 1
    return pairs.assign(probability=untestable * expit(pairs.pop("log_odds")), se=np.sqrt(variance))


def _fitted_edges(fit: Fit, shares: dict[int, np.ndarray]) -> list[pd.DataFrame]:
    """The fit's terms, less what unseen paths and other owners could explain; and the edges of those owners."""
    activities, (gene, place) = fit.activities, np.nonzero(fit.terms["regulator"] >= 0)
    terms, own, parts = fit.terms[gene, place], activities.by_source(), []
    settled = np.abs(expit(terms["log_odds"]) - terms["probability"]) < _SETTLED
    log_odds = np.where(settled, terms["log_odds"], logit(terms["probability"].clip(1e-6, 1 - 1e-4))).astype(float)
    log_odds = np.minimum(log_odds, log_odds / (1 + DISCOUNT * fit.misfit**2))  # a poor fit's evidence is worth less
    log_odds = -np.logaddexp(-log_odds, np.log(rival_odds(fit)[gene, place] + 1e-300))
    kept = np.ones(len(terms))
    for hub, share in shares.items():
        mine = terms["regulator"] == hub
        kept[mine] *= share[hub]
        weights = np.bincount(gene[mine], terms["weight"][mine], len(fit.terms))[gene]
        for partner in np.flatnonzero((share > 0.01) & (np.arange(len(share)) != hub)).tolist():
            slope = activities.passed[[hub]].multiply(activities.forced[[partner]]).sum()
            weight, variance = slope * terms["estimate"][mine], slope**2 * terms["variance"][mine]
            parts.append(_pairs(partner, gene[mine], _lowered(log_odds[mine], share[partner]), weight, variance))
            # Were the regulon the partner's, whatever moves the partner would need no edges of its own to it.
            more = own @ (slope * activities.passed[[partner]] - activities.passed[[hub]]).toarray()[0]
            more[[hub, partner]] = 0
            explained = np.clip(weights * more[terms["regulator"]] / (terms["estimate"] + 1e-30), 0, 1)
            kept *= 1 - share[partner] * explained**2
    shrinkage = 1 / (1 + terms["variance"] / (2 * fit.prior.slab.square + terms["estimate"].astype(float) ** 2))
    weight, variance = terms["estimate"] * shrinkage, terms["variance"] * shrinkage
    return [*parts, _pairs(terms["regulator"], gene, _lowered(log_odds, kept), weight, variance)]


def _least_probabilities(fit: Fit) -> list[pd.DataFrame]:
    """The least that a pair's probability can be, whether or not it is among the fit's terms.

    The model fails for a share of the genes as large as its misfit, as where regulators act on proteins; such a gene's
    parents are among those that move it, the more the likelier. And a pair that shows nothing may be too weak to show.
    """
    responses, prior = fit.responses, fit.prior
    own, known = fit.activities.forced.multiply(responses.defining).tocsr(), fit.table(fit.terms["square"])

    def least(genes: slice) -> pd.DataFrame:
        precision = 1 / responses.noise[genes]
        variance = 1 / (precision @ own.power(2).T + np.float32(1e-20))
        weight = (precision * (responses.effect[genes] - fit.offset - fit.baseline[genes, None])) @ own.T * variance
        excess = np.maximum(weight**2 - 4 * variance, 0)
        size = np.sqrt(excess.sum(axis=1) + CLEAR**3 * responses.typical_noise[genes])[:, None]
        chance = fit.misfit * excess / np.sqrt(weight**2 + variance) / size

        faint = np.minimum(np.abs(fit.own[genes]), np.sqrt(2 * fit.own_variance[genes]))
        odds = prior.rate / (1 - prior.rate) * prior.slab.factors(faint, fit.own_variance[genes])
        odds[known[genes].nonzero()] = 0
        chance = np.maximum(chance, np.clip(odds / (1 + odds), 1e-30, 0.45))
        place = np.nonzero(chance > (0 if fit.own.size <= _MOST_RANKED else 0.01))
        return _pairs(place[1], genes.start + place[0], logit(chance[place]), weight[place], variance[place])

    return list(map_tasks(least, responses.blocks(len(fit.terms))))


def _lowered(log_odds: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The log odds of this `share` of a probability."""
    return -np.logaddexp(-log_odds - np.log(share), -logit(share))


def _pairs(*columns: np.ndarray | float) -> pd.DataFrame:
    kinds = {"regulator": int, "gene": int, "log_odds": float, "weight": float, "variance": float}
    arrays = np.broadcast_arrays(*columns)
    return pd.DataFrame({name: x.astype(kind) for (name, kind), x in zip(kinds.items(), arrays, strict=True)})
