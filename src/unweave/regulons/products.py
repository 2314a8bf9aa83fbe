"""Products with weights, genes × sources, that skip their zeros: the time follows the number of edges."""

from functools import reduce

import numpy as np

from unweave.core.jit import compiled
from unweave.core.parallel import map_tasks
from unweave.core.products import row_blocks


def over_sources(weights: np.ndarray, by_source: np.ndarray) -> np.ndarray:
    """`weights @ by_source`."""
    answer, by_source = np.zeros((len(weights), by_source.shape[1])), np.ascontiguousarray(by_source)
    list(map_tasks(lambda rows: _add(weights[rows], answer[rows], by_source, False), row_blocks(len(weights))))
    return answer


def over_genes(weights: np.ndarray, by_gene: np.ndarray) -> np.ndarray:
    """`weights.T @ by_gene`."""

    def part(rows: slice) -> np.ndarray:
        answer = np.zeros((weights.shape[1], by_gene.shape[1]))
        _add(weights[rows], np.ascontiguousarray(by_gene[rows]), answer, True)
        return answer

    return reduce(np.add, map_tasks(part, row_blocks(len(weights))))


@compiled
def _add(weights: np.ndarray, by_gene: np.ndarray, by_source: np.ndarray, to_sources: bool) -> None:
    """Along each edge, add the weighted row of one end to that of the other."""
    for gene in range(len(weights)):
        for source in range(weights.shape[1]):
            weight = weights[gene, source]
            if weight and to_sources:
                for k in range(by_gene.shape[1]):
                    by_source[source, k] += weight * by_gene[gene, k]
            elif weight:
                for k in range(by_gene.shape[1]):
                    by_gene[gene, k] += weight * by_source[source, k]
