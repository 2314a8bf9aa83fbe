import anndata
import numpy as np
import pandas as pd
import pytest

import unweave
from unweave import InputError, find_sources, score_result
from unweave.simulate import expression, mixtures


@pytest.fixture(scope="module")
def mixed():
    return mixtures(noise=0.001, seed=11)


@pytest.fixture(scope="module")
def regulated():
    return expression(n_genes=400, n_samples=60, n_regulators=5, prior_missing=0.3, prior_false=0.3, seed=11)


def said(result, words):
    return any(words in sentence for sentence in result.notes + result.warnings)


def test_the_kind_is_found_and_said(mixed, regulated):
    for simulated, kind in ((mixed, "spectra"), (regulated, "expression")):
        before = simulated.data.copy()
        found = find_sources(simulated.data)
        assert found.settings["kind"] == kind
        assert said(found, f"as {kind}")
        assert score_result(found, simulated).edge_f1 > 0.97
        pd.testing.assert_frame_equal(simulated.data, before)


def test_sign_scale_and_order_are_fixed(mixed, regulated):
    spectra, activities = find_sources(mixed.data), find_sources(regulated.data)
    np.testing.assert_allclose(spectra.signals.max(axis=1), 1)
    np.testing.assert_allclose((activities.signals**2).mean(axis=1), 1)
    for found in (spectra, activities):
        assert found.sources["variance_share"].is_monotonic_decreasing
        assert ((found.weights**3).sum() > 0).all()
    shuffled = find_sources(regulated.data.sample(frac=1, random_state=0))
    np.testing.assert_allclose(shuffled.signals, activities.signals, atol=0.05)


def test_the_residuals_are_those_of_the_returned_tables(regulated):
    data = regulated.data.mask(np.random.default_rng(0).random(regulated.data.shape) < 0.05)
    found = find_sources(data)
    left = (data - found.weights @ found.signals).sub(found.outputs["baseline"], axis=0)
    np.testing.assert_allclose(found.outputs["residual"], np.sqrt((left**2).mean(axis=1)), rtol=1e-6)
    np.testing.assert_allclose(found.points["residual"], np.sqrt((left**2).mean()), rtol=1e-6)


def test_an_anndata_has_its_outputs_as_variables(regulated):
    found = find_sources(anndata.AnnData(regulated.data.T))
    np.testing.assert_allclose(found.weights, find_sources(regulated.data).weights, atol=1e-6)


def test_counts_are_fitted_as_logarithms(regulated):
    rng = np.random.default_rng(0)
    level = regulated.data.sub(regulated.data.mean(axis=1), axis=0) / 2 + rng.normal(9, 2, (400, 1))
    counts = (2**level * rng.uniform(0.5, 2, 60)).round()
    found = find_sources(counts)
    assert said(found, "log2(1 + x)")
    assert score_result(found, regulated).worst_correlation > 0.98
    np.testing.assert_allclose(unweave.transform(found, 3 * counts.iloc[:, :5]), found.signals.T[:5], atol=0.1)


def test_repeated_names_constants_and_infinities_are_handled_and_said(regulated):
    data = regulated.data.copy()
    data.iloc[0], data.iloc[1, 0], data.iloc[2] = 3.0, np.inf, np.nan
    data.index = [*data.index[:-1], data.index[5]]
    found = find_sources(data)
    for words in ("repeated names", "infinite value", "1 row with no value", "no variation"):
        assert said(found, words)
    assert np.isfinite(found.signals.to_numpy()).all()
    assert (found.weights.iloc[0] == 0).all()
    assert score_result(found, signals=regulated.signals).worst_correlation > 0.98


def test_a_transposed_matrix_and_a_prior_in_another_case_are_matched_by_names(regulated):
    clean = find_sources(regulated.data, prior=regulated.prior)
    found = find_sources(
        regulated.data.T, prior=regulated.prior.assign(target=regulated.prior["target"].str.swapcase())
    )
    assert said(found, "Turned the matrix")
    np.testing.assert_allclose(found.signals, clean.signals, atol=1e-4)


