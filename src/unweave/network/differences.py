"""The edges whose weights differ between conditions, cell types or times."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from unweave.core.fdr import qvalues_from_pvalues
from unweave.network.fit import Fit
from unweave.result import Effects


def differing_edges(edges: pd.DataFrame, effects: dict[str, Effects], fits: dict[str, Fit]) -> pd.DataFrame:
    """Cochran's test of each edge's weight across the levels, the smallest p-values first.

    An edge that is called in one level and missed in another need not differ, so the weights are compared, whether
    called or not. A source that one level perturbs less strongly has smaller effects there, but the same weights.
    """
    weight, variance = np.stack([_weights(edges, effects[level], fit) for level, fit in fits.items()], axis=1)
    tested = np.isfinite(variance).sum(axis=0) > 1
    edges, weight, variance, levels = (
        edges[tested],
        weight[:, tested],
        variance[:, tested],
        np.array(list(fits), object),
    )
    mean = np.nansum(weight / variance, axis=0) / np.nansum(1 / variance, axis=0)
    pvalue = chdtrc(np.isfinite(variance).sum(axis=0) - 1, np.nansum((weight - mean) ** 2 / variance, axis=0))
    table = edges.assign(
        difference=np.nanmax(weight, axis=0) - np.nanmin(weight, axis=0),
        highest=levels[np.nanargmax(weight, axis=0)],
        lowest=levels[np.nanargmin(weight, axis=0)],
        pvalue=pvalue,
        qvalue=qvalues_from_pvalues(pvalue),
    )
    return table.sort_values("pvalue", kind="stable", ignore_index=True)


def _weights(edges: pd.DataFrame, effects: Effects, fit: Fit) -> np.ndarray:
    """Each pair's weight by its source's own conditions, and its variance; NaN where this level lacks the pair."""
    responses, answer = fit.responses, np.full((2, len(edges)), np.nan)
    regulator = responses.regulators[: responses.n_genes_perturbed].get_indexer(pd.Index(edges["source"]))
    gene = effects.effect.columns.get_indexer(pd.Index(edges["target"]))
    (known,) = np.nonzero((regulator >= 0) & (gene >= 0))
    regulator = regulator[known]
    weight, variance = (table[gene[known], regulator].astype(float) for table in (fit.own, fit.own_variance))
    variance += responses.baseline_variance[gene[known]] + responses.strength_error()[regulator] * weight**2
    answer[:, known] = weight / responses.strength[regulator], variance / responses.strength[regulator] ** 2
    return answer
