"""A fit with its labels, its residuals, and a verdict on each source."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unweave.messages import Notes, listing
from unweave.result import Sources
from unweave.result.base import nonzero_edges
from unweave.sources.fit import Fit
from unweave.sources.identifiability import structure

_VALUES_AT_ONCE = 200_000


def summarise(
    fit: Fit, table: pd.DataFrame, names: pd.DataFrame, notes: Notes, *, blind: bool, signed: bool
) -> Sources:
    """The result of fitting `table`. `names` has a row for each source, and only `signed` signals are tested for 0."""
    outputs, points = table.index.rename("output"), table.columns.rename("point")

    def by_source(values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, names.index, table.columns, copy=False)

    left, whole, left_by_point, seen = _squares(fit, table.to_numpy())
    weights = pd.DataFrame(fit.weights, outputs, names.index.rename(None), copy=False)
    bands: dict[str, Any] = {}
    if fit.weight_band is not None and fit.signal_band is not None:
        for end, amounts, spectra in zip(("low", "high"), fit.weight_band, fit.signal_band, strict=True):
            bands[f"weights_{end}"] = pd.DataFrame(amounts, outputs, weights.columns)
            bands[f"signals_{end}"] = by_source(spectra)
    qvalue = fit.significance() if signed else None
    return Sources(
        weights=weights,
        signals=by_source(fit.signals),
        edges=nonzero_edges(weights, se=fit.weight_se, probability=fit.probability),
        sources=_verdicts(fit, whole.sum(), names, notes, blind=blind),
        outputs=pd.DataFrame(
            {
                "baseline": fit.baseline,
                "noise": fit.noise,
                "residual": np.sqrt(left / seen[0]),
                "explained": np.clip(1 - np.divide(left, whole, out=np.ones_like(left), where=whole > 0), 0, 1),
                "outlier": False if fit.outlying_outputs is None else fit.outlying_outputs,
            },
            outputs,
        ),
        points=pd.DataFrame(
            {
                "residual": np.sqrt(left_by_point / seen[1]),
                "outlier": False if fit.outlying_points is None else fit.outlying_points,
            },
            points,
        ),
        evidence=evidence(fit),
        signal_se=None if fit.signal_se is None else by_source(fit.signal_se),
        signal_qvalue=None if qvalue is None else by_source(qvalue),
        **bands,
    )


def evidence(fit: Fit) -> pd.DataFrame:
    """Why this number of sources: each component's strength beside that of noise."""
    strengths = np.zeros(0) if fit.strengths is None else fit.strengths
    numbers = pd.Index(np.arange(1, len(strengths) + 1), name="component")
    noise = np.nan if fit.noise_strengths is None else fit.noise_strengths
    return pd.DataFrame({"strength": strengths, "noise": noise, "kept": numbers <= len(fit.signals)}, numbers)


def _verdicts(fit: Fit, total: float, names: pd.DataFrame, notes: Notes, *, blind: bool) -> pd.DataFrame:
    pattern = fit.weights != 0
    ranks = structure(pattern)
    stability, widths = np.full(len(names), np.nan), {}
    # A method may know better than the zeros alone: non-negativity or a known spectrum can also fix a source.
    unique = ranks.compliant & (ranks.non_versatile | (not blind)) if fit.ambiguous is None else ~fit.ambiguous
    if not unique.all():
        notes.warn(f"Other answers fit as well for {listing(names.index[~unique])}: the data do not determine them.")
    if fit.weight_width is not None and fit.signal_width is not None:
        stability = 1 - np.maximum(fit.weight_width, fit.signal_width)
        widths = {"signal_width": fit.signal_width, "weight_width": fit.weight_width}
    columns = {
        "n_edges": pattern.sum(axis=0),
        "variance_share": fit.sums_of_squares() / (total or 1),
        "non_versatile": ranks.non_versatile,
        "compliant": ranks.compliant,
        "stability": stability,
        "determined": unique,
    }
    return pd.DataFrame(columns | {name: column.to_numpy() for name, column in names.items()} | widths, names.index)


def _squares(fit: Fit, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """Sums of squares of the residuals and of the values by output, of the residuals by point, and the counts."""
    left, whole, left_by_point = np.zeros(len(values)), np.zeros(len(values)), np.zeros(values.shape[1])
    seen = np.full(len(values), values.shape[1]), np.full(values.shape[1], len(values))
    weights = sparse.csr_array(fit.weights) if np.count_nonzero(fit.weights) < fit.weights.size / 20 else fit.weights
    step = max(_VALUES_AT_ONCE // values.shape[1], 1)
    for rows in (slice(start, start + step) for start in range(0, len(values), step)):
        block = values[rows] - fit.baseline[rows, None]
        gaps = np.nonzero(np.isnan(block)) if np.isnan(block.sum()) else (np.zeros(0, int),) * 2
        np.subtract.at(seen[0][rows], gaps[0], 1)
        np.subtract.at(seen[1], gaps[1], 1)
        block[gaps] = 0
        whole[rows] = np.einsum("ij,ij->i", block, block)
        block -= weights[rows] @ fit.signals
        block[gaps] = 0
        left[rows] = np.einsum("ij,ij->i", block, block)
        left_by_point += np.einsum("ij,ij->j", block, block)
    return left, whole, left_by_point, seen
