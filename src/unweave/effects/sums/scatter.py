"""The one hot loop of a pass over a large matrix."""

import numpy as np

from unweave.core.jit import compiled


@compiled
def add_product(
    table: np.ndarray,
    design: tuple[np.ndarray, np.ndarray, np.ndarray],
    starts: np.ndarray,
    genes: np.ndarray,
    values: np.ndarray,
) -> None:
    """`table += designᵀ @ block`, both given as the starts, places and values of their samples."""
    design_starts, rows, weights = design
    for sample in range(len(starts) - 1):
        own_genes, own = genes[starts[sample] : starts[sample + 1]], values[starts[sample] : starts[sample + 1]]
        for entry in range(design_starts[sample], design_starts[sample + 1]):
            row, weight = table[rows[entry]], weights[entry]
            for k in range(len(own)):
                row[np.uint32(own_genes[k])] += weight * own[k]
