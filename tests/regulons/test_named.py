import numpy as np
import pandas as pd
import pytest

from unweave import InputError, find_sources, read_network
from unweave.simulate import expression


def simulated(**options):
    return expression(**{"n_genes": 800, "n_regulators": 20, "prior_missing": 0.3, "prior_false": 0.3} | options)


def edge_f1(found, made):
    found, truth = (
        found.weights.loc[made.weights.index, made.weights.columns].to_numpy() != 0,
        made.weights.to_numpy() != 0,
    )
    return 2 * np.sum(found & truth) / (found.sum() + truth.sum())


def correlations(found, made):
    return found.signals.corrwith(made.signals, axis=1).dropna()


def contrasts(made, activities):
    clean = made.weights @ activities
    return clean + np.random.default_rng(0).normal(size=clean.shape)


def test_a_damaged_prior_is_corrected_with_honest_errors():
    made = simulated(n_genes=2000, n_regulators=50, seed=1)
    found = find_sources(made.data, prior=made.prior)
    assert len(found.signals) == 50
    assert found.sources["determined"].all()
    assert edge_f1(found, made) > 0.98
    assert correlations(found, made).min() > 0.96
    truth = made.signals.sub(made.signals.mean(axis=1), axis=0)
    assert 0.92 < ((found.signals - truth).abs() < 1.96 * found.signal_se).mean(axis=None) < 0.995


@pytest.mark.parametrize("weight", [np.nan, 1.0])
def test_signs_are_learned_where_the_prior_has_none(weight):
    made = simulated(seed=3)
    found = find_sources(made.data, prior=made.prior.assign(weight=weight))
    assert edge_f1(found, made) > 0.96
    assert correlations(found, made).abs().min() > 0.95


@pytest.mark.parametrize(
    ("options", "least_f1"),
    [
        ({"n_genes": 2000, "n_regulators": 50, "prior_missing": 0.7, "prior_false": 0.9}, 0.97),
        ({"n_genes": 300, "n_samples": 40, "n_regulators": 3}, 0.95),
        ({"noise": 0}, 0.98),
    ],
    ids=["mostly wrong", "crowded", "no noise"],
)
def test_the_edges_that_a_prior_lacks_are_found_and_are_no_source(options, least_f1):
    made = simulated(**options)
    found = find_sources(made.data, prior=made.prior)
    assert edge_f1(found, made) > least_f1
    assert len(found.signals) <= 1.02 * len(made.signals)


def test_edge_probabilities_are_calibrated():
    made = simulated(n_genes=2000, n_samples=30, seed=2)
    edges = find_sources(made.data, 0, made.prior).prior_edges
    edges["true"] = made.weights.stack()[list(zip(edges["target"], edges["source"], strict=True))].to_numpy() != 0
    bands = edges.groupby(pd.cut(edges["probability"], [0.5, 0.7, 0.9, 1.001]), observed=True)
    np.testing.assert_allclose(bands["true"].mean(), bands["probability"].mean(), atol=0.12)


