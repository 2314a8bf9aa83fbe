"""q-values that look harder where effects are already known to be common."""

import numpy as np
import pandas as pd

from unweave.core.fdr import qvalues_from_pvalues
from unweave.effects.model import ENOUGH_GENES

MOST_LISTED = 200_000  # rows of a table of tests

_FIRST_CUT = 0.05
_EVEN_SHARE = 0.2  # of the error budget, which is dealt out equally whatever the first round shows


def weighted_qvalues(pvalues: np.ndarray, level: np.ndarray | None = None) -> np.ndarray:
    """Benjamini-Hochberg over perturbations × genes, with a weight for each row and each band of the genes' `level`.

    Most perturbations change few genes and some change many, and faint genes show few changes. The weights follow
    the discoveries of a first, unweighted round, less one so that no test can vouch for itself. They average 1, and
    are all 1 if that round finds next to nothing. Storey's estimate of the weighted share of true nulls then takes
    up the slack. NaN is no test.
    """
    tested = pvalues == pvalues
    small = np.sort(pvalues[pvalues <= _FIRST_CUT])
    passed = small[small <= _FIRST_CUT * np.arange(1, len(small) + 1) / max(tested.sum(), 1)]
    if not len(passed):
        return np.maximum(qvalues_from_pvalues(pvalues), pvalues)
    found, band = pvalues <= passed[-1], np.zeros(pvalues.shape[1], int)
    if level is not None:
        level = np.nan_to_num(level)
        n_bands = np.clip(len(level) // (ENOUGH_GENES // 4), 1, 10)
        band = np.searchsorted(np.quantile(level, np.arange(1, n_bands) / n_bands), level)
    of_row = _weights(found.sum(axis=1), tested.sum(axis=1))
    of_gene = _weights(*(np.bincount(band, table.sum(axis=0)) for table in (found, tested)))[band]
    weight = np.outer(of_row.astype(pvalues.dtype), of_gene.astype(pvalues.dtype))
    weight /= weight.mean(where=tested, dtype=float)
    large = weight.sum(where=pvalues > 0.5, dtype=float)
    null_share = float(np.clip(2 * (weight.max() + large) / tested.sum(), 0.5, 1))
    qvalues = qvalues_from_pvalues(np.divide(pvalues, weight / null_share, out=weight))
    return np.clip(qvalues, pvalues, 1, out=qvalues)


def _weights(found: np.ndarray, tests: np.ndarray) -> np.ndarray:
    rate = np.maximum(found - 1, 0.5) / np.maximum(tests, 1)
    return _EVEN_SHARE + (1 - _EVEN_SHARE) * rate / np.average(rate, weights=tests + 1e-9)


def listed(pvalue: pd.DataFrame, level: np.ndarray | None = None, **columns: np.ndarray) -> pd.DataFrame:
    """Tests of perturbations × genes as a long table with q-values, the smallest p-values first."""
    values = pvalue.to_numpy()
    order = np.argsort(values, axis=None, kind="stable")[: min(MOST_LISTED, np.count_nonzero(values == values))]
    rows, genes = np.unravel_index(order, values.shape)
    columns |= {"pvalue": values, "qvalue": weighted_qvalues(values, level)}
    names = {"perturbation": pvalue.index[rows], "gene": pvalue.columns[genes]}
    return pd.DataFrame(names | {name: table[rows, genes] for name, table in columns.items()})
