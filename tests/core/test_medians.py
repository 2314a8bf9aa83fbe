import numpy as np
import pytest

from unweave.core.medians import median


def test_it_is_numpys_median_of_the_present_values_and_0_of_none():
    random = np.random.default_rng(0)
    table, present = random.normal(size=(9, 40)), random.random((9, 40)) < 0.7
    present[:, 0] = False
    expected = np.nanmedian(np.where(present, table, np.nan)[:, 1:], axis=0)
    assert median(table, present) == pytest.approx([0, *expected])
