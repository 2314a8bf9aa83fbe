"""Each regulator alone, read from its own stated targets. All other sources count as noise, so `Σ` is that of the data.

A target's influence on the activity lies between −1 and 1, so one loud gene cannot lead it off to another program.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from unweave.core.products import product
from unweave.regulons.edges import regress_genes
from unweave.regulons.model import (
    FOLLOWING,
    HUMP,
    LEAST_ACTIVITY,
    LOUDNESS,
    POOLED,
    STRONG_EVIDENCE,
    Readout,
    Regulons,
    Scores,
    Stated,
)
from unweave.regulons.noise import find_background, gene_variances, moderated
from unweave.regulons.signs import Signs, learn_signs

_STEPS, _SWEEPS = 30, 3  # for each `τ`, and for new edges


def fit_alone(scores: Scores, stated: Stated, covariates: np.ndarray) -> Regulons:
    """`covariates`, genes × a few, mark what all comparable genes do alike. The `sources` say which may be `active`."""
    variance = gene_variances(scores.squares(), scores.freedom * scores.seen)
    deviation, unit = np.sqrt(variance), (variance / np.median(variance)) ** LOUDNESS
    common = np.linalg.qr(covariates * unit[:, None])[0]
    values = scores.values / deviation[:, None]
    values -= common @ (common.T @ values)
    background = find_background(values, np.ones(len(values)), replace(scores, rest=scores.rest / variance), 0.0, 1e-3)
    axes, eigenvalues, rank = background.axes, background.variances, background.rank
    whitened, cut_short = product(values, axes), bool(scores.rest.any())
    if cut_short and rank < len(axes):  # such a basis holds the loudest noise
        eigenvalues = np.maximum(eigenvalues, np.mean(whitened[:, rank:] ** 2))
    whitened /= np.sqrt(eigenvalues)
    noise = gene_variances(np.sum(whitened**2, axis=1), scores.seen * (len(axes) if cut_short else scores.freedom))
    noise /= noise.mean()
    signs = learn_signs(whitened, noise, unit, eigenvalues**FOLLOWING, stated)

    # The mean of the targets, its error if they were any genes, and the share of it that is kept.
    influence = sparse.csr_array((signs.influence, (stated.sources, stated.genes)), (len(signs.evidence), len(unit)))
    squares = influence.power(2)
    total = squares.sum(axis=1) + 1e-12
    means, reliance = influence / (HUMP * total[:, None]), squares.power(2).sum(axis=1) / total**2
    kurtosis = max(np.mean((whitened**2 / noise[:, None]) ** 2) / np.mean(whitened**2 / noise[:, None]) ** 2 - 3, 0)
    error = (means.power(2) @ noise + 1e-18) * (1 + kurtosis * reliance / 2)
    estimates = means @ whitened
    kept = _kept_shares(estimates * signs.genuine, error, eigenvalues ** (FOLLOWING - 1), rank)
    gain, variances = kept * signs.genuine, kept * error[:, None] * eigenvalues
    targets = sparse.csr_array(means / deviation)
    if cut_short:  # all other directions speak for the white part
        n_outside, rank = scores.freedom - len(axes), len(axes)
        chance = (targets.power(2) @ scores.rest + 1e-18) / n_outside
        prior = np.maximum(scores.squares_of(targets) / n_outside - chance, chance * np.sqrt(2 / n_outside))
        gain, variances = np.c_[gain, prior / (prior + chance)], np.c_[variances, prior * chance / (prior + chance)]

    activities = gain[:, : len(axes)] * estimates
    pairs, fitted = _with_new_edges(whitened, noise, unit, eigenvalues, activities, stated, signs)
    left = np.sum((whitened - fitted) ** 2 * eigenvalues, axis=1) * variance + scores.rest
    pairs[["weight", "se"]] *= deviation[pairs["gene"], None]
    white = gain[:, -1:]
    beyond = (activities - white * estimates)[:, :rank] * np.sqrt(eigenvalues[:rank])
    about = {"evidence": signs.evidence / STRONG_EVIDENCE, "active": signs.active, "stability": np.nan, "dense": False}
    return Regulons(
        pairs=pairs,
        sources=pd.DataFrame(about | {"relative": (1 - HUMP**2) * reliance}),  # a few weights have an unknown mean
        readout=Readout(
            targets=sparse.vstack([targets, sparse.csr_array(common.T / deviation)], format="csr"),
            factors=axes[:, :rank].T @ scores.projection,
            mixing=np.c_[np.diag(white[:, 0]), -white * (means @ common), beyond],
        ),
        white=variances[:, -1],
        excess=variances[:, :rank] - variances[:, -1:],
        noise=np.sqrt(moderated(left, scores.freedom * scores.seen)),
        converged=signs.converged,
    ).scaled(stated.scales(signs.probability, np.sign(signs.weight) * HUMP * (unit * deviation)[stated.genes]))


def _kept_shares(estimates: np.ndarray, error: np.ndarray, shape: np.ndarray, rank: int) -> np.ndarray:
    """Sources × directions: `prior / (prior + error)`, where `prior = τ² shape`, by MacKay's (1992) updates of `τ²`.

    Each regulator has one `τ` for the first `rank` directions, and one for the others.
    """
    kept, error = np.zeros(estimates.shape), error[:, None]
    for part in filter(len, np.split(np.arange(len(shape)), [rank])):
        squares, tau = estimates[:, part] ** 2 / shape[part], error / shape[part].mean()
        least = LEAST_ACTIVITY * tau
        for _ in range(_STEPS):
            shares = tau * shape[part] / (tau * shape[part] + error)
            shown, known = np.sum(shares**2 * squares, axis=1, keepdims=True), shares.sum(axis=1, keepdims=True)
            borrowed = POOLED * known / len(part)
            tau = np.maximum((shown + borrowed * shown.sum() / known.sum()) / (known + borrowed), least)
        kept[:, part] = shares
    return kept


def _with_new_edges(
    whitened: np.ndarray,
    noise: np.ndarray,
    unit: np.ndarray,
    eigenvalues: np.ndarray,
    activities: np.ndarray,
    stated: Stated,
    signs: Signs,
) -> tuple[pd.DataFrame, np.ndarray]:
    """The pairs, and what they explain of the `whitened` genes. Only a regulator with evidence gains edges."""
    called = signs.weight * (signs.probability > 0.5)
    fitted = sparse.csr_array((called, (stated.genes, stated.sources)), (len(unit), len(activities))) @ activities
    # Regulators that share a gene have each claimed all of it.
    share = ((np.sum(whitened * fitted * eigenvalues, axis=1) + 1) / (fitted**2 @ eigenvalues + 1)).clip(0.01, 1)
    fitted *= share[:, None]
    old = {"gene": stated.genes, "source": stated.sources, "probability": signs.probability}
    old |= {"weight": signs.weight * share[stated.genes], "se": signs.se * share[stated.genes]}

    active = signs.evidence > STRONG_EVIDENCE
    own, activities = stated.of(active), activities[active]
    scores, gram = product(whitened - fitted, activities.T) / unit[:, None], activities @ activities.T
    priors = np.tile([1 / len(unit), 0.5, HUMP, 1 - HUMP**2, 0], (len(gram), 1))
    means, precision, barred = np.zeros(scores.shape), unit**2 / noise, np.zeros((len(own.genes), 2))
    for _ in range(_SWEEPS):
        probability = regress_genes(scores.copy(), gram, precision, priors, own, barred, means)[0]
        priors[:, 0] = np.minimum((probability.sum(axis=0) + 1) / len(unit), 0.5)
    genes, sources = np.nonzero(probability > 0.5)
    new = {"gene": genes, "source": np.flatnonzero(active)[sources], "probability": probability[genes, sources]}
    new["weight"] = means[genes, sources] / new["probability"] * unit[genes]
    new["se"] = unit[genes] / np.sqrt(np.diag(gram)[sources] * precision[genes] + 1 / (1 - HUMP**2))
    fitted += sparse.csr_array((new["weight"], (genes, sources)), means.shape) @ activities
    return pd.concat([pd.DataFrame(old), pd.DataFrame(new)], ignore_index=True), fitted
