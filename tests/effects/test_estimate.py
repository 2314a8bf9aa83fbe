"""Total effects against plain statistics, known truth and real screens."""

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import unweave
from benchmarks.designs import CELLS, DESIGNS, screen
from benchmarks.effects import control_guides
from unweave.effects.inference.discoveries import weighted_qvalues
from unweave.effects.sums import samples


def table(values, **columns):
    frame = pd.DataFrame(values, columns=[f"G{k}" for k in range(values.shape[1])])
    return anndata.AnnData(frame.rename(str), pd.DataFrame(columns).rename(str))


@given(st.integers(0, 1000))
def test_batches_and_gaps_give_the_least_squares_fit(seed):
    random = np.random.default_rng(seed)
    label = np.repeat(["control", "G0", "G1"], 12)
    batch = np.concatenate([[0, 1, 2] * 2 + [*random.choice(3, 6, p=random.dirichlet([1] * 3))] for _ in range(3)])
    values = random.normal(size=(36, 4)) + 20 * random.normal(size=(3, 4))[batch]
    values[random.integers(36, size=2), 3] = np.nan
    found = unweave.estimate_effects(table(values, perturbation=label, lot=batch), batch="lot", scale="linear")
    design = np.column_stack([label == "G0", label == "G1", np.eye(3)[batch]])
    for gene, column in enumerate(values.T):
        known = ~np.isnan(column)
        fit, squares, *_ = np.linalg.lstsq(design[known], column[known])
        se = np.sqrt(np.diag(np.linalg.inv(design[known].T @ design[known]))[:2] * squares / (known.sum() - 5))
        assert found.effect.iloc[:, gene].to_numpy() == pytest.approx(fit[:2], abs=1e-5)
        assert (found.se.iloc[:, gene] / se).min() == pytest.approx(1, abs=1e-4 if known.all() else 0.05)


def test_two_groups_of_normal_values_give_students_test():
    values = np.random.default_rng(0).normal(size=(10, 3))
    found = unweave.estimate_effects(table(values, perturbation=["control"] * 5 + ["X"] * 5), scale="linear")
    assert found.pvalue.loc["X"].to_numpy() == pytest.approx(stats.ttest_ind(values[5:], values[:5]).pvalue)


@pytest.mark.parametrize("name", DESIGNS)
def test_calls_keep_the_promised_error_rate(name):
    false, called, nulls, small = np.zeros(4)
    for seed in range(2):
        data, truth = screen(**DESIGNS[name], seed=seed)
        found = unweave.estimate_effects(data)
        null, calls = truth.loc[found.effect.index].to_numpy() == 0, found.qvalue.to_numpy() <= 0.05
        false, called = false + (calls & null).sum(), called + calls.sum()
        nulls, small = nulls + null.sum(), small + (found.pvalue.to_numpy()[null] < 0.01).sum()
    assert called > 25
    assert false <= stats.binom.ppf(0.995, called, 0.06)
    assert small <= 0.017 * nulls


@pytest.mark.parametrize("name", ["single cells, uneven batches", "intensities, a tenth missing, batches"])
def test_fold_changes_are_unbiased_and_covered(name):
    data, truth = screen(**DESIGNS[name])
    found = unweave.estimate_effects(data)
    truth = truth.loc[found.effect.index]
    sure = ((truth != 0) & (found.se < 0.4)).to_numpy()
    assert np.polyfit(truth.to_numpy()[sure], found.effect.to_numpy()[sure], 1)[0] == pytest.approx(1, abs=0.07)
    assert np.mean(((found.effect - truth).abs() < 2 * found.se).to_numpy()[sure]) > 0.88


@pytest.mark.parametrize("scale", ["counts", "z-scores"])
def test_one_pass_over_a_large_screen_is_as_good_as_several(scale, monkeypatch):
    data, _ = screen(**{**CELLS, "n_genes": 600}, batch_sd=0.15, scale=scale)
    thorough = unweave.estimate_effects(data)
    monkeypatch.setattr(samples, "_SMALL", 0)
    quick = unweave.estimate_effects(data)
    gap = (quick.effect / quick.se - thorough.effect / thorough.se).abs().to_numpy()
    assert np.quantile(gap, 0.99) < 0.2


def with_guides(shifts, own=(0, 0, 0)):
    """Three guides for G0, with these effects on G1 and on G0 itself."""
    guide = np.repeat(["none", "a", "b", "c"], 50)
    values = np.random.default_rng(0).normal(size=(200, 20))
    values[50:, :2] += np.repeat(np.transpose([own, shifts]), 50, axis=0)
    data = table(values, perturbation=np.where(guide == "none", "control", "G0"), guide=guide)
    return unweave.estimate_effects(data, scale="linear")


