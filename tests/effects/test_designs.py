"""Donors, covariates and other columns of the annotations."""

from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import unweave
from benchmarks.designs import DESIGNS, NUISANCE, cells, screen
from benchmarks.scoreboard.steadiness import copies
from unweave.effects import estimate
from unweave.effects.groups import compare_groups
from unweave.effects.sums import samples, survey
from unweave.messages import Notes
from unweave.screen import blocks
from unweave.screen.blocks import InMemory

SMALL = {"n_genes": 120, "n_targets": 10, "per_target": 90, "n_controls": 540, "affected": 0.08}


def errors(found, truth):
    """False calls, and true ones."""
    called, real = found.qvalue.loc[truth.index].to_numpy() <= 0.05, truth.to_numpy() != 0
    return np.array([np.sum(called & ~real), np.sum(called & real)])


def roles(found):
    return found.design.set_index("column")["role"].to_dict()


@pytest.mark.parametrize("name", NUISANCE)
def test_nuisance_is_found_and_gives_no_false_calls(name):
    screens = [cells(**SMALL | NUISANCE[name], seed=seed) for seed in range(3)]
    false, true = sum(errors(unweave.estimate_effects(data), truth) for data, truth in screens)
    told = sum(errors(unweave.estimate_effects(data, **data.uns["told"]), truth) for data, truth in screens)
    assert false <= stats.binom.ppf(0.995, false + true, 0.05)
    assert true >= max(0.95 * told[1], 80)


def test_wells_taken_as_independent_cells_would_give_false_calls():
    data, truth = cells(**SMALL, n_donors=3, well_sd=0.2)
    found = unweave.estimate_effects(data)
    assert roles(found)["donor"] == "replicate"
    assert found.replicates.query("perturbation == 'G0'")["replicate"].tolist() == ["D0", "D1", "D2"]
    assert errors(unweave.estimate_effects(data, replicate="none"), truth)[0] > 40 > 4 * errors(found, truth)[0]


def test_donors_without_noise_of_their_wells_are_only_covariates():
    found = unweave.estimate_effects(cells(**SMALL, n_donors=3)[0])
    assert (found.settings["covariates"], found.settings["replicate"]) == (["donor"], [])


def test_balanced_wells_give_the_analysis_of_their_means():
    random = np.random.default_rng(0)
    well = np.repeat(np.arange(8), 200)
    values = random.normal(size=(1600, 3)) + random.normal(0, 1, (8, 3))[well]
    obs = pd.DataFrame({"kind": np.where(well < 4, "a", "b"), "well": well})
    found = compare_groups(values, obs, pd.Index(list("xyz")), Notes(), by="kind", reference="a")
    means = values.reshape(8, 200, 3).mean(axis=1)
    assert found.effect.loc["b"].to_numpy() == pytest.approx(means[4:].mean(axis=0) - means[:4].mean(axis=0))
    assert found.se.loc["b"].to_numpy() == pytest.approx(
        np.sqrt(means.reshape(2, 4, 3).var(1, ddof=1).sum(0) / 4), rel=0.05
    )


def test_groups_without_a_reference_are_each_held_against_the_rest():
    values, kind = np.random.default_rng(0).normal(size=(60, 3)), np.repeat(["T+", "B", "NK"], 20)
    found = compare_groups(values, pd.DataFrame({"kind": kind}), pd.Index(list("xyz")), Notes(), by="kind")
    assert found.effect.loc["T+"].to_numpy() == pytest.approx(values[:20].mean(axis=0) - values[20:].mean(axis=0))


def test_a_shift_in_cell_types_is_a_finding_of_its_own():
    data, _ = cells(**SMALL | {"per_target": 200, "affected": 0}, type_shift=0)
    moved = np.flatnonzero((data.obs["perturbation"] == "G3") & (data.obs["cell_type"] == "A"))[:110]
    found = unweave.estimate_effects(data[~np.isin(np.arange(len(data)), moved)].copy())
    shifts = found.tables()["composition"].set_index("level")
    assert set(shifts["perturbation"]) == {"G3"}
    assert shifts.loc["B", ["share", "control_share"]].tolist() == pytest.approx([0.69, 0.31], abs=0.1)
    assert not (found.qvalue <= 0.05).any(axis=None)


