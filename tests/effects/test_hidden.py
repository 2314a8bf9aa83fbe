"""Noise whose cause is in no column: it makes no false calls, or the result says that the data cannot tell."""

import numpy as np
import pytest

import unweave
from benchmarks.designs import cells, hidden_factors, screen
from benchmarks.scoreboard.effects import judged

SMALL = {"n_genes": 120, "n_targets": 12, "per_target": 90, "n_controls": 400}


def false_calls(data, truth):
    called = unweave.estimate_effects(data).qvalue.loc[truth.index].to_numpy() <= 0.05
    return np.sum(called & (truth.to_numpy() == 0))


def warned(data, words, **options):
    return any(words in warning for warning in unweave.estimate_effects(data, **options).warnings)


def test_an_unlucky_draw_of_hidden_factors_makes_no_flood_of_calls(monkeypatch):
    screens = [hidden_factors(1, n_genes=500, factor_sd=0.25, seed=seed) for seed in range(12)]
    with_axes = sum(false_calls(*one) for one in screens)
    monkeypatch.setattr("unweave.effects.design.roles.find_axes", lambda *_: None)
    assert with_axes <= 15 < sum(false_calls(*one) for one in screens) / 4


def test_a_real_shift_along_a_hidden_factor_is_kept():
    data, truth = hidden_factors(1, replicates=6, n_genes=500)
    logs = np.log1p(data.X / data.X.sum(axis=1, keepdims=True) * 1e6)[:6]
    axis = np.linalg.svd(logs - logs.mean(axis=0), full_matrices=False)[2][0]
    shift = np.where(np.abs(axis) > np.quantile(np.abs(axis), 0.7), 40 * axis, 0)
    data.X[6:] = np.round(data.X[6:] * np.exp(shift))
    assert judged(unweave.estimate_effects(data).qvalue <= 0.05, truth * 0 + shift)[1] > 0.9


def test_few_cells_that_lack_a_cell_type_by_chance_are_no_knockdown_of_its_markers():
    sizes = {"n_genes": 200, "n_targets": 150, "per_target": 10, "n_controls": 300, "affected": 0}
    data, _ = cells(**sizes, type_shift=0)
    data.X[:, :20] = np.random.default_rng(0).poisson(20, (len(data), 20)) * (data.obs[["cell_type"]] == "B").to_numpy()
    del data.obs["cell_type"]
    assert np.count_nonzero(unweave.estimate_effects(data).pvalue.to_numpy()[:, :20] < 1e-4) == 0


def test_rare_cells_that_the_few_controls_lack_make_no_rises():
    data, _ = cells(**SMALL | {"n_targets": 25, "per_target": 100, "n_controls": 40, "affected": 0, "level": 20})
    random = np.random.default_rng(0)
    rare = (random.random((len(data), 10)) < 0.006) * (np.arange(len(data)) >= 40)[:, None]
    data.X[:, :10] = random.poisson(0.05 + 300 * rare)
    assert np.count_nonzero(unweave.estimate_effects(data).qvalue <= 0.05) <= 1


@pytest.mark.parametrize(
    ("design", "column", "words"),
    [
        ({"n_guides": 3, "guide_sd": 0.2}, "guide_id", "Even the quiet perturbations"),
        ({"type_shift": 1.5, "type_sd": 1.5}, "cell_type", "pattern that varies among replicates"),
    ],
)
def test_clones_and_cell_types_are_warned_of_until_a_column_names_them(design, column, words):
    data, _ = cells(**SMALL | design)
    assert not warned(data, words)
    del data.obs[column]
    assert warned(data, words)
    assert not warned(cells(**SMALL)[0], words)


def test_controls_that_differ_from_all_perturbations_are_warned_of():
    data, _ = screen(n_genes=200, n_targets=12, replicates=3, n_controls=3, level=300, noise=0.1)
    assert not warned(data, "the controls that differ")
    data.X[:3, 100:110] *= 3
    assert warned(data, "10 genes changed the same way")
