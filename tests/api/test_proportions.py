import numpy as np
import pandas as pd
import pytest

from unweave import InputError, find_sources, transform


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    known = pd.DataFrame(rng.lognormal(4, 1.5, (300, 4)), columns=list("ABCD")).rename(index="gene{}".format)
    truth = pd.DataFrame(rng.dirichlet(np.full(4, 3), 40).T, known.columns).add_prefix("sample")
    expected = known @ truth * rng.uniform(0.5, 3, 40)
    return (expected * rng.lognormal(0, 0.1, expected.shape)).apply(rng.poisson), known, truth


def test_proportions_come_with_honest_errors(mixed):
    table, known, truth = mixed
    found = find_sources(table, known=known.iloc[::-1], closure=True)
    errors = (found.signals - truth).abs()
    np.testing.assert_allclose(found.signals.sum(), 1)
    assert errors.mean(axis=None) < 0.015
    assert (errors < 1.96 * found.signal_se).mean(axis=None) > 0.9
    np.testing.assert_allclose(transform(found, 2 * table), found.signals.T, atol=1e-3)


def test_intervals_allow_for_signatures_that_do_not_quite_hold(mixed):
    table, known, truth = mixed
    found = find_sources(table**0.85, known=known**0.85, closure=True)  # as on an array that saturates
    assert ((found.signals - truth).abs() < 1.96 * found.signal_se).mean(axis=None) > 0.92


def test_logarithms_are_undone(mixed):
    table, known, truth = mixed
    found = find_sources(np.log2(table + 1), known=np.log2(known), closure=True)
    assert (found.signals - truth).abs().mean(axis=None) < 0.015


def test_a_signature_that_is_a_mix_of_others_is_refused(mixed):
    with pytest.raises(InputError, match="mix of the others"):
        find_sources(mixed[0], known=mixed[1].eval("E = A + B"), closure=True)
