import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import NMF

from unweave import spectra
from unweave.messages import InputError, Notes
from unweave.score import score_sources
from unweave.simulate.mixtures import mixtures


def fit_spectra(values, notes, **options):
    return spectra.fit_spectra(values, spectra.Experiment(**options), notes).fit


def simulated(seed=0, **options):
    truth = mixtures(seed=seed, **options)
    return truth.data.to_numpy(copy=True), truth.weights.to_numpy(), truth.signals.to_numpy()


def scored(values, weights, signals, **options):
    notes = Notes()
    fit = fit_spectra(values, notes, **options)
    return fit, score_sources((fit.weights, fit.signals), weights, signals), notes


def white(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def test_the_papers_35_mixtures():
    fits, scores, notes = zip(*(scored(*simulated(seed)) for seed in range(40)), strict=True)
    assert np.mean([score.exact for score in scores]) >= 0.9
    assert np.median([score.median_correlation for score in scores]) >= 0.9998
    assert np.mean([score.amount_error for score in scores]) <= 0.014
    assert not any(fit.ambiguous.any() for fit in fits)
    assert not any(each.warnings for each in notes)


@pytest.mark.parametrize(
    "options",
    [
        {"design": 50},
        {"design": {3: 35}},
        {"noise": 0},
        {"drift": 0.005},
        {"n_compounds": 1, "design": {1: 10}},
        {"n_compounds": 2, "design": {1: 10, 2: 10}},
        {"n_compounds": 14, "design": {2: 150, 3: 60}, "noise": 0.0001},
        {"n_compounds": 20, "design": {2: 100, 4: 100}, "peaks": 10, "n_points": 700},
    ],
    ids=str,
)
def test_other_designs_come_out_exact(options):
    _, score, _ = scored(*simulated(**options))
    assert score.exact
    assert score.worst_correlation > 0.9995


def test_zeros_win_over_the_smallest_cone():
    # Near-equal amounts put the samples at the middle of the edges, where an upturned cone is far smaller.
    amounts = (simulated()[1] > 0) * np.random.default_rng(0).uniform(0.8, 1, (35, 5))
    assert scored(*simulated(design=amounts))[1].exact


def test_a_rare_compound_is_found_among_many_samples():
    amounts = np.c_[simulated(n_compounds=3, design={1: 2000, 2: 3000})[1], np.zeros(5000)]
    amounts[::250, 3] = np.linspace(0.3, 1, 20)
    _, score, _ = scored(*simulated(design=amounts, peaks=6))
    assert score.matches["edge_f1"].min() > 0.97


def test_the_evidence_parts_sources_from_noise():
    values, weights, signals = simulated()
    fit = fit_spectra(values, Notes())
    assert (fit.strengths > fit.noise_strengths).tolist() == [True] * 5 + [False] * 10
    assert np.median(fit.noise) == pytest.approx(np.std(values - weights @ signals), rel=0.1)


@pytest.mark.parametrize(
    "values",
    [
        white((35, 150)),
        np.abs(white((35, 150))),
        gaussian_filter1d(white((35, 150)), 8),
        1 + gaussian_filter1d(white((35, 150)), 8),
        np.ones((35, 150)),
        np.zeros((35, 150)),
    ],
    ids=["white", "positive", "smooth", "smooth on a level", "flat", "zero"],
)
def test_noise_has_no_source(values):
    assert fit_spectra(values, Notes()).weights.shape == (35, 0)


@pytest.mark.parametrize("options", [{}, {"noise": 0}], ids=str)
def test_no_third_source_is_invented(options):
    _, score, notes = scored(*simulated(n_compounds=2, design={1: 10, 2: 20}, **options), n_sources=3)
    assert score.n_found == 2
    assert any("Asked for 3 sources, but the data hold only 2" in doubt for doubt in notes.warnings)


def test_asking_for_too_few_is_obeyed_and_questioned():
    _, score, notes = scored(*simulated(), n_sources=3)
    assert score.n_found == 3
    assert any("5 components" in doubt for doubt in notes.warnings)


@pytest.mark.parametrize(
    "disturb",
    [
        lambda clean, noise: clean * (1 + 0.01 * noise),
        lambda clean, noise: clean + 0.002 * noise * np.exp(0.5 * noise[:, :1]),
        lambda clean, noise: clean + 0.005 * gaussian_filter1d(noise, 5),
        lambda clean, noise: np.where(noise[::-1] > 0.7, np.nan, clean + 0.002 * noise),
    ],
    ids=["in proportion", "by sample", "smooth", "missing at random"],
)
def test_uneven_noise_and_gaps(disturb):
    cases = [simulated(seed, noise=0) for seed in range(10)]
    scores = [scored(disturb(clean, white(clean.shape, i)), *truth)[1] for i, (clean, *truth) in enumerate(cases)]
    assert sum(score.exact for score in scores) >= 8


def test_saturated_peaks_are_bridged():
    for seed in range(8):
        values, *truth = simulated(seed)
        _, score, _ = scored(np.where(values > np.quantile(values, 0.95), np.nan, values), *truth)
        assert score.edge_f1 > 0.94
        assert score.worst_correlation > 0.999


def test_offsets_become_baselines():
    values, *truth = simulated()
    offsets = 0.02 * white(35)
    fit, score, notes = scored(values + offsets[:, None], *truth)
    assert score.exact
    assert np.corrcoef(fit.baseline, offsets)[0, 1] > 0.9
    assert any("baseline drifts" in fact for fact in notes.facts)


def test_sparse_counted_peaks_are_not_smoothed():
    rng, weights = np.random.default_rng(1), simulated()[1]
    signals = (rng.random((5, 600)) < 0.02) * rng.lognormal(size=(5, 600))
    assert (
        scored(rng.poisson(5000 * weights @ signals + 0.5).astype(float), weights, signals)[1].worst_correlation
        > 0.9999
    )


@pytest.mark.parametrize("fault", ["spike", "foreign band", "noise", "negative amount"])
def test_an_outlier_is_flagged_and_bends_nothing(fault):
    values, weights, signals = simulated()
    axis = np.arange(150)
    values[3] += {
        "spike": axis == 40,
        "foreign band": 0.3 * np.exp(-(((axis - 110) / 8) ** 2)),
        "noise": 0.2 * white(150),
        "negative amount": -0.5 * signals[weights[3].argmin()],
    }[fault]
    fit, score, _ = scored(values, weights, signals)
    assert np.flatnonzero(fit.outlying_outputs).tolist() == [3]
    assert score.worst_correlation > 0.9999
    rest = slice(None) if fault == "spike" else ~fit.outlying_outputs
    assert score_sources((fit.weights[rest], fit.signals), weights[rest], signals).exact


def test_a_bad_channel_is_flagged():
    values, *truth = simulated()
    values[:, 50] += 0.2 * white(35)
    fit, score, _ = scored(values, *truth)
    assert np.flatnonzero(fit.outlying_points).tolist() == [50]
    assert score.exact
    assert score.worst_correlation > 0.999


def test_copied_and_empty_rows_add_no_source():
    values, weights, signals = simulated(noise=0.03, peaks=8)
    _, score, _ = scored(
        np.r_[values, values[:9], 0 * values[:1]], np.r_[weights, weights[:9], 0 * weights[:1]], signals
    )
    assert score.exact


@pytest.mark.parametrize("replicates", [1, 3])
def test_mixtures_without_zeros_are_called_ambiguous(replicates):
    for seed in range(5):
        amounts = np.random.default_rng(seed).uniform(0.2, 1, (15, 3)).repeat(replicates, axis=0)
        fit, score, notes = scored(*simulated(seed, design=amounts))
        assert score.n_found == 3
        assert fit.ambiguous.all()
        assert any("cannot separate" in doubt for doubt in notes.warnings)


def test_selective_peaks_or_pure_samples_stand_in_for_zeros():
    amounts = np.random.default_rng(0).uniform(0.2, 1, (30, 4))
    for options, reason in (
        ({"design": amounts, "peaks": 8, "n_points": 400}, "stretches"),
        ({"design": np.r_[np.eye(4), amounts]}, "pure"),
    ):
        fit, score, notes = scored(*simulated(**options))
        assert score.worst_correlation > 0.999
        assert not fit.ambiguous.any()
        assert any(reason in fact for fact in notes.facts)


@pytest.mark.parametrize("n_known", [1, 4, 5])
def test_known_spectra_come_first_and_give_the_unit(n_known):
    values, weights, signals = simulated()
    fit, score, _ = scored(values, weights, signals, known=10 * signals[:n_known])
    assert score.exact
    np.testing.assert_allclose(fit.signals[:n_known], 10 * signals[:n_known], atol=1e-12)
    np.testing.assert_allclose(10 * fit.weights[:, :n_known], weights[:, :n_known], atol=0.01)


def test_a_known_compound_may_be_absent():
    values, weights, signals = simulated()
    fit, score, _ = scored(values, weights, signals, known=np.r_[simulated(peaks=5)[2][:1], signals[:2]])
    assert (score.n_found, score.edge_f1) == (6, 1)
    assert not fit.weights[:, 0].any()


@pytest.mark.parametrize("n_known", [0, 2, 5])
def test_closure_gives_the_true_fractions(n_known):
    values, weights, signals = simulated(closure=True)
    fit = fit_spectra(values, Notes(), closure=True, known=signals[:n_known])
    np.testing.assert_allclose(fit.weights.sum(axis=1), 1)
    np.testing.assert_allclose(np.sort(fit.weights), np.sort(weights), atol=0.01)


def test_closure_that_the_data_contradict_is_questioned():
    assert any("sum of one" in doubt for doubt in scored(*simulated(), closure=True)[2].warnings)


def test_probabilities_and_errors_are_calibrated():
    true, amounts_off, signals_off = [], [], []
    for seed in range(25):
        amounts = (simulated(seed)[1] > 0) * np.random.default_rng(seed).random((35, 5))
        values, weights, signals = simulated(seed, design=amounts, noise=0.01)
        fit = fit_spectra(values, Notes())
        fit = fit.take(linear_sum_assignment(np.corrcoef(signals, fit.signals)[:5, 5:], maximize=True)[1])
        fit = fit.scaled((fit.weights * weights).sum(axis=0) / (fit.weights**2).sum(axis=0))
        true += list(weights[fit.probability >= 0.95] > 0)
        amounts_off += list((abs(fit.weights - weights) / fit.weight_se)[fit.weights > 0])
        signals_off += list((abs(fit.signals - signals) / fit.signal_se)[signals > 0.05])
    assert np.mean(true) >= 0.99
    assert 0.9 < np.mean(np.array(amounts_off) < 1.96) < 0.99
    assert 0.9 < np.mean(np.array(signals_off) < 1.96) < 0.99


@given(st.integers(0, 10), st.sampled_from([1e-9, 1.0, 1e9]), st.integers(0, 99))
def test_unit_order_and_seed_do_not_matter(case, unit, seed):
    values, order = simulated(case)[0], np.random.default_rng(seed).permutation(35)
    first, second = fit_spectra(values, Notes()), fit_spectra(unit * values[order], Notes(), seed=seed)
    score = score_sources((second.weights, second.signals), first.weights[order], first.signals)
    assert score.exact
    assert score.worst_correlation > 0.99999


@given(st.integers(2, 30), st.integers(2, 30), st.integers(1, 5), st.sampled_from([0, 0.01, 1]), st.booleans())
def test_any_small_input_gives_one_finite_answer(n, m, k, noise, ask):
    rng = np.random.default_rng(n * m)
    values = rng.normal(size=(n, k)).clip(0) @ rng.random((k, m)) + noise * rng.normal(size=(n, m))
    values.flags.writeable = False
    fit, again = (fit_spectra(values, Notes(), n_sources=k if ask else None) for _ in range(2))
    assert all(np.isfinite(part).all() for part in vars(fit).values() if part is not None)
    assert (fit.weights >= 0).all()
    np.testing.assert_array_equal(fit.weights, again.weights)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (1, {}, "1 spectrum of 150 points"),
        (35, {"n_sources": 41}, "from 1 to 40"),
        (35, {"n_sources": 1, "known": np.eye(2, 150)}, "counts the 2 known"),
        (35, {"known": np.ones((2, 150))}, "blend of the others"),
        (35, {"known": np.eye(41, 150)}, "limit is 40"),
    ],
)
def test_impossible_requests_are_refused(rows, options, message):
    with pytest.raises(InputError, match=message):
        fit_spectra(simulated()[0][:rows], Notes(), **options)