def test_each_edge_of_a_prior_is_kept_or_dropped_and_others_are_new(regulated):
    found = find_sources(regulated.data, prior=regulated.prior)
    pairs = {name: set(zip(t["source"], t["target"], strict=True)) for name, t in found.prior_edges.groupby("status")}
    given = set(zip(regulated.prior["source"], regulated.prior["target"], strict=True))
    called = set(zip(found.edges["source"], found.edges["target"], strict=True))
    assert (pairs["kept"], pairs["dropped"], pairs["new"]) == (given & called, given - called, called - given)
    assert set(found.edges["status"]) == {"kept", "new"}


@pytest.mark.parametrize("kind", ["spectra", "expression"])
def test_no_source_is_invented(kind):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 80)))
    assert find_sources(noise, kind=kind).weights.shape == (60, 0)
    two = (
        mixtures(design={1: 10, 2: 10}, n_compounds=2) if kind == "spectra" else expression(n_genes=300, n_regulators=2)
    )
    found = find_sources(two.data, n_sources=3)
    assert len(found.signals) == 2
    assert found.warnings


def test_sources_are_named_after_references_on_another_axis(mixed):
    references = mixed.signals.iloc[:3, 10::2].set_axis(["red", "green", "blue"])
    found = find_sources(mixed.data, references=references)
    for name, signal in zip(references.index, mixed.signals.to_numpy(), strict=False):
        assert np.corrcoef(found.signals.loc[name], signal)[0, 1] > 0.9999
    assert (found.sources["match"] == "").sum() == 2


def test_sources_take_the_names_and_signs_of_regulons(regulated):
    found = find_sources(regulated.data, references=regulated.prior)
    assert (found.signals.corrwith(regulated.signals, axis=1) > 0.98).all()


def test_known_spectra_give_the_amounts_their_units(mixed):
    found = find_sources(mixed.data, known=mixed.signals)
    np.testing.assert_allclose(found.weights, mixed.weights, atol=0.02 * mixed.weights.max(axis=None))
    assert list(found.signals.index) == list(mixed.signals.index)


def test_transform_unmixes_new_mixtures_with_a_saved_result(mixed, tmp_path):
    unweave.save(find_sources(mixed.data, known=mixed.signals), tmp_path)
    amounts = pd.DataFrame([[1, 0, 2, 0, 0.5], [0, 3, 0, 0, 0]], ["a", "b"], mixed.signals.index)
    new = amounts @ mixed.signals
    new += np.random.default_rng(0).normal(0, 1e-4 * new.max(axis=None), new.shape)
    found = unweave.transform(tmp_path, new.iloc[:, ::-1])
    np.testing.assert_allclose(found, amounts, atol=0.01)
    assert ((found == 0) == (amounts == 0)).all(axis=None)


@pytest.mark.parametrize("with_prior", [False, True])
def test_transform_finds_activities_in_new_samples_that_lack_genes(regulated, with_prior):
    found = find_sources(regulated.data.iloc[:, :40], prior=regulated.prior if with_prior else None)
    activities = unweave.transform(found, regulated.data.iloc[:50:-1, 40:])
    match = score_result(found, regulated).matches["match"]
    for regulator, source in match.items():
        assert abs(np.corrcoef(activities[source], regulated.signals.loc[regulator].iloc[40:])[0, 1]) > 0.97


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_sources": 0}, "whole number"),
        ({"method": "pca"}, "must be one of"),
        ({"method": "nca"}, "prior="),
        ({"threshold": 0.1}, "It is for method=ncm"),
        ({"known": pd.DataFrame(np.ones((1, 9)), columns=np.arange(900.0, 909))}, "one axis"),
    ],
)
def test_bad_options_are_explained(mixed, options, message):
    with pytest.raises(InputError, match=message):
        find_sources(mixed.data, **options)
