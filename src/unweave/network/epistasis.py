"""The order of a pathway, from double perturbations.

If A's effect on a gene is gone once B is lost too, and the double looks like B alone, then A acts through B. That
holds even where B's mRNA never moves and losing B alone does nothing, as when A restrains B's protein.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, logit

from unweave.network.fit import Fit
from unweave.network.model import CLEAR, FEWEST_GENES, USUAL_MISFIT


def masked_effects(fit: Fit) -> pd.DataFrame:
    """Rows of numbers: the `upstream` regulator, the `regulator` that masks it, and the `gene`; with the `probability`
    of that, and the `weight` and `variance` of the edge that it implies. Effects that a path explains are left out."""
    responses, parts = fit.responses, [_table(*np.zeros((6, 0)))]
    hit, n = responses.share[: fit.responses.n_genes_perturbed].tocsc(), responses.n_genes_perturbed
    single = np.flatnonzero(np.diff(hit.indptr) == 1)
    single = single[np.argsort(np.abs(hit.data[hit.indptr[single]]), kind="stable")]
    alone = np.full(n, -1)
    alone[hit.indices[hit.indptr[single]]] = single
    edges = fit.table(fit.terms["weight"])  # those count in a path that their own perturbation's total effect bears out
    if (np.diff(hit.indptr) == 2).any():
        edges = edges.multiply(edges.multiply(responses.effect @ responses.share.multiply(responses.defining).T) > 0)
    for both in np.flatnonzero(np.diff(hit.indptr) == 2):
        pair = hit.indices[hit.indptr[both] : hit.indptr[both + 1]]
        if (alone[pair] >= 0).all() and (hit.data[hit.indptr[both] : hit.indptr[both + 1]] < 0).all():
            orders = [
                _table(a, b, *_masked(fit, edges, np.array([alone[a], alone[b], both]))) for a, b in (pair, pair[::-1])
            ]
            counts = np.array([order["probability"].sum() for order in orders])
            leads = (counts - counts[::-1]) / np.sqrt(counts.sum() + 1)  # a pathway has one order
            parts += [
                order.assign(probability=order["probability"] * expit(z + CLEAR))
                for order, z in zip(orders, leads, strict=True)
            ]
    return pd.concat(parts, ignore_index=True)


def _masked(fit: Fit, edges: sparse.csr_array, conditions: np.ndarray) -> tuple[np.ndarray, ...]:
    """From the `conditions` A, B and A+B. The share of A's effect that is lost is near 0 or near 1, in a proportion
    that is learned from all of A's genes."""
    responses = fit.responses
    first, second, double = (responses.effect[:, conditions] - fit.offset[conditions]).T.astype(float)
    noise = responses.noise[:, conditions].T.astype(float)
    sign, shared = np.sign(first), responses.baseline_variance
    # Where B alone does as much as A, or more, a double like B shows only that the response saturates.
    clear = np.minimum(
        first**2 / (noise[0] + shared), np.maximum(sign * (first - second), 0) ** 2 / noise[:2].sum(axis=0)
    )
    passed = (edges @ fit.activities.passed[:, conditions[:1]]).toarray()[:, 0] / np.where(first == 0, 1, first)
    (genes,) = np.nonzero((clear > 4) & (noise.max(axis=0) < 1e15))
    first, second, double, noise = first[genes], second[genes], double[genes], noise[:, genes]
    lost = np.minimum((first + second - double) / first, (first - double) / (first - second))
    factor = (lost - 0.5) / ((noise[1] + noise[2]) / first**2 + USUAL_MISFIT**2)
    real, share = expit((clear[genes] - (CLEAR - 1) ** 2) / 2), 0.1
    for _ in range(20):
        chance = real * expit(factor + logit(share))
        share = (chance.sum() + 0.1) / (real.sum() + FEWEST_GENES)
    chance *= -np.expm1(-((chance.sum() / FEWEST_GENES) ** 2))  # on one gene, two regulators may simply need each other
    chance *= expit((0.5 - passed[genes]) / 0.05)
    kept = chance > 0.01
    return genes[kept], chance[kept], (first - double)[kept], (noise[0] + noise[2])[kept]


def _table(*columns: np.ndarray) -> pd.DataFrame:
    names = ("upstream", "regulator", "gene", "probability", "weight", "variance")
    return pd.DataFrame(dict(zip(names, columns, strict=True))).astype(dict.fromkeys(names[:3], int))
