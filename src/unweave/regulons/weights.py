"""The network of regulators that were fitted alone: their stated edges, and those that the prior lacks."""

import numpy as np
import pandas as pd
from scipy import sparse

from unweave.core.products import product
from unweave.regulons.edges import regress_genes
from unweave.regulons.model import HUMP, STRONG_EVIDENCE, Stated
from unweave.regulons.signs import Signs

_SWEEPS = 3


def with_new_edges(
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