@pytest.mark.parametrize("name", ["mixscape_class", "unheard_of"])
def test_what_follows_from_the_response_is_named_and_not_adjusted_for(name):
    data, _ = cells(**SMALL)
    plain = unweave.estimate_effects(data)
    label = data.obs["perturbation"]
    data.obs[name] = np.where(label == "control", "NT", np.where(np.arange(len(data)) % 4, "KO", "NP"))
    data.obs["copy"], data.obs["leiden"] = label + " again", (data.X[:, 0] > 0).astype(str)
    found = unweave.estimate_effects(data)
    assert [roles(found)[column] for column in (name, "leiden", "copy")] == ["derived", "derived", "ignored"]
    assert found.effect.to_numpy() == pytest.approx(plain.effect.to_numpy())
    assert any("'leiden'" in note and "would halve" in note for note in found.notes)


def test_a_panel_takes_its_depth_from_a_column():
    random = np.random.default_rng(0)
    depth, label = random.lognormal(9, 0.4, 600).round(), np.repeat(["control", "G0"], 300)
    values = random.poisson(np.outer(depth / 2000 * np.where(label == "G0", 0.5, 1), np.ones(12)))
    obs = pd.DataFrame({"target": label, "nUMI": depth}).rename(str)
    found = unweave.estimate_effects(anndata.AnnData(values.astype(float), obs))
    assert roles(found)["nUMI"] == "depth"
    assert found.effect.to_numpy() == pytest.approx(-1, abs=0.25)


def test_a_measurement_named_as_a_batch_is_a_covariate():
    data, truth = cells(**SMALL, numeric_shift=1)
    assert errors(unweave.estimate_effects(data, covariates="none"), truth)[0] > 50
    assert errors(unweave.estimate_effects(data, batch="percent_mito"), truth)[0] < 12


@pytest.mark.parametrize("sheet", [True, False])
def test_lanes_of_one_library_count_once(sheet):
    summed, _ = screen(**DESIGNS["bulk counts, 3 against 3"] | {"n_genes": 400})
    lanes = np.random.default_rng(0).multinomial(summed.X.astype(int), [0.25] * 4).transpose(0, 2, 1).reshape(24, -1)
    libraries = [f"{label}_{k % 3 + 1}" for k, label in enumerate(summed.obs["perturbation"])]
    table = pd.DataFrame(lanes.T, summed.var_names, [f"{name}_L00{k}" for name in libraries for k in range(1, 5)])
    obs = pd.DataFrame({"group": summed.obs["perturbation"].repeat(4).to_numpy(), "origin": np.repeat(libraries, 4)})
    if sheet:
        table.columns = obs.index = [f"run{k}" for k in range(24)]
    found, expected = unweave.estimate_effects(table, samples=obs if sheet else None), unweave.estimate_effects(summed)
    assert np.median(found.se.to_numpy() / expected.se.to_numpy()) == pytest.approx(1, abs=0.05)
    assert np.abs(found.effect / found.se - expected.effect / expected.se).median(axis=None) < 0.1


def test_swapped_and_failed_samples_are_named():
    data, _ = screen(n_genes=300, n_targets=6, replicates=3, n_controls=3, level=300, noise=0.1, size=2, affected=0.2)
    assert unweave.estimate_effects(data).outliers is None
    data.X[[0, 6]] = data.X[[6, 0]]
    data.X[20] = np.round(data.X[20] * np.random.default_rng(0).lognormal(0, 0.6, 300))
    found = unweave.estimate_effects(data)
    assert found.outliers.set_index("sample")["resembles"].to_dict() == {"s0": "G1", "s6": "control", "s20": ""}


