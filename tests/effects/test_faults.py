"""Inputs that trip other tools give the clean file's result, or a message that names the cause."""

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import unweave
from benchmarks.designs import CELLS, screen

SMALL = {**CELLS, "n_genes": 80, "n_targets": 8, "level": 2, "n_controls": 200}


@pytest.fixture
def data():
    return screen(**SMALL)[0]


@pytest.fixture(scope="module")
def clean():
    return unweave.estimate_effects(screen(**SMALL)[0])


def said(result):
    return " ".join(result.notes + result.warnings)


def z(result):
    return (result.effect / result.se).to_numpy()


@pytest.mark.parametrize("name", ["normalised", "log", "z-scores"])
def test_one_screen_on_several_scales(data, clean, name):
    data.X = 1e6 * data.X / data.X.sum(axis=1, keepdims=True)
    if name != "normalised":
        data.X = np.log1p(data.X / 1000) if name == "log" else stats.zscore(np.log1p(data.X / 1000))
    found = unweave.estimate_effects(data)
    called = clean.qvalue.to_numpy() < 0.01
    assert found.settings["scale"] == name
    assert (np.sign(z(found)) == np.sign(z(clean)))[called].all()
    assert ("fold" in said(found)) == (name != "z-scores")
    if name != "z-scores":
        assert z(found) == pytest.approx(z(clean), abs=1e-6)


@pytest.mark.parametrize("mean", [0.1, 1, 3])
def test_a_gene_that_is_all_zero_in_a_small_group(data, mean):
    data.X[:] = np.random.default_rng(0).poisson(mean, data.shape)
    data.obs.iloc[:3, 0], data.X[:3, 5] = "few", 0
    found = unweave.estimate_effects(data)
    assert -6 < found.effect.loc["few", "G5"] < 0
    exact = np.exp(-data.X[:3].sum() * data.X[3:, 5].sum() / data.X[3:].sum())
    assert exact / 3 < found.pvalue.loc["few", "G5"] <= 2 * exact


def test_a_one_cell_group_and_an_unused_category(data, clean):
    data.obs.iloc[0, 0] = "lonely"
    data.obs["perturbation"] = data.obs["perturbation"].astype("category").cat.add_categories("unused")
    found = unweave.estimate_effects(data)
    assert found.effect.index.equals(clean.effect.index)
    assert "only one cell: 'lonely'" in said(found)
    assert "no sample has: 'unused'" in said(found)


def test_missing_labels_are_left_out_and_counted(data):
    without = unweave.estimate_effects(data[4:].copy())
    data.obs.iloc[:4, 0] = [None, "nan", "", "NA"]
    found = unweave.estimate_effects(data)
    assert z(found) == pytest.approx(z(without))
    assert "Left out 4 samples" in said(found)


@pytest.mark.parametrize("scale", ["counts", "z-scores", "intensities"])
def test_a_batch_effect_is_no_effect(scale):
    def calls(seed, **options):
        data, _ = screen(**SMALL, affected=0, batch_sd=0.5, scale=scale, seed=seed)
        return np.count_nonzero(unweave.estimate_effects(data, **options).qvalue < 0.05)

    assert calls(0, batch="none") > 50
    assert sum(calls(seed) > 0 for seed in range(10)) <= 2


def test_a_constant_gene_and_an_empty_sample(data):
    data.X[:, 70], data.X[:, 71] = 0, 3
    without = unweave.estimate_effects(data[1:].copy())
    assert (without.effect[["G70", "G71"]] == 0).all(axis=None)
    assert (without.qvalue[["G70", "G71"]] == 1).all(axis=None)
    assert "one value in all samples: 'G70', 'G71'" in said(without)
    data.X[0] = 0
    found = unweave.estimate_effects(data)
    assert z(found) == pytest.approx(z(without), abs=0.01)
    assert "Left out 1 sample" in said(found)


@pytest.mark.parametrize("scale", ["counts", "z-scores"])
def test_nan_and_inf_are_left_out_and_counted(scale):
    data, _ = screen(**SMALL, scale=scale)
    clean = unweave.estimate_effects(data)
    data.X[[0, 300, 400], [9, 10, 11]] = np.nan, np.inf, -np.inf
    data.X[data.obs["perturbation"] == "G1", 12] = np.nan
    before = data.X.copy()
    found = unweave.estimate_effects(data)
    assert "Left out 63 values" in said(found)
    assert found.qvalue.isna().sum().sum() == 1
    assert np.isnan(found.effect.loc["G1", "G12"])
    assert np.nanmax(np.abs(z(found) - z(clean))) < 0.6
    np.testing.assert_array_equal(data.X, before)


def test_a_constant_sample_of_continuous_values():
    data, _ = screen(**SMALL, scale="z-scores")
    without = unweave.estimate_effects(data[:-1].copy())
    data.X[-1] = 7.0
    assert z(unweave.estimate_effects(data, scale="z-scores")) == pytest.approx(z(without), abs=1e-3)


def test_a_transposed_table(data, clean):
    frame = pd.DataFrame(data.X, data.obs_names, data.var_names)
    for table in (frame, frame.T):
        assert z(unweave.estimate_effects(table, samples=data.obs[::-1])) == pytest.approx(z(clean))


def test_a_screen_beyond_the_limit_is_refused_before_it_is_summed(data, monkeypatch):
    monkeypatch.setattr("unweave.screen.design.MOST_ENTRIES", 100)
    monkeypatch.delattr("unweave.effects.estimate.draw")
    with pytest.raises(unweave.InputError, match="limit on their product is 100"):
        unweave.estimate_effects(data)


@settings(max_examples=60, deadline=None)
@given(st.integers(0, 10**6))
def test_any_small_screen_gives_finite_effects_or_a_clear_error(seed):
    random = np.random.default_rng(seed)
    n, n_genes = random.choice([3, 5, 9, 30, 200]), random.choice([1, 3, 12, 60])
    values = random.poisson(random.choice([0.05, 2, 500]) * random.lognormal(0, 2, n_genes), (n, n_genes)).astype(float)
    values = [values, np.log1p(values), values - values.mean(axis=0), values * 1.37e-6][random.integers(4)]
    values[random.random(values.shape) < random.choice([0, 0, 0.3])] = np.nan
    names = ["control", "0", "1", "0+1", "2", "3", "4", None][: random.integers(2, 9)]
    columns = {
        "donor": random.integers(random.integers(1, 4), size=n),
        "guide": random.choice(["a", "b"], n),
        "cell_type": random.choice(["T", "B", None], n),
        "size": np.where(random.random(n) < 0.2, np.nan, random.normal(size=n)),
    }
    obs = pd.DataFrame({name: column for name, column in columns.items() if random.random() < 0.6}, range(n))
    roles = [{}, {}, {"by": "donor"}, {"covariates": list(obs)}, {"replicate": list(obs)}, {"control": "others"}]
    obs["target"] = random.choice(names, n)
    try:
        found = unweave.estimate_effects(anndata.AnnData(values, obs.rename(str)), **roles[random.integers(6)])
    except unweave.InputError:
        return
    for effects in (found, *found.by.values()):
        tested = effects.effect.notna().to_numpy()
        assert np.isfinite(effects.effect.to_numpy()[tested]).all()
        assert (effects.se.to_numpy()[tested] > 0).all()
        assert ((effects.qvalue >= effects.pvalue) & (effects.qvalue <= 1)).to_numpy()[tested].all()
        assert tested.all() or np.isnan(values).any()
