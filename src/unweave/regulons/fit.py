"""The whole fit: the prior's regulators, and then unnamed sources in what those leave. Either may be absent."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from unweave.core.products import serial_blas
from unweave.matrix.prior import Prior
from unweave.regulons.model import FEWEST_EDGES, Readout, Regulons, Scores, Stated
from unweave.regulons.named import fit_named
from unweave.regulons.noise import gene_variances
from unweave.regulons.readout import qvalues, read_table
from unweave.regulons.table import summarise_table
from unweave.regulons.unnamed import fit_unnamed

_FEWEST_FOR_LEVELS = 1000  # genes; a small panel has too few others to compare its targets with


def fit_regulons(
    scores: Scores, genes: np.ndarray, n_genes: int, prior: Prior | None, n_unnamed: int | None
) -> tuple[Regulons, np.ndarray]:
    """The sources, and the evidence of the proposals that failed.

    The `scores` are those of the `genes` with these numbers, of `n_genes`. Regulators do not depend on `n_unnamed`.
    """
    whole, failed, found, curves = scores.squares(), np.zeros(0), _no_sources(scores), _level_curves(scores)
    with serial_blas():
        if prior is not None:
            found = _named(scores, genes, prior, curves if len(whole) >= _FEWEST_FOR_LEVELS else curves[:, :1])
            explained = found.weights() @ read_table(found.readout, scores.values)[0]
            scores = replace(scores, values=scores.values - explained)
            if not len(found.readout.factors) and n_unnamed is None:
                n_unnamed = 0
        if n_unnamed != 0 and min(len(whole), scores.freedom + 1) >= FEWEST_EDGES:
            if scores.shallow:  # a sample's depth moves each gene by an amount that depends on its level
                deviation = np.sqrt(gene_variances(whole, scores.freedom * scores.seen))[:, None]
                smooth = curves @ np.linalg.lstsq(curves, scores.values / deviation)[0]
                scores = replace(scores, values=scores.values - smooth * deviation)
            unnamed, failed = fit_unnamed(scores, n_unnamed, whole)
            found = _after(found, unnamed)
    return _for_all(found, genes, n_genes), failed


def activities_in_contrasts(values: np.ndarray, prior: Prior) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Regulators × contrasts, their standard errors and their q-values, from genes × contrasts."""
    genes = np.flatnonzero(~np.isnan(values).all(axis=1))
    table = summarise_table(values[genes], centre=False, copies=np.arange(values.shape[1]))
    regulons, filled = fit_regulons(table.scores, genes, len(values), prior, 0)[0], np.zeros(values.shape)
    filled[genes] = table.values
    activities, factors = read_table(regulons.readout, filled)
    errors = regulons.errors(activities, factors, table.noise)
    return activities, errors, qvalues(activities, errors)


def _named(scores: Scores, genes: np.ndarray, prior: Prior, covariates: np.ndarray) -> Regulons:
    """Regulators with the same targets are fitted as one. They share its activity, and split its weights."""
    rows, columns = np.nonzero((prior.confidence > 0)[genes] & (prior.twins == np.arange(len(prior.twins))))
    fitted, sources = np.unique(columns, return_inverse=True)
    weights, confidence = (table[genes[rows], columns].astype(float) for table in (prior.weights, prior.confidence))
    typical = np.sqrt(np.bincount(sources, weights**2) / np.maximum(np.bincount(sources, weights != 0), 1))
    stated = Stated(
        genes=rows,
        sources=sources,
        weights=weights / np.where(typical > 0, typical, 1)[sources],
        confidence=confidence / confidence.max(),
    )
    found = fit_named(scores, stated, covariates)

    place, sign = pd.Index(fitted).get_indexer(pd.Index(prior.twins)), np.ones(len(prior.twins))
    for twin in np.flatnonzero(prior.twins != np.arange(len(place))):
        sign[twin] = -1 if prior.weights[:, twin] @ prior.weights[:, prior.twins[twin]] < 0 else 1
    found, varies = found.take(place).scaled(sign), place >= 0  # where no target varies, nothing is known
    copies = np.bincount(prior.twins)[prior.twins][found.pairs["source"]]
    return replace(
        found,
        pairs=found.pairs.assign(weight=found.pairs["weight"] / copies, se=found.pairs["se"] / copies),
        sources=found.sources.assign(evidence=found.sources["evidence"] * varies),
        readout=replace(found.readout, mixing=found.readout.mixing * varies[:, None]),
    )


def _level_curves(scores: Scores) -> np.ndarray:
    """Genes × a few smooth functions of their levels, of which the first is 1."""
    levels = scores.levels
    # Baselines that hardly differ tell of the genes' responses, and not of their levels.
    if levels is None or not (scores.shallow or levels.var() > scores.squares().mean() / scores.freedom * 2):
        return np.ones((len(scores.values), 1))
    place = pd.Series(levels).rank(pct=True) + (levels - levels.min()) / (np.ptp(levels) or 1) - 1
    return np.polynomial.legendre.legvander(place, min(5, len(levels) // 50))


def standardised(found: Regulons, activities: np.ndarray, n_named: int) -> Regulons:
    """Unnamed sources with large weights positive, activities at a mean square of 1, and the strongest first.

    The `activities` are changed alike, in place.
    """
    pairs, n, unnamed = found.pairs, len(activities), activities[n_named:]
    factors = np.where(np.bincount(pairs["source"], pairs["weight"] ** 3, n) < 0, -1.0, 1.0)
    factors[:n_named] = 1
    factors[n_named:] /= np.sqrt([np.mean(row**2, dtype=float) or 1 for row in unnamed])
    squares = np.bincount(pairs["source"], pairs["weight"] ** 2, n) / factors**2
    order = np.argsort(-squares[n_named:], kind="stable")
    unnamed *= factors[n_named:, None]
    unnamed[:] = unnamed[order]
    return found.scaled(factors).take(np.r_[np.arange(n_named), n_named + order])


def _after(first: Regulons, second: Regulons) -> Regulons:
    """Both, where the `second` were fitted to what the `first` leave."""
    both, n = first.beside(second), len(first.white)
    sums = second.readout.mixing[:, : second.readout.targets.shape[0]]
    both.readout.mixing[n:] -= sums @ (second.readout.targets @ first.weights()).toarray() @ both.readout.mixing[:n]
    return both


def _no_sources(scores: Scores) -> Regulons:
    none, nothing = np.zeros((0, len(scores.values))), np.zeros(0, int)
    return Regulons(
        pairs=pd.DataFrame(dict.fromkeys(["gene", "source", "probability", "weight", "se"], nothing)),
        sources=pd.DataFrame({"evidence": nothing, "stability": nothing, "dense": nothing > 0, "relative": nothing}),
        readout=Readout(targets=sparse.csr_array(none), factors=none, mixing=np.zeros((0, 0))),
        white=np.zeros(0),
        excess=np.zeros((0, 0)),
        noise=np.sqrt(scores.squares() / scores.freedom),
        converged=True,
    )


def _for_all(found: Regulons, genes: np.ndarray, n_genes: int) -> Regulons:
    """With the genes that were left out put back."""
    back, readout = sparse.eye_array(n_genes, format="csr")[genes], found.readout
    return replace(
        found,
        pairs=found.pairs.assign(gene=genes[found.pairs["gene"]]),
        readout=replace(readout, targets=readout.targets @ back, factors=readout.factors @ back),
        noise=found.noise @ back,
    )
