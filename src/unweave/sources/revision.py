"""What the data made of a prior: which of its edges were kept or dropped, and which are new."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from unweave.result import Sources


def with_revision(result: Sources, pattern: np.ndarray, probability: np.ndarray | sparse.csr_array | None) -> Sources:
    """The result with a `status` for each edge. The prior's `pattern` is outputs × the first sources."""
    weights = result.weights.to_numpy()
    columns, rows = np.divmod(np.flatnonzero((pattern | (weights[:, : pattern.shape[1]] != 0)).T), len(pattern))
    revised = pd.DataFrame(
        {
            "source": result.weights.columns[columns],
            "target": result.weights.index[rows],
            "weight": weights[rows, columns],
            "probability": np.nan if probability is None else probability[rows, columns],
            "status": np.where(pattern[rows, columns], np.where(weights[rows, columns], "kept", "dropped"), "new"),
        }
    )
    edges = result.edges.merge(revised[["source", "target", "status"]], how="left").fillna({"status": "new"})
    return replace(result, edges=edges, prior_edges=revised)
