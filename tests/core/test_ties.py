import numpy as np
import pytest

from unweave.core.ties import tied


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_only_rounding_is_undone(dtype):
    random = np.random.default_rng(0)
    exact = random.integers(-20, 20, 500)
    factor = random.uniform(1, 9, 500).astype(dtype)
    rounded = exact.astype(dtype) / factor * factor
    assert len(np.unique(rounded)) > 40
    assert np.array_equal(np.unique(tied(rounded), return_inverse=True)[1], exact + 20)
    assert tied(rounded) == pytest.approx(exact, rel=1e-6)


def test_no_values():
    assert not len(tied(np.zeros(0)))
