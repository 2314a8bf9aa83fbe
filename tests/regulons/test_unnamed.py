from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm, t

from unweave import find_sources, score_result
from unweave.regulons.edges import posterior
from unweave.simulate import expression


def simulated(**options):
    return expression(**{"n_genes": 800, "n_samples": 80, "n_regulators": 10, "noise": 0.6} | options)


def fit(values, n_sources=None, **options):
    return find_sources(pd.DataFrame(values), n_sources, kind="expression", log=False, **options)


@pytest.mark.parametrize("tail", [0, 0.2])
def test_the_posterior_of_a_weight_is_that_of_numerical_integration(tail):
    score, precision, chance, up, hump, width = 7.0, 9.0, 0.2, 0.7, 0.8, 0.3
    grid = np.linspace(-6, 6, 12001)
    slab = up * norm.pdf(grid, hump, width**0.5) + (1 - up) * norm.pdf(grid, -hump, width**0.5)
    z = score / precision**0.5
    joint = chance * slab * norm.pdf(z - grid * precision**0.5) * (grid[1] - grid[0])
    whole = joint.sum() + (1 - chance) * (t.pdf(z, 1 / tail) if tail else norm.pdf(z))
    rising, falling, above, below, _ = posterior(score, precision, chance, up, hump, width, tail)
    assert rising + falling == pytest.approx(joint.sum() / whole, abs=1e-3)
    assert rising * above + falling * below == pytest.approx(joint @ grid / whole, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "least_f1"),
    [
        ({"n_genes": 1500, "n_samples": 300, "n_regulators": 30, "noise": 1.0, "correlation": 0.8}, 0.97),
        ({"n_regulators": 3}, 0.98),
        ({"n_regulators": 5, "noise_spread": 0.4}, 0.96),
        ({"noise": 0.0}, 0.999),
        ({"noise": 0.4, "background": 0.08}, 0.95),
        ({"n_genes": 150, "n_samples": 600}, 0.98),
    ],
    ids=["correlated", "crowded", "uneven noise", "no noise", "background", "wide"],
)
def test_the_number_of_regulators_and_their_edges_are_found(options, least_f1):
    made = simulated(**options)
    found = fit(made.data)
    assert len(found.signals) == len(made.signals)
    assert score_result(found, made).edge_f1 >= least_f1
    assert found.sources["determined"].all()


@pytest.mark.parametrize("n_samples", [40, 3000, 20000])
def test_samples_may_far_outnumber_genes(n_samples):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(100, 8)) * (rng.random((100, 8)) < 0.1)
    assert len(fit(weights @ rng.normal(size=(8, n_samples)) + rng.normal(0, 0.5, (100, n_samples))).signals) == 8


def test_too_few_samples_are_said_to_hide_sources():
    assert "there may be more" in " ".join(fit(simulated(n_samples=10).data).warnings)


def test_probabilities_and_standard_errors_are_calibrated():
    made = simulated(n_genes=2000, n_regulators=15, noise=1.3, noise_spread=0.3)
    found = fit(made.data)
    match = score_result(found, made).matches["match"]
    edges = found.edges[found.edges["probability"] > 0.95]
    truth = made.weights.rename(columns=match).stack()
    assert (truth[list(zip(edges["target"], edges["source"], strict=True))] != 0).mean() > 0.98
    signals, errors = found.signals.loc[match].to_numpy(), found.signal_se.loc[match].to_numpy()
    true = made.signals.sub(made.signals.mean(axis=1), axis=0).to_numpy()
    scale = np.sum(signals * true, axis=1, keepdims=True) / np.sum(true**2, axis=1, keepdims=True)
    assert 0.92 < np.mean(np.abs(signals - scale * true) < 1.96 * errors) < 0.99


@pytest.mark.parametrize("shape", [(1500, 60), (100, 25), (40, 300), (2000, 8)])
def test_pure_noise_gives_no_source(shape):
    rng = np.random.default_rng(1)
    values = rng.normal(size=shape) * rng.lognormal(0, 1, (shape[0], 1)) * rng.lognormal(0, 0.3, shape[1])
    found = fit(values).sources
    assert len(found) <= (shape[0] < shape[1])  # forty genes say little of each sample's noise
    assert not found["determined"].any()