@pytest.mark.parametrize("name", ["single cells, 10 a target", "bulk counts, 2 against 2"])
def test_few_runs_without_effects_make_a_call(name):
    design = DESIGNS[name] | {"n_genes": DESIGNS[name]["n_genes"] // 3}
    runs = [unweave.estimate_effects(screen(**design, affected=0, seed=seed)[0]) for seed in range(30)]
    assert sum((run.qvalue <= 0.05).any(axis=None) for run in runs) <= 4


def test_the_variances_of_a_very_large_screen_come_from_its_deepest_perturbations(monkeypatch):
    data, _ = cells(**SMALL | {"n_genes": 200, "n_targets": 200, "per_target": 24}, n_donors=3, well_sd=0.3)
    whole = unweave.estimate_effects(data, replicate="donor")
    monkeypatch.setattr("unweave.effects.fit.variances._MOST_ENTRIES", 0)
    part = unweave.estimate_effects(data, replicate="donor")
    assert part.genes["df"].median() < whole.genes["df"].median()
    assert (part.se / whole.se).median(axis=None) == pytest.approx(1, abs=0.02)


def test_a_faint_gene_knows_its_covariates_only_from_the_samples_that_show_it():
    random = np.random.default_rng(0)
    obs = pd.DataFrame({"line": list("aaaabbb"), "kit": list("xxyyxyy"), "target": ["G0", "control"] * 3 + ["G0"]})
    logs = random.normal(0, 2, (2, 4000))[pd.factorize(obs["line"])[0]] + np.outer(
        obs["kit"] == "x", random.normal(0, 2, 4000)
    )
    values = random.poisson(np.exp(logs + random.normal(0, 0.2, logs.shape) + np.repeat([0.5, 5], 2000)))
    found = unweave.estimate_effects(anndata.AnnData(values.astype(float), obs.rename(str)), batch=["line", "kit"])
    assert (found.pvalue.iloc[0, :2000] < 0.001).mean() < 0.005  # 0.0085 by the weights that genes share


def test_one_huge_count_is_no_effect():
    data, _ = cells(**SMALL | {"n_controls": 40, "affected": 0})
    data.X[:, 50] = np.random.default_rng(0).poisson(0.03, len(data))
    data.X[[100, 300, 500], 50] = 500
    assert unweave.estimate_effects(data).qvalue["G50"].min() > 0.05


@pytest.mark.parametrize("design", [{"n_donors": 3, "well_sd": 0.1, "n_guides": 2, "numeric_shift": 0.3}, {}])
def test_order_names_and_rounding_do_not_matter(design):
    data, _ = cells(**SMALL | design)
    found = unweave.estimate_effects(data)
    for change, copy in copies(data, label_columns=["perturbation"]):
        if change != "1% fewer":
            copy.data.obs_names = [f"new{k}" for k in range(len(data))]
            other = unweave.estimate_effects(copy.data).qvalue
            other = other.set_axis(copy.original(other.index)).set_axis(copy.original(other.columns), axis=1)
            assert other.reindex_like(found.qvalue).to_numpy() == pytest.approx(found.qvalue.to_numpy(), rel=1e-4)


@pytest.mark.parametrize("n_batches", [1, 2])
def test_order_does_not_matter_where_genes_tie_or_say_nothing_of_the_batch(n_batches):
    """Many genes have the same total, and some are seen only in G1, which lies in one batch."""
    random = np.random.default_rng(0)
    obs = pd.DataFrame({"target": np.repeat(["control", "G0", "G1", "control"], 3), "batch": list("aaaaaabbbbbb")})
    means = np.exp(random.normal(1, 3, 30_000) + random.normal(0, 0.2, (12, 30_000)) + random.normal(0, 0.3, (12, 1)))
    data = anndata.AnnData(random.poisson(means).astype(float), obs.iloc[:, :n_batches].rename(str))
    options = {"batch": "batch"} if n_batches > 1 else {}
    found = unweave.estimate_effects(data, **options).pvalue
    for _ in range(3):
        other = unweave.estimate_effects(data[random.permutation(12), random.permutation(30_000)].copy(), **options)
        assert other.pvalue.reindex_like(found).to_numpy() == pytest.approx(found.to_numpy(), abs=1e-6, nan_ok=True)


@pytest.mark.parametrize(("scale", "by_gene"), [("counts", False), ("counts", True), ("z-scores", False)])
def test_the_order_of_a_large_screens_rows_does_not_matter(scale, by_gene, monkeypatch, tmp_path):
    """The wells and the measurement change so little that a part of the cells may or may not show them."""
    data, _ = cells(**SMALL | {"n_targets": 24}, n_donors=3, well_sd=0.04, scale=scale)
    random = np.random.default_rng(0)
    data.obs["weak"] = data.X[:, 60] + 6 * data.X[:, 60].std() * random.normal(size=len(data))
    monkeypatch.setattr(samples, "_SMALL", 0)
    monkeypatch.setattr(survey, "_MOST_DRAWN", 800)
    monkeypatch.setattr(blocks.cut_lines, "__defaults__", (20_000,))
    found = []
    for order in (np.arange(len(data)), np.argsort(data.obs["donor"].to_numpy()), random.permutation(len(data))):
        copy = data[order].copy()
        copy.X = (sparse.csc_matrix if by_gene else sparse.csr_matrix)(copy.X)
        copy.write_h5ad(tmp_path / "screen.h5ad")
        found.append(unweave.estimate_effects(tmp_path / "screen.h5ad"))
    for other in found[1:]:
        assert other.design.equals(found[0].design)
        assert other.qvalue.to_numpy() == pytest.approx(found[0].qvalue.to_numpy(), abs=2e-3)


def test_a_wrong_guess_of_the_design_changes_nothing(monkeypatch):
    data, _ = cells(**SMALL, n_donors=3, well_sd=0.15)
    monkeypatch.setattr(samples, "_SMALL", 0)
    right = unweave.estimate_effects(data)
    glimpse = survey.glimpse
    monkeypatch.setattr(estimate, "glimpse", lambda screen: glimpse(replace(screen, values=InMemory(data.X[::-1]))))
    passes, summed = [], estimate._summed
    monkeypatch.setattr(estimate, "_summed", lambda *given, **more: passes.append(1) or summed(*given, **more))
    wrong = unweave.estimate_effects(data)
    assert (len(passes), wrong.settings["replicate"]) == (2, ["donor"])
    assert wrong.qvalue.to_numpy() == pytest.approx(right.qvalue.to_numpy(), abs=1e-4)


def test_the_compiled_pass_gives_the_plain_one(monkeypatch):
    data, _ = cells(**SMALL | {"n_targets": 30, "per_target": 30}, n_donors=3, well_sd=0.1, numeric_shift=0.3)
    data.obs["depth"] = 100 * data.X.sum(axis=1)
    plain = unweave.estimate_effects(data)
    monkeypatch.setattr(samples, "_SMALL", 0)
    monkeypatch.setattr(survey, "_MOST_DRAWN", 10_000)
    quick = unweave.estimate_effects(data)
    assert (quick.effect / quick.se).to_numpy() == pytest.approx((plain.effect / plain.se).to_numpy(), abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": "dnor"}, "covariates= names 'dnor'"),
        ({"replicate": [np.zeros(3)]}, "names of columns"),
        ({"covariates": "perturbation"}, "says what was perturbed"),
        ({"by": "one"}, "needs two levels"),
        ({"targets": {"nobody": "G1"}}, "targets= names 'nobody'"),
        ({"targets": "G1"}, "LABEL=GENE"),
    ],
)
def test_bad_options_are_clear_errors(options, message):
    data, _ = cells(**SMALL | {"per_target": 10})
    data.obs["one"] = "same"
    with pytest.raises(unweave.InputError, match=message):
        unweave.estimate_effects(data, **options)