@pytest.mark.parametrize("n_samples", [6, 12, 40])
def test_a_treatment_that_also_moves_all_other_genes(n_samples):
    made, rng, treated = (
        simulated(n_genes=2000, n_regulators=50, seed=12),
        np.random.default_rng(0),
        np.arange(n_samples) % 2,
    )
    background = np.outer(rng.normal(size=2000), treated)
    background += 0.15 * rng.normal(size=(2000, n_samples // 3)) @ rng.normal(size=(n_samples // 3, n_samples))
    table = 0.3 * contrasts(made, np.outer(np.arange(50) < 5, 5 * treated)) + background + 8
    signals = find_sources(table, 0, made.prior).signals.to_numpy()
    change = signals[:, treated == 1].mean(axis=1) - signals[:, treated == 0].mean(axis=1)
    assert 1 < change[:5].mean() < 2.5  # 1.5 is the regulators' own, and fitted weights take in some of the rest
    assert np.abs(change[5:]).max() < change[:5].min()


def test_heavy_tails_in_one_contrast_are_no_activity():
    made, rng = simulated(n_genes=3000, n_regulators=300), np.random.default_rng(0)
    tables = [pd.DataFrame(rng.standard_t(3, 3000), made.data.index) for _ in range(5)]
    assert np.mean([find_sources(table, 0, made.prior).signal_qvalue < 0.05 for table in tables]) < 0.002


def test_missing_values_and_constant_genes():
    made = simulated(seed=5)
    table = made.data.mask(np.random.default_rng(0).random(made.data.shape) < 0.15)
    found = find_sources(pd.concat([pd.DataFrame(3.0, range(900), table.columns), table]), prior=made.prior)
    assert not found.weights[:900].any(axis=None)
    assert edge_f1(found, made) > 0.95


def test_a_foreign_program_becomes_an_unnamed_source():
    made = simulated(seed=6)
    edges = made.prior[~made.prior["source"].isin(["TF19", "TF20"])]
    decoy = pd.DataFrame({"source": "decoy", "target": made.data.index[::20], "weight": 1})
    found, bare = (find_sources(made.data, n, pd.concat([edges, decoy])) for n in (None, 0))
    unnamed = found.signals[~found.sources["named"]]
    assert np.abs(np.corrcoef(unnamed, made.signals[18:])[:-2, -2:]).max(axis=0).min() > 0.9
    assert not found.sources.loc["decoy", "determined"]
    assert (found.signal_qvalue.loc["decoy"] > 0.05).all()
    np.testing.assert_allclose(found.signals[:19], bare.signals, atol=1e-9)


def test_a_shuffled_prior_does_not_take_over_the_real_regulators():
    made = simulated(n_genes=400, n_samples=60, n_regulators=5, seed=11)
    found = find_sources(made.data.set_axis(np.random.default_rng(0).permutation(made.data.index)), 0, made.prior)
    assert not found.sources["determined"].any()
    assert (found.signal_qvalue < 0.05).mean(axis=None) < 0.01


def test_many_weak_hints_do_not_pick_a_program():
    made, rng = simulated(n_genes=3000, n_regulators=40, n_samples=60, noise=0.5), np.random.default_rng(0)
    edges = pd.DataFrame({"source": np.repeat(list("ABCDEF"), 600), "target": rng.choice(made.data.index, 3600)})
    found = find_sources(made.data, 0, edges.assign(confidence=np.where(np.arange(3600) % 100, 0.05, 1)))
    assert (found.signal_qvalue < 0.05).mean(axis=None) < 0.01


def test_twins_share_one_activity_with_their_own_signs():
    made = simulated(seed=7)
    twin = made.prior.query("source == 'TF1'").assign(source="twin", weight=lambda edges: -edges["weight"])
    found = find_sources(made.data, 0, pd.concat([made.prior, twin]))
    assert list(found.sources.index[~found.sources["determined"]]) == ["TF1", "twin"]
    np.testing.assert_allclose(found.signals.loc["twin"], -found.signals.loc["TF1"])


@pytest.mark.parametrize("n_samples", [1, 3, 40])
def test_active_regulators_are_called_and_still_ones_are_not(n_samples):
    made, activities = simulated(n_genes=4000, n_regulators=200, size_spread=0, seed=9), np.zeros((200, n_samples))
    activities[:20] = 2 * np.random.default_rng(1).choice([-1, 1], (20, n_samples))
    found = find_sources(contrasts(made, activities), 0, made.prior)
    called = found.signal_qvalue.to_numpy() < 0.05
    assert called[:20].mean() > 0.95
    assert called[20:].sum() <= 0.1 * called.sum()
    assert (np.sign(found.signals[:20]) == np.sign(activities[:20])).all(axis=None)


def test_a_shift_of_all_genes_is_no_activity():
    made = simulated(seed=10)
    found = find_sources(contrasts(made, np.zeros((20, 1))) + 0.8, prior=made.prior.drop(columns="weight"))
    assert found.signal_qvalue.min(axis=None) > 0.05


def test_confidence_decides_where_the_data_cannot():
    made = simulated(seed=11)
    edges = made.prior.assign(confidence=np.resize([1, 0.1], len(made.prior)))
    revised = edges.merge(
        find_sources(contrasts(made, np.zeros((20, 2))), prior=edges).prior_edges, on=["source", "target"]
    )
    kept = (revised["status"] == "kept").groupby(revised["confidence"]).mean()
    assert kept[0.1] < 0.02
    assert kept[1] > 0.95


@pytest.mark.parametrize("unit", [2.0**-30, 2.0**30])
def test_units_and_order_do_not_matter(unit):
    made = simulated(n_genes=200, n_regulators=6, n_samples=25)
    first = find_sources(made.data, 0, made.prior, log=False)
    other = find_sources(made.data.sample(frac=1, random_state=0) * unit, 0, made.prior, log=False, kind="expression")
    np.testing.assert_allclose(other.signals / unit, first.signals, atol=1e-4)


def test_data_that_cannot_show_a_change():
    made = simulated(n_genes=100, n_regulators=3)
    assert "looks like levels" in " ".join(find_sources(made.data.iloc[:, :1], prior=made.prior).warnings)
    with pytest.raises(InputError, match="One sample"):
        find_sources(made.data.iloc[:, :1], prior=made.prior, centre=True)
    with pytest.raises(InputError, match="No gene differs"):
        find_sources(made.data * 0 + 0.1, prior=made.prior, kind="expression")


def test_conditions_of_a_sample_sheet_are_compared():
    made, treated = simulated(n_samples=12, seed=13), np.arange(12) % 2
    table = 8 + contrasts(made, 0.3 * made.signals + np.outer(np.isin(range(20), [0, 2]), 2 * treated))
    sheet = pd.DataFrame({"condition": np.where(treated, "treated", "control")}, table.columns)
    called = find_sources(table, 0, made.prior, samples=sheet, by="condition").differences.query("qvalue < 0.05")
    assert sorted(called["source"]) == ["TF1", "TF3"]
    assert (called["difference"] > 0).all()


def test_a_small_noisy_panel_determines_few_blind_sources(public_data):
    assert find_sources(public_data / "ecoli_kao/expression.csv").sources["determined"].sum() <= 3


def test_a_table_of_deseq2_is_one_contrast():
    made = simulated(seed=12)
    statistic = contrasts(made, np.eye(20, 1) * 3)[0]
    table = pd.DataFrame({"baseMean": 100.0, "log2FoldChange": statistic / 4, "lfcSE": 0.25, "stat": statistic})
    found = find_sources(table.assign(pvalue=0.5, padj=0.5), prior=made.prior)
    assert found.signals.shape == (20, 1)
    assert list(found.signals.index[found.signal_qvalue.iloc[:, 0] < 0.05]) == ["TF1"]


def test_deleted_yeast_regulators_stand_out_and_shuffled_ones_do_not(public_data):
    table = pd.read_csv(public_data / "yeast_activities/expression.csv.gz", index_col=0)
    edges = read_network(public_data / "yeast_activities/chip_network.csv")
    signals = find_sources(table, 0, edges).signals
    size = signals.sub(signals.mean(axis=1), axis=0).div(signals.std(axis=1), axis=0).abs()[signals.index].to_numpy()
    assert np.sum(size < np.diag(size)) / (50 * 49) > 0.85
    shuffled = find_sources(table.set_axis(np.random.default_rng(0).permutation(table.index)), 0, edges)
    assert (shuffled.signal_qvalue < 0.05).mean(axis=None) < 0.01
    assert shuffled.sources["determined"].mean() < 0.05