def test_an_effect_of_one_guide_alone_is_not_called():
    q = [with_guides(shifts).qvalue.loc["G0", "G1"] for shifts in ([2, 2, 2], [3, 2, 1], [6, 0, 0], [8, -2, 0])]
    assert max(q[:2]) < 1e-6
    assert min(q[2:]) > 0.05


def test_guides_that_fail_to_knock_down_do_not_count_against_one_that_does():
    found = with_guides([6, 0, 0], own=[-5, 0, 0])
    assert found.qvalue.loc["G0", "G1"] < 1e-6
    assert found.guide_effect["G1"].to_numpy() == pytest.approx([6, 0, 0], abs=0.6)


def test_the_variance_between_guides_is_learned_from_the_controls():
    random = np.random.default_rng(0)
    guide = np.repeat(np.arange(30), 40)
    values = random.normal(size=(1200, 100)) + random.normal(0, 0.3, (30, 100))[guide]
    label = [f"G{k}" if k >= 10 else "control" for k in guide]
    found = unweave.estimate_effects(table(values, perturbation=label, guide=guide), scale="linear")
    assert (found.pvalue < 0.01).mean(axis=None) < 0.02
    assert (found.se.to_numpy() ** 2).mean() == pytest.approx((0.3**2 + 1 / 40) * (1 + 1 / 30), rel=0.15)


def test_qvalues_are_benjamini_and_hochbergs_until_something_is_found():
    pvalues = np.random.default_rng(1).random((20, 50))
    assert weighted_qvalues(pvalues).ravel() == pytest.approx(stats.false_discovery_control(pvalues.ravel()))


def test_weights_find_more_at_the_same_error_rate():
    random = np.random.default_rng(0)
    real = random.random((100, 1000)) < np.repeat([0.3, 0], [10, 90])[:, None]
    pvalues = 2 * stats.norm.sf(np.abs(random.normal(size=real.shape) + 3 * real))
    calls = weighted_qvalues(pvalues) <= 0.05
    assert calls.sum() > 1.4 * np.count_nonzero(stats.false_discovery_control(pvalues.ravel()) <= 0.05)
    assert np.mean(~real[calls]) < 0.06


def test_thp1_is_calibrated_and_powerful(public_data):
    data = anndata.read_h5ad(public_data / "thp1_knockouts" / "screen.h5ad")
    assert np.count_nonzero(unweave.estimate_effects(data).qvalue < 0.05) >= 560
    pvalues = np.concatenate([unweave.estimate_effects(one).pvalue.to_numpy()[0] for one in control_guides(data)])
    assert len(pvalues) == 2691
    assert np.count_nonzero(pvalues < 0.001) <= 8


def test_yeast_deletions_keep_their_log_ratios(public_data):
    path = public_data / "yeast_deletions" / "log_ratios.tsv"
    found = unweave.estimate_effects(path)
    ratios = pd.read_csv(path, sep="\t", index_col=0).T.loc[found.effect.index]
    assert found.effect.to_numpy() == pytest.approx(ratios.to_numpy())
    assert (found.perturbations["own_qvalue"] < 0.05).sum() >= 48


def test_fifty_cells_of_gears_give_no_false_certainty(public_data):
    found = unweave.estimate_effects(public_data / "formats" / "gears_norman_subset.h5ad")
    assert "FOXL2+HOXB9" in found.effect.index
    assert np.isfinite(found.se).all(axis=None)
    assert (found.qvalue < 0.05).sum().sum() <= 1


def test_a_hub_that_moves_most_genes_leaves_the_rest_unmoved():
    random = np.random.default_rng(0)
    values = random.normal(6, 0.01, (20, 100))
    values[10:, :70] += random.normal(0.3, 0.5, 70)
    found = unweave.estimate_effects(table(values, perturbation=["control"] * 10 + ["G0"] * 10))
    assert found.settings["scale"] == "log"
    assert found.effect.iloc[0, 70:].abs().max() < 0.02


def test_values_without_noise_or_replicates():
    levels = np.linspace(0.3, 0.9, 12)
    values = levels * (1 - np.eye(7, 12, k=-1))
    found = unweave.estimate_effects(table(values, perturbation=["wt", *(f"G{k}" for k in range(6))]))
    np.testing.assert_array_equal(found.qvalue < 0.05, np.eye(6, 12))
    assert found.effect.to_numpy() == pytest.approx(values[1:] - levels)


def test_a_hub_that_swells_the_library_leaves_the_rest_unmoved():
    random = np.random.default_rng(0)
    mean = np.full((400, 200), 10.0)
    mean[200:, :160] *= random.lognormal(1, 1.5, 160)
    found = unweave.estimate_effects(table(random.poisson(mean), perturbation=["control"] * 200 + ["G0"] * 200))
    assert found.effect.iloc[0, 160:].abs().max() < 0.2
