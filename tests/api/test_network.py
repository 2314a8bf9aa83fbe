import numpy as np
import pandas as pd
import pytest

from unweave import InputError, estimate_effects, infer_network, load, plan_screen, save
from unweave.score import score_network
from unweave.simulate import knockouts, perturb_seq, power_law


@pytest.fixture(scope="module")
def screen():
    return knockouts(power_law(40, seed=2), noise=0.05)


@pytest.fixture(scope="module")
def effects(screen):
    return estimate_effects(screen.data)


@pytest.fixture(scope="module")
def network(effects):
    return infer_network(effects)


def test_the_edges_are_the_top_of_one_ranking_of_all_pairs(network):
    ranking = network.candidates
    assert list(ranking) == ["source", "target", "weight", "probability", "qvalue", "total_effect"]
    assert len(ranking[ranking["source"] != ranking["target"]].drop_duplicates(["source", "target"])) == 40 * 39
    assert len(ranking) == 40 * 39
    assert ranking["probability"].is_monotonic_decreasing
    assert np.isfinite(ranking.iloc[:, 2:]).all(axis=None)
    called = ranking[(ranking["qvalue"] <= 0.05) & (ranking["probability"] > 0.5)]
    pd.testing.assert_frame_equal(called, network.edges[list(called)])
    pd.testing.assert_frame_equal(ranking.head(len(called)), called)
    assert network.indirect.merge(called, on=["source", "target"]).empty


def test_a_screen_its_effects_and_their_folder_give_one_answer(screen, effects, network, tmp_path):
    save(effects, tmp_path / "effects")
    for data in (screen.data, tmp_path / "effects"):
        pd.testing.assert_frame_equal(infer_network(data, jobs=1).edges, network.edges, check_dtype=False)
    save(network, tmp_path / "network")
    assert load(tmp_path / "network").indirect["path"].tolist() == network.indirect["path"].tolist()


def test_the_units_of_the_input_do_not_matter(screen, network):
    data = screen.data.copy()
    data.X = 8 * data.X
    found = infer_network(data, scale="linear").edges
    pd.testing.assert_series_equal(found["target"], network.edges["target"])
    np.testing.assert_allclose(found["weight"], network.edges["weight"], atol=1e-3)


def test_regulators_limit_the_sources(effects, network, tmp_path):
    (tmp_path / "regulators.txt").write_text("g1\nG2\nelsewhere\n")
    for regulators in (tmp_path / "regulators.txt", ["g1", "G2", "elsewhere"], "g1,G2,elsewhere"):
        found = infer_network(effects, regulators=regulators)
        assert set(found.candidates["source"]) == {"G1", "G2"}
        assert found.edges["target"].tolist() == network.edges.query("source in ['G1', 'G2']")["target"].tolist()
        assert any("'elsewhere'" in note for note in found.notes)


@pytest.mark.parametrize(("targets", "genes"), [(["G1"], 40), (["G1", "G2"], 2), (["G39", "G40"], 10)])
def test_tiny_screens_run(screen, targets, genes):
    data = screen.data[screen.data.obs["perturbation"].isin(["control", *targets]), :genes].copy()
    found = infer_network(data)
    assert set(found.candidates["source"]) == set(targets)
    assert found.candidates["probability"].between(0, 1).all()


def test_constant_and_missing_genes_get_no_edges(screen):
    table = screen.data.to_df().assign(flat=1.0, perturbation=screen.data.obs["perturbation"])
    table.loc[table["perturbation"] == "G3", "G7"] = np.nan
    found = infer_network(table)
    assert "flat" not in set(found.edges["target"])
    assert score_network(found, screen.edges).recall > 0.85


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "lasso"}, "method="),
        ({"fdr": 5}, "fdr="),
        ({"threshold": 0.7}, "conditional-correlation"),
        ({"regulators": ["nobody"]}, "'nobody'"),
        ({"method": "conditional-correlation"}, "the screen itself"),
    ],
)
def test_wrong_options_are_refused(effects, options, words):
    with pytest.raises(InputError, match=words):
        infer_network(effects, **options)


def test_a_plan_from_a_bulk_pilot_reaches_its_recall():
    edges = power_law(100, seed=3)
    plan = plan_screen(knockouts(edges, replicates=5, noise=0.1).data, recall=0.85)
    assert plan.curve["recall"].is_monotonic_increasing
    for share, low, high in [(1, 0.75, 0.95), (1 / 3, 0.4, 0.75)]:
        full = knockouts(edges, replicates=round(share * plan.n_samples), noise=0.1, seed=1)
        assert low < score_network(infer_network(full.data), edges).recall < high


def test_a_plan_from_a_pilot_of_cells_reaches_its_recall():
    def cells(n):
        return perturb_seq(n_genes=100, cells_per_target=n, n_controls=10 * n, depth=2, seed=4)

    full = cells(plan_screen(cells(40).data).n_samples)
    recall = score_network(infer_network(full.data), full.edges).recall
    assert 0.72 < recall < 0.93


def test_a_plan_from_noise_grows_with_its_square():
    needed = [plan_screen(noise=noise).n_samples for noise in (0.5, 1)]
    assert needed[1] == pytest.approx(4 * needed[0], rel=0.01)
    assert plan_screen(noise=0.5, fdr=0.01).n_samples > needed[0] > plan_screen(noise=0.5, recall=0.5).n_samples


@pytest.mark.parametrize("options", [{}, {"noise": -1}, {"noise": 1, "recall": 80}, {"noise": 1e4}])
def test_impossible_plans_are_refused(options):
    with pytest.raises(InputError):
        plan_screen(**options)
