import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

from benchmarks.scoreboard.mixtures import TEXTBOOK, consecutive, peaks, textbook
from benchmarks.scoreboard.spectra import judge, measured, ours


def verdicts(amounts, seeds=range(100, 104), **options):
    return [judge(case, ours(case.data, **options)) for case in (textbook(amounts, seed) for seed in seeds)]


@pytest.mark.parametrize("n", [40, 120, 400])
def test_finer_sampling_does_not_make_a_reaction_determined(n):
    for verdict in verdicts(consecutive(1 / 15, 1 / 40, np.linspace(0, 100, n))):
        assert verdict.determined < 3
        assert not verdict.wrong
        assert verdict.covered == 3


def test_a_shuffled_reaction_is_not_determined_either():
    amounts = np.random.default_rng(0).permutation(consecutive(8, 2, np.linspace(0, 1, 200)))
    assert not any(verdict.determined == 3 for verdict in verdicts(amounts, n_sources=3))


@pytest.mark.parametrize("name", ["titration, separate steps", "overlapping elutions"])
def test_windows_determine(name):
    for verdict in verdicts(TEXTBOOK[name]):
        assert (verdict.determined, verdict.wrong, verdict.covered) == (3, 0, 3)


@pytest.mark.parametrize("name", ["embedded impurity", "elutions on an eluent"])
def test_single_peaks_place_facets_that_no_window_holds(name):
    for verdict in verdicts(TEXTBOOK[name]):
        assert verdict.r > 0.995
        assert verdict.determined < verdict.found


def test_a_tail_is_not_cancelled_by_the_next_peaks():
    tailing = lfilter([0.1], [1, -0.9], peaks(np.arange(150.0), [30, 42, 56], 4), axis=0)
    found = verdicts(tailing)
    assert not any(verdict.wrong for verdict in found)
    assert sum(verdict.covered for verdict in found) >= 10


def test_peaks_with_long_tails_are_told_apart():
    tailing = lfilter([0.06], [1, -0.94], peaks(np.arange(200.0), [30, 38, 48], 5), axis=0)
    assert min(verdict.r for verdict in verdicts(tailing)) > 0.99


@pytest.mark.parametrize(("name", "n_sources"), [("hplc_pesticides, run 2", 3), ("hplc_tea", None)])
def test_windows_do_not_turn_a_spectrum_negative(public_data, name, n_sources):
    result = ours(measured(public_data)[name].data, n_sources)
    assert (result.signals >= 0).all(axis=None)
    assert result.outputs["explained"].median() > 0.98


@pytest.mark.parametrize(
    ("name", "advice"), [("A → B → C to the end", "reaction='A->B->C'"), ("embedded impurity", "add a run")]
)
def test_advice_suits_the_experiment(name, advice):
    warnings = " ".join(ours(textbook(TEXTBOOK[name], 1).data).warnings)
    assert advice in warnings
    assert "leave a compound out" not in warnings


def test_runs_keep_their_identity_in_any_order_of_rows():
    scans = np.arange(50.0)
    case = textbook(np.r_[peaks(scans, [18, 25, 32], 3), peaks(scans, [21, 28, 36], 3) * [0.3, 1, 0.5]], 0)
    sheet = pd.DataFrame(
        {"Run": np.repeat(["a", "b"], 50), "Time (min)": np.tile(scans, 2)}, case.data.index.map("s{}".format)
    )
    table = case.data.set_axis(sheet.index)
    result = ours(table.sample(frac=1, random_state=0), samples=sheet)
    np.testing.assert_array_equal(result.outputs.loc[sheet.index, ["run", "time"]], sheet)
    np.testing.assert_allclose(result.signals, ours(table, samples=sheet).signals, atol=0.01)
    named = ours(table.set_axis(sheet["Run"] + "_" + (sheet["Time (min)"] + 1).astype(int).astype(str)))
    np.testing.assert_array_equal(named.outputs[["run", "time"]], sheet)


def test_an_image_keeps_or_finds_its_coordinates():
    fields = gaussian_filter(np.random.default_rng(0).normal(size=(20, 30, 3)), (2, 2, 0)).reshape(-1, 3)
    table = textbook(fields.clip(0), 0).data
    for result in (ours(table), ours(table, shape=(20, 30))):
        np.testing.assert_array_equal(30 * result.outputs["y"] + result.outputs["x"], np.arange(600))
    assert "x" not in ours(table.sample(frac=1, random_state=0)).outputs
