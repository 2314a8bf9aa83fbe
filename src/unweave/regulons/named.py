"""The regulators that a prior names: each alone, and then all together if that keeps them on their own targets.

With a prior that is mostly wrong or silent, as most are, regulators that are fitted together drift to whatever the
prior lacks, and take from each other what they share. Where it is good, only that fit can correct it.
"""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from unweave.regulons.alone import fit_alone
from unweave.regulons.joint import ANNEALING, MOST_SWEEPS, SETTLED, Joint
from unweave.regulons.model import HUMP, MOST_COMPONENTS, SAME, STRONG_EVIDENCE, Regulons, Scores, Stated
from unweave.regulons.readout import read_table


def fit_named(scores: Scores, stated: Stated, covariates: np.ndarray) -> Regulons:
    """With each activity as the change that it makes in a typical target."""
    found = fit_alone(scores, stated, covariates)
    active = found.sources["active"].to_numpy() | (
        found.sources["active"].mean() > 0.5
    )  # a weak regulon may then be found too
    if scores.of_cells or not (0 < active.sum() < min(scores.freedom, MOST_COMPONENTS)):
        return found
    if (joint := _together(scores, stated.of(active), found.take(np.flatnonzero(active)))) is None:
        return found
    order, held = np.arange(len(active)), joint.sources["evidence"].to_numpy() > 1
    order[np.flatnonzero(active)[held]] = len(active) + np.flatnonzero(held)
    return found.beside(joint).take(order)


def _together(scores: Scores, stated: Stated, alone: Regulons) -> Regulons | None:
    """None if the typical regulator drifts, or if they leave more of what genes share than they explain."""
    start, own = Joint(scores, scores.squares(), stated), read_table(alone.readout, scores.values)[0]
    size = np.linalg.norm(own, axis=1) + 1e-300
    start.add(alone.weights().toarray() * size / np.sqrt(start.variance * scores.freedom)[:, None])
    # The edges that the prior lacks can pass for a background, which then hides them. So first try without one.
    for white in (True, False):
        fit = deepcopy(start)
        for sweep in range(MOST_SWEEPS):
            annealing = ANNEALING[sweep] if sweep < len(ANNEALING) else 0
            converged = fit.sweep(annealing, white=white) < SETTLED / 10 and not annealing
            agreement = np.sum(own * fit.activities, axis=1) / size / np.sqrt(fit.freedom)
            if converged or np.median(agreement) < SAME:
                break
        fit.sweep()
        if fit.background.rank == 0:
            break
    explained = np.sum(fit.scores.values**2 - fit.residuals**2, axis=1) @ (1 / fit.variance)
    if np.median(agreement) < SAME or len(fit.variance) * np.sum(fit.background.variances - 1) > explained:
        return None

    # A regulon that was clear alone must have stayed the same. Any other must be clear now.
    evidence, enrichment = alone.sources["evidence"].to_numpy(), _enrichment(fit.z_scores(), stated)
    evidence = np.where(evidence > 1, np.maximum(evidence, enrichment) * (agreement > SAME), enrichment)
    probability, weights = (table[stated.genes, stated.sources] for table in (fit.probability, fit.weights))
    found = fit.regulons().scaled(stated.scales(probability, weights / (probability + 1e-9)))
    relative = (1 - HUMP**2) / 4 / (np.bincount(stated.sources, probability) + 1)
    about = found.sources.assign(evidence=evidence * (fit.strengths() > 1), stability=np.nan, relative=relative)
    return replace(found, sources=about, converged=converged)


def _enrichment(z: np.ndarray, stated: Stated) -> np.ndarray:
    """Evidence that stated targets are more often clear than any genes: with |z| over 3, and in the top quarter."""
    clear = np.abs(z) > np.maximum(np.quantile(np.abs(z), 0.75, axis=0), 3)
    usual = np.maximum(clear.mean(axis=0), 1 / len(clear))
    excess = np.bincount(stated.sources, stated.confidence * (clear - usual)[stated.genes, stated.sources])
    return excess / np.sqrt(np.bincount(stated.sources, stated.confidence**2) * usual * (1 - usual)) / STRONG_EVIDENCE
