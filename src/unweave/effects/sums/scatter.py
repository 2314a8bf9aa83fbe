"""The one hot loop of a pass over a large matrix."""

import numpy as np

from unweave.core.jit import compiled

#: A matrix of samples in compressed form: the starts of its rows, and the places and values of their entries.
Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


@compiled
def add_product(table: np.ndarray, design: Rows, factor: np.ndarray, block: Rows, power: int) -> None:
    """`table += (design * factor)ᵀ @ block ** power`, with a `factor` for each sample and a `power` up to 3."""
    (design_starts, columns, weights), (starts, genes, values) = design, block
    for sample in range(len(starts) - 1):
        own_genes, own = genes[starts[sample] : starts[sample + 1]], values[starts[sample] : starts[sample + 1]]
        for entry in range(design_starts[sample], design_starts[sample + 1]):
            row, weight = table[columns[entry]], values.dtype.type(weights[entry] * factor[sample])
            for k in range(len(own)):
                y = own[k]
                row[np.uint32(own_genes[k])] += weight * (y if power == 1 else y * y if power == 2 else y * y * y)
