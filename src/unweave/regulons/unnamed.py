"""Sources that no prior names: propose too many, refit until they settle, and keep those that chance cannot explain."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from unweave.core.lowrank import noise_edge
from unweave.core.products import product
from unweave.regulons.joint import ANNEALING, MOST_SWEEPS, SETTLED, Joint
from unweave.regulons.model import CLEAR, DENSE_SHARE, Readout, Regulons, Scores
from unweave.regulons.rotation import first_weights

_MOST_ROUNDS, _FIRST_SWEEPS = 3, 9  # the first round need not settle, and only so long are copies sought


def fit_unnamed(scores: Scores, most: int | None, whole: np.ndarray) -> tuple[Regulons, np.ndarray]:
    """The `most` sources with the largest weights, and the evidence of the last proposals that failed.

    `whole` is each gene's sum of squares before any named regulator was taken out.
    """
    fit = Joint(scores, whole)
    _propose(fit, fit.components, ANNEALING, _FIRST_SWEEPS)
    for _ in range(_MOST_ROUNDS):
        before, axes = len(fit.gram), fit.background.axes
        axes = axes[:, : min(fit.background.rank, len(axes) // 3) + 4]
        failed, converged = _propose(fit, product(fit.residuals, axes) / np.sqrt(fit.variance)[:, None], ANNEALING[-2:])
        if not before < len(fit.gram) <= scores.values.shape[1] / 2:
            break
    called = fit.probability > 0.5
    typical = np.sum(fit.weights**2 * called, axis=0) / (called.sum(axis=0) + 4)  # less where edges are few
    found = replace(fit.regulons(), converged=converged).take(np.argsort(-typical, kind="stable")[:most])
    return found.beside(_dense(fit, whole, None if most is None else most - len(found.white))), failed / CLEAR


def _propose(
    fit: Joint, components: np.ndarray, annealing: tuple[float, ...], sweeps: int = MOST_SWEEPS
) -> tuple[np.ndarray, bool]:
    """Add a source for each component, and refit all. Returns the strengths that failed, and whether it settled."""
    fit.add(first_weights(components))
    for share in annealing:
        fit.sweep(share)
        fit.keep(fit.probability.max(axis=0) > 0.5)
    failed = np.zeros(0)
    for sweep in range(sweeps):
        settled, kept = fit.sweep() < SETTLED, fit.probability.max(axis=0) > 0.5
        if settled or sweep % 4 == 0:
            kept = (strength := fit.strengths()) > 1
            failed = np.r_[failed, strength[~kept]]
            if sweep < _FIRST_SWEEPS and fit.unshear():
                settled = False
        if settled and kept.all():
            return failed, True
        fit.keep(kept)
    fit.sweep()
    return failed, False


def _dense(fit: Joint, whole: np.ndarray, wanted: int | None) -> Regulons:
    """The background's first components, such as a batch: as many as are `wanted`, or else the large ones."""
    n_genes, variances = len(whole), fit.background.variances[: fit.background.rank]
    edge, deviation = noise_edge(n_genes, fit.freedom), np.sqrt(fit.variance)
    n_large = np.sum(variances * n_genes - edge > DENSE_SHARE * fit.share * whole @ (1 / fit.variance))
    axes = fit.background.axes[:, : len(variances)]
    known = np.linalg.norm(np.linalg.qr(fit.activities.T)[0].T @ axes, axis=0) ** 2 > 0.5  # what a source's edges leave
    chosen = np.flatnonzero(~known[: n_large if wanted is None else None])[:wanted]
    variances, axes = variances[chosen], axes[:, chosen]
    along = fit.residuals @ axes
    probability = expit(((along / deviation[:, None]) ** 2 * (1 - 1 / variances) - np.log(variances)) / 2)
    genes, sources = np.nonzero(probability > 0.5)
    pairs = {
        "probability": probability[genes, sources],
        "weight": along[genes, sources] / np.sqrt(fit.freedom),
        "se": deviation[genes] * np.sqrt(fit.share / fit.freedom / fit.scores.seen[genes]),
    }
    evidence = np.sqrt(variances * n_genes / edge) / CLEAR
    return Regulons(
        pairs=pd.DataFrame({"gene": genes, "source": sources} | pairs),
        sources=pd.DataFrame({"evidence": evidence, "stability": np.nan, "dense": True, "relative": 0.0}),
        readout=Readout(
            targets=sparse.csr_array((0, n_genes)),
            factors=axes.T @ fit.scores.projection,
            mixing=np.sqrt(fit.freedom / fit.share) * np.eye(len(variances)),
        ),
        white=fit.freedom / n_genes / variances / fit.scores.seen.mean(),
        excess=np.zeros((len(variances),) * 2),
        noise=deviation,
        converged=True,
    )
