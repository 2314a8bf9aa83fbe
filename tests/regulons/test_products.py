import numpy as np
import pytest

from unweave.core.cores import limit_jobs
from unweave.regulons.products import over_genes, over_sources


@pytest.mark.parametrize(("n_genes", "n_sources", "filled"), [(1, 1, 1), (40, 0, 1), (50, 7, 0), (2500, 9, 0.2)])
def test_products_that_skip_zeros_are_the_dense_ones_on_any_number_of_cores(n_genes, n_sources, filled):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(n_genes, n_sources)) * (rng.random((n_genes, n_sources)) < filled)
    by_gene, by_source = rng.normal(size=(5, n_genes)).T, rng.normal(size=(5, n_sources)).T
    for ours, other, dense in ((over_genes, by_gene, weights.T), (over_sources, by_source, weights)):
        with limit_jobs(1):
            serial = ours(weights, other)
        np.testing.assert_allclose(serial, dense @ other, atol=1e-11)
        with limit_jobs(2):
            np.testing.assert_array_equal(ours(weights, other), serial)