@pytest.fixture
def read(public_data):
    return lambda name: pd.read_csv(public_data / name, index_col=0).to_numpy(float)


@pytest.mark.parametrize("first", [20, 0], ids=["without standards", "with standards"])
def test_metal_ions(read, first):
    values, weights, signals = (
        read(f"metal_ions/{name}.csv") for name in ("spectra", "concentrations", "pure_spectra")
    )
    _, score, notes = scored(values[first:], weights[first:], signals)
    assert score.n_found == 4
    assert score.edge_f1 >= 0.99
    assert score.worst_correlation >= 0.998
    assert not notes.warnings
    assert len(fit_spectra(values[first:], Notes(), known=signals).signals) == 4


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("name", "k", "least"),
    [
        ("nir_alcohols/spectra.csv", 3, 0.975),
        ("hplc_pesticides/d1.csv", 3, 0.998),
        ("raman_sugars/spectra.csv", 3, 0.998),
        ("jasper_scene/spectra.csv.gz", 4, 0.93),
    ],
)
def test_measured_spectra_come_out_better_than_with_nmf(read, name, k, least):
    values, folder = read(name), name.split("/")[0]
    if folder == "nir_alcohols":
        signals = np.linalg.lstsq(read(f"{folder}/concentrations.csv"), values)[0]
    else:
        signals = read(f"{folder}/pure_spectra.csv")
    peer = NMF(k, init="nndsvda", max_iter=300)
    rival = score_sources((peer.fit_transform(values.clip(0)), peer.components_), signals=signals)
    assert scored(values, None, signals, n_sources=k)[1].worst_correlation > max(least, rival.worst_correlation - 0.005)