@pytest.mark.parametrize("logged", [False, True])
def test_counts_of_unequal_depth_determine_no_source(logged):
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(
        rng.poisson(rng.lognormal(0, 2, (2000, 1)) * rng.lognormal(0, 1, 30) * rng.gamma(10, 0.1, (2000, 30)))
    )
    table = np.log2(1 + counts / counts.sum() * 1e6) if logged else counts
    assert not find_sources(table, kind="expression").sources["determined"].any()


@pytest.mark.parametrize("noise", [0, 0.5])
@pytest.mark.parametrize("share", [0.4, 1])
def test_three_asked_of_two_gives_two_and_only_zeros_determine_them(noise, share):
    rng = np.random.default_rng(2)
    weights = rng.normal(size=(400, 2)) * (rng.random((400, 2)) < share)
    found = fit(weights @ rng.normal(size=(2, 40)) + noise * rng.normal(size=(400, 40)), 3)
    assert list(found.sources["determined"]) == [share < 1] * 2
    assert "Asked for 3 sources, but only 2" in " ".join(found.warnings)
    assert found.outputs["residual"].mean() < noise + 0.1


def test_weights_of_one_sign_are_found_although_they_are_far_from_orthogonal():
    made = simulated(n_regulators=6)
    assert score_result(fit(made.data + (made.weights.abs() - made.weights) @ made.signals), made).edge_f1 > 0.98


def test_fewer_asked_gives_true_regulators_and_no_blends():
    made = simulated()
    assert (score_result(fit(made.data, 4), made).matches["edge_f1"] > 0.97).sum() == 4


def test_a_batch_is_one_more_source_and_is_not_determined():
    made, batch = simulated(), np.arange(80) < 40
    found = fit(made.data + np.outer(np.random.default_rng(0).normal(0, 2, 800), batch))
    (free,) = found.signals[~found.sources["determined"]].to_numpy()
    assert len(found.signals) == 11
    assert abs(np.corrcoef(free, batch)[0, 1]) > 0.99


def test_a_quarter_of_the_values_may_be_missing():
    made = simulated()
    score = score_result(fit(made.data.mask(np.random.default_rng(0).random((800, 80)) < 0.25)), made)
    assert score.n_found == 10
    assert score.edge_f1 > 0.96


def test_wild_and_copied_samples_change_nothing():
    made, rng = simulated(), np.random.default_rng(0)
    wild = {"wild": rng.normal(0, 1000, 800), "noisy": made.data["sample1"] + rng.normal(0, 3, 800)}
    found = fit(made.data.assign(**wild).join(made.data.iloc[:, 10:40].add_suffix(" again")))
    assert list(found.points.index[found.points["outlier"]]) == list(wild)
    assert any("30 exact copies" in note for note in found.notes)
    assert score_result(replace(found, signals=found.signals.iloc[:, :80]), made).edge_f1 > 0.98


def test_a_source_that_rests_on_one_sample_is_not_determined():
    table = simulated().data.copy()
    table.iloc[:40, 5] += 15
    found = fit(table)
    assert list(found.signals[~found.sources["determined"]].abs().idxmax(axis=1)) == ["sample6"]


def test_order_precision_and_cores_do_not_matter():
    table = simulated(n_genes=1200, n_samples=40).data
    first, other = (
        fit(table, jobs=1),
        fit(table.astype(np.float32).sample(frac=1, random_state=0).iloc[:, ::-1], jobs=2),
    )
    np.testing.assert_allclose(other.signals[table.columns], first.signals, atol=1e-6)


@settings(max_examples=40, deadline=None)
@given(st.integers(1, 40), st.integers(1, 14), st.integers(0, 3), st.sampled_from([0, 0.3]), st.integers(0, 999))
def test_any_small_table_of_whole_numbers_gives_a_finite_fit(n_genes, n_samples, rank, gaps, seed):
    rng = np.random.default_rng(seed)
    values = rng.poisson(0.5, (n_genes, rank)) @ rng.normal(0, 3, (rank, n_samples))
    values = np.round(values + rng.choice([0, 0.3, 1]) * rng.normal(size=values.shape))
    values.ravel()[1:][rng.random(values.size - 1) < gaps] = np.nan
    found = fit(values)
    for table in (found.weights, found.signals, found.signal_se, found.outputs.astype(float)):
        assert np.isfinite(table.to_numpy()).all()
