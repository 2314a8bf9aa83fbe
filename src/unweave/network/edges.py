"""The default method from end to end: total effects in, ranked edges and explained effects out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from unweave.core.fdr import qvalues_from_probabilities
from unweave.matrix.align import places_of
from unweave.messages import InputError, Notes, counted, listing
from unweave.network.differences import differing_edges
from unweave.network.explanations import Explainer
from unweave.network.fit import Fit, fit_network
from unweave.network.ownership import other_claims
from unweave.network.prediction import fitted_effects
from unweave.network.ranking import ranked_pairs
from unweave.programs.factor import Factors, factor_responses
from unweave.result import Effects, Network

_MOST_CANDIDATES = 100_000


def direct_network(effects: Effects, notes: Notes, *, fdr: float, regulators: Sequence[str] | None = None) -> Network:
    """Rank all pairs of a perturbed and a measured gene, and call the edges within `fdr`: overall, then by level."""
    names = _wanted(pd.Index(effects.targets["target"].unique()), regulators, notes)
    network = _network(effects, fit_network(effects, notes), notes, fdr, names)
    by, fits = {}, {}
    for level, within in effects.by.items():
        said = Notes(list(within.notes), list(within.warnings))
        fits[level] = fit_network(within, said)
        by[level] = _network(within, fits[level], said, fdr, names).with_notes(said)
    if len(by) < 2:
        return replace(network, by=by)
    called = pd.concat([part.edges[["source", "target"]] for part in (network, *by.values())]).drop_duplicates()
    return replace(network, by=by, differences=differing_edges(called, effects.by, fits))


def _network(effects: Effects, fit: Fit, notes: Notes, fdr: float, names: pd.Index) -> Network:
    responses, claims = fit.responses, other_claims(fit)
    factors, wanted = factor_responses(fit, claims, only_if_hidden=True), responses.regulators.isin(names)
    pairs, masked = ranked_pairs(fit, factors, claims), claims.masked
    listed = wanted[pairs["regulator"]]
    pairs["qvalue"] = np.nan
    pairs.loc[listed, "qvalue"] = qvalues_from_probabilities(pairs["probability"].to_numpy()[listed])
    pairs["called"] = (pairs["qvalue"] <= fdr) & (pairs["probability"] > 0.5)
    explainer = Explainer(effects, fit, factors, pairs, masked, fdr)

    pairs = pairs[listed].head(max(_MOST_CANDIDATES, int(np.count_nonzero(pairs["probability"] > 0.5))))
    alone, gene = _rows_alone(fit, explainer.source)[pairs["regulator"]], pairs["gene"].to_numpy()
    candidates = pd.DataFrame(
        {"source": responses.regulators[pairs["regulator"]], "target": effects.effect.columns[gene]}
    )
    for name in ("weight", "probability", "qvalue"):
        candidates[name] = pairs[name].to_numpy()
    candidates["total_effect"] = np.where(alone >= 0, explainer.total[alone, gene].astype(float), np.nan)

    edges = candidates.head(n := int(pairs["called"].sum())).copy()
    alone, gene, weight = alone[:n], gene[:n], edges["weight"].to_numpy()
    # An unknown strength scales a weight but cannot change its sign, so the two errors combine as factors.
    margin, factor = (ndtri(0.975) * pairs[name].to_numpy()[:n] for name in ("se", "strength_sd"))
    size, known = np.abs(weight), alone >= 0
    ends = np.array(
        [
            size - np.hypot(margin, np.maximum(size - margin, 0) * np.expm1(-factor)),
            size + np.hypot(margin, size * np.expm1(factor)),
        ]
    )
    edges["weight_low"], edges["weight_high"] = np.sort(np.sign(weight) * ends, axis=0)
    groups = {
        "guide": (effects.guides, effects.guide_effect),
        "replicate": (effects.replicates, effects.replicate_effect),
    }
    passed = responses.scale.backward(fit.expected)[gene, responses.strongest[alone]]
    for name, (rows, table) in groups.items():
        agreement = _agreement(rows, table, effects.effect.index[alone], gene, passed, explainer.sign[alone] * weight)
        edges[f"{name}_agreement"] = np.where(known, agreement, np.nan)
    cancelled = np.full(n, "", object)
    cancelled[known] = explainer.cancelling(alone[known], gene[known], weight[known])
    edges["cancelled_by"] = pd.array(cancelled, "str")

    indirect, unresolved = explainer.tables(wanted)
    fitted, fitted_se = fitted_effects(effects, fit)
    _tell(fit, factors, notes)
    orders = masked[masked["probability"] > 0.5].groupby(["upstream", "regulator"]).size().sort_values(ascending=False)
    if len(orders):
        texts = [
            " through ".join(responses.regulators[np.array(pair)]) + f" on {n:,} genes" for pair, n in orders.items()
        ]
        notes.say(f"Double perturbations show which genes act through others: {listing(texts, 4)}.")
    return Network(
        edges=edges,
        candidates=candidates,
        indirect=indirect,
        unresolved=unresolved,
        fitted=fitted,
        fitted_se=fitted_se,
        effects=effects,
        settings={**effects.settings, "method": "regression", "fdr": fdr, "misfit": round(fit.misfit, 3)},
    )


def _tell(fit: Fit, factors: Factors, notes: Notes) -> None:
    if fit.responses.n_genes_perturbed == 1:
        notes.warn(
            "Only one gene is perturbed, so directness cannot be tested: no other regulator's effects are known. "
            "Its effects are listed as unresolved."
        )
    owner = np.where(factors.owners.max(axis=1, initial=0) > 0.5, factors.owners.argmax(axis=1), -1)[factors.hidden]
    if n_hidden := int(np.count_nonzero(owner < 0)):
        notes.say(
            f"Found {counted(n_hidden, 'response')} that several perturbations share and no perturbed gene is known to "
            "mediate. Their effects are no edges; they are listed as indirect, each with its program."
        )
    for name in fit.responses.regulators[np.unique(owner[owner >= 0])]:
        notes.say(f"A response that several perturbations share probably runs through '{name}'.")


def _wanted(perturbed: pd.Index, regulators: Sequence[str] | None, notes: Notes) -> pd.Index:
    """The perturbed genes that may send edges. Letter case is ignored."""
    if regulators is None:
        return perturbed
    asked = pd.Index(regulators).astype(str).unique()
    places = places_of(asked, perturbed)
    if (places < 0).all():
        raise InputError(
            f"regulators= names {listing(asked, 4) or 'no gene'}, but the screen perturbs {listing(perturbed, 4)}. "
            "Only a perturbed gene can be the source of an edge."
        )
    if len(absent := asked[places < 0]):
        notes.say(f"Left out {counted(len(absent), 'listed regulator')} that no sample perturbs: {listing(absent)}.")
    return perturbed[places[places >= 0]]


def _rows_alone(fit: Fit, source: np.ndarray) -> np.ndarray:
    """For each regulator, the strongest row of the effects that perturbs it and nothing else, or -1."""
    responses, rows = fit.responses, np.full(len(fit.responses.gene), -1)
    order = np.argsort(np.abs(responses.share[source, responses.strongest]), kind="stable")
    rows[source[order]] = order
    return rows


def _agreement(
    rows: pd.DataFrame | None,
    effect: pd.DataFrame | None,
    perturbation: pd.Index,
    gene: np.ndarray,
    passed: np.ndarray,
    change: np.ndarray,
) -> np.ndarray:
    """For each edge, the share of its perturbation's `rows` whose effect, less what is `passed` on, has the sign of
    `change`. NaN with fewer than two."""
    if rows is None or effect is None:
        return np.full(len(gene), np.nan)
    edges = pd.DataFrame({"perturbation": perturbation, "edge": np.arange(len(gene))})
    both = edges.merge(rows[["perturbation"]].assign(row=np.arange(len(rows))))
    edge = both["edge"].to_numpy()
    seen = (effect.to_numpy()[both["row"], gene[edge]] - passed[edge]) * change[edge]
    agreeing, count = (np.bincount(edge, votes, len(gene)) for votes in (seen > 0, np.isfinite(seen)))
    return np.where(count > 1, agreeing / np.maximum(count, 1), np.nan)
