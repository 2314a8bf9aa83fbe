import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from unweave.core.fdr import qvalues_from_probabilities, qvalues_from_pvalues

shares = st.lists(st.floats(0, 1), min_size=1, max_size=30)


@given(shares)
def test_qvalues_are_those_of_scipy_and_skip_nan(pvalues):
    qvalues = qvalues_from_pvalues(np.array([[np.nan, *pvalues]]))
    np.testing.assert_allclose(qvalues, [[np.nan, *false_discovery_control(pvalues)]], atol=1e-12)
    single = qvalues_from_pvalues(np.array([[np.nan, *pvalues]], np.float32))
    np.testing.assert_allclose(single, qvalues, rtol=5e-4, atol=1e-30)


@given(shares)
def test_a_qvalue_is_the_least_false_share_of_a_cut_that_holds_the_call(ranked):
    plain = [min(1 - np.mean(ranked[:cut]) for cut in range(call + 1, len(ranked) + 1)) for call in range(len(ranked))]
    np.testing.assert_allclose(qvalues_from_probabilities(np.array(ranked)), plain, atol=1e-12)
