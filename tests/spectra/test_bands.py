import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unweave
from benchmarks.scoreboard import mixtures as simulated
from benchmarks.scoreboard.spectra import judge, ours
from unweave.simulate.mixtures import mixtures
from unweave.spectra.bands import feasible_turns, non_negative


def turns_of(amounts, spectra, seed=0):
    k, sd = len(spectra), np.full(len(spectra), 1e-9)
    limits = non_negative(amounts, sd), non_negative(spectra.T, sd)
    return feasible_turns(*limits, ~np.eye(k, dtype=bool), len(amounts), np.random.default_rng(seed))


@given(st.integers(2, 5), st.integers(0, 99))
def test_every_other_answer_is_non_negative(k, seed):
    rng = np.random.default_rng(seed)
    amounts, spectra = rng.uniform(0.1, 1, (12, k)), rng.uniform(0.1, 1, (k, 20))
    turns = turns_of(amounts, spectra, seed)
    assert min((amounts @ turns).min(), np.linalg.solve(turns, spectra).min()) > -1e-6
    assert np.abs(turns - np.eye(k)).max() > 0.05


@pytest.mark.parametrize("seed", range(5))
def test_two_sources_reach_the_limits_of_lawton_and_sylvestre(seed):
    rng = np.random.default_rng(seed)
    amounts, spectra = rng.uniform(0.2, 1, (15, 2)), rng.uniform(0.1, 1, (2, 30))
    blends = np.linalg.inv(turns_of(amounts, spectra))[:, 0]
    found = blends[:, 1] / blends[:, 0]
    exact = -(spectra[0] / spectra[1]).min(), (amounts[:, 1] / amounts[:, 0]).min()
    np.testing.assert_allclose([found.min(), found.max()], exact, rtol=0.05)


def test_claims_hold_over_random_experiments():
    verdicts = [judge(case, ours(case.data)) for case in map(simulated.drawn, range(9000, 9072))]
    total = {name: sum(getattr(each, name) for each in verdicts) for name in vars(verdicts[0])}
    assert total["determined"] > 0.35 * total["compounds"]
    assert total["wrong"] <= 0.04 * total["determined"]
    assert total["covered"] >= 0.9 * total["compounds"]
    assert np.mean([verdict.found == verdict.compounds for verdict in verdicts]) >= 0.85


def test_determined_means_narrow_bands_which_are_saved(tmp_path):
    for name in ("titration, separate steps", "host and guest"):
        result = ours(simulated.textbook(simulated.TEXTBOOK[name], 0).data)
        widest = result.sources[["signal_width", "weight_width"]].max(axis=1)
        assert result.sources["determined"].equals(widest <= 0.2)
        assert ((result.signals_low <= result.signals) & (result.signals <= result.signals_high)).all(axis=None)
        assert ((result.weights_low <= result.weights) & (result.weights <= result.weights_high)).all(axis=None)
    unweave.save(result, tmp_path / "out")
    assert unweave.load(tmp_path / "out").weights_high.equals(result.weights_high)


def test_the_ends_of_standard_additions_are_not_pure_samples():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        amounts = rng.uniform(0.1, 0.4, 3) + np.tile(np.eye(3), (12, 1)) * rng.uniform(0, 1.5, (36, 1))
        case = simulated.textbook(amounts, seed)
        assert not judge(case, ours(case.data)).wrong


def test_a_stock_that_holds_all_the_lines_of_another_is_not_determined():
    design = mixtures(n_compounds=3, design={1: 9, 2: 30}).weights.to_numpy()
    for impurity in (0, 0.4):
        stocks = np.array([[1, impurity, 0], [0, 1, 0], [0, 0, 1]])
        result = ours(mixtures(design=design @ stocks, peaks=8, n_points=400).data)
        assert result.sources["determined"].all() == (not impurity)
        assert any("impure" in warning for warning in result.warnings) == bool(impurity)


def test_pure_samples_of_two_compounds_are_their_spectra():
    for seed in range(12):
        amounts = np.random.default_rng(seed).permutation(np.linspace([0, 1], [1, 0], 9))
        case = simulated.textbook(amounts, seed)
        assert judge(case, ours(case.data)).r > 0.995


def test_smooth_noise_in_few_samples_does_not_hide_the_zeros_of_long_spectra():
    design = np.r_[np.eye(3), [[1, 1, 1], [1, 0.6, 0.4]]]
    tables = (mixtures(design=design, peaks=12, n_points=6000, drift=0.02, seed=seed).data for seed in range(4))
    assert sum(ours(table, 3).sources["determined"].sum() for table in tables) >= 9
