"""What a network says beyond its edges, against known truths."""

import anndata
import numpy as np
import pandas as pd
import pytest

from unweave import InputError, estimate_effects, find_programs, infer_network, predict
from unweave.score import score_network
from unweave.simulate import knockouts, perturb_seq, power_law


def pairs(table):
    return set(zip(table["source"], table["target"], strict=True))


def linear_screen(changes, genes, *, replicates=6, noise=0.1, seed=0):
    """Log values around the `changes` of each label, a dict by gene."""
    means = pd.DataFrame([{}, *changes.values()], ["control", *changes], genes).astype(float).fillna(0)
    means = means.loc[means.index.repeat([4 * replicates] + [replicates] * len(changes))]
    values = 8 + means + np.random.default_rng(seed).normal(0, noise, means.shape)
    return values.reset_index(names="perturbation")


@pytest.fixture(scope="module")
def cells():
    return perturb_seq(n_genes=80, n_controls=1500, n_pairs=20, seed=41)


@pytest.fixture(scope="module")
def network(cells):
    return infer_network(cells.data)


def test_every_significant_effect_is_in_exactly_one_table(network):
    real = network.effects.qvalue.stack()
    real = {(name, gene) for name, gene in real.index[real <= 0.05] if gene not in name.split("+")}
    tables = [pairs(table) for table in (network.edges, network.indirect, network.unresolved)]
    assert real <= set.union(*tables)
    assert len(set.union(*tables)) == sum(map(len, tables))
    assert tables[1] | tables[2] <= real
    assert network.unresolved["explanations"].str.contains("; ").all()
    assert f"{len(network.indirect):,} indirect and {len(network.unresolved):,} unresolved" in network.headline()


def test_intervals_cover_the_true_weights(cells, network):
    both = network.edges.merge(cells.edges, on=["source", "target"], suffixes=("", "_true"))
    assert both["weight_true"].between(both["weight_low"], both["weight_high"]).mean() > 0.85
    assert (both["weight_high"] - both["weight_low"]).median() < 0.5


def test_order_rounding_and_names_do_not_matter(cells, network):
    rng = np.random.default_rng(0)
    data = cells.data[rng.permutation(cells.data.n_obs)][:, rng.permutation(80)].copy()
    data.X = data.X.astype(float)
    data.var_names = data.var_names.str.replace("G1", "Z1")
    data.obs["perturbation"] = data.obs["perturbation"].str.replace("G1", "Z1")
    assert pairs(infer_network(data).edges.replace("Z1", "G1", regex=True)) == pairs(network.edges)


def test_unequal_groups_give_no_edges():
    with_edges = 0
    for seed in range(8):
        made = perturb_seq(n_genes=50, regulators_per_gene=0, depth=1, n_controls=500, n_batches=1, seed=seed)
        rng, label = np.random.default_rng(seed), made.data.obs["perturbation"].astype(str)
        share = pd.Series(np.clip(rng.lognormal(np.log(0.4), 0.9, 51), 0.06, 1), label.unique())
        kept = (rng.random(len(label)) < share[label].to_numpy()) | (label == "control")
        rates = made.data.to_df()[kept] / rng.uniform(0.5, 2, 50)  # so that the counts cannot be recovered
        logs = np.log1p(rates.div(rates.sum(axis=1), axis=0) * 100)
        with_edges += not infer_network(logs.assign(perturbation=label[kept])).edges.empty
    assert with_edges <= 1


@pytest.mark.parametrize(("noise", "least", "most"), [(0.1, 0.99, 1), (3, 0.1, 0.9)])
def test_an_edge_is_no_surer_than_a_possible_mediator_is_measured(noise, least, most):
    """A and M both lower G, and A leaves M alone. Only a well measured M can show that."""
    changes = {f"X{k}": {f"X{k}": -2, f"Y{k}": -1.5} for k in range(40)}
    changes |= {"A": {"A": -2, "G": -1}, "M": {"M": -2, "G": -1.5}}
    table = linear_screen(changes, sorted({gene for change in changes.values() for gene in change}))
    table["M"] += np.random.default_rng(1).normal(0, noise, len(table))
    probability = infer_network(table).candidates.set_index(["source", "target"])["probability"]
    assert least <= probability["A", "G"] <= most
    assert probability["M", "G"] > 0.99


def test_sure_edges_of_a_real_screen_outlast_the_loss_of_some_cells(public_data):
    cells = anndata.read_h5ad(public_data / "thp1_knockouts" / "screen.h5ad")
    sure = pairs(infer_network(cells).edges.query("probability > 0.95"))
    fewer = (cells[np.random.default_rng(seed).random(len(cells)) > 0.01].copy() for seed in (2, 6, 7))
    assert len(sure) > 40
    assert np.mean([len(sure - pairs(infer_network(copy).edges)) for copy in fewer]) < 0.04 * len(sure)


def test_a_double_perturbation_orders_a_pathway_and_an_interaction_is_no_edge():
    """A restrains B's protein, which drives the T genes. Only the loss of both C and D moves X."""
    driven, genes = {f"T{i}": 2 * (-1) ** i for i in range(12)}, [*"ABCDX", *(f"T{i}" for i in range(60))]
    changes = {"A": {"A": -3} | driven, "B": {"B": -3}, "A+B": {"A": -3, "B": -3}}
    changes |= {"C": {"C": -3}, "D": {"D": -3}, "C+D": {"C": -3, "D": -3, "X": 2}}
    network = infer_network(linear_screen(changes, genes), scale="log")
    assert pairs(network.edges) == {("B", gene) for gene in driven}
    assert (np.sign(network.edges["weight"]) == np.sign(network.edges["target"].map(driven))).all()
    assert {f"A -> B -> {gene}" for gene in driven} <= set(network.indirect["path"])
    assert (
        network.unresolved.set_index(["source", "target"]).loc[("C+D", "X"), "explanations"].startswith("interaction")
    )


def test_an_edge_with_no_total_effect_names_what_cancels_it():
    others = {f"R{i}": {f"R{i}": -2, f"T{i}": 2} for i in range(6)}
    changes = {"A": {"A": -2, "B": -2}, "B": {"B": -2, "C": -2}} | others
    changes |= {name: {name: -2, "B": -1.5, "C": -1.5} for name in "EFGH"}
    for change in changes.values():  # further targets of B show how well its changes are passed on
        change |= {f"T{i}": change.get("B", 0) for i in range(10, 14)}
    genes = [*"ABCEFGH", *others, *(f"T{i}" for i in range(30))]
    edges = infer_network(linear_screen(changes, genes, noise=0.05), scale="log").edges.set_index(["source", "target"])
    assert edges["cancelled_by"][edges["cancelled_by"] != ""].to_dict() == {("A", "C"): "A -> B -> C"}
    assert edges.loc[("B", "C"), "replicate_agreement"] == 1


def test_a_guide_that_disagrees_shows():
    changes = {f"R{i}": {f"R{i}": -2, f"T{i}": 2} for i in range(6)}
    table = linear_screen(changes, [*changes, *(f"T{i}" for i in range(30))], replicates=64)
    table["guide"] = table["perturbation"] + "_" + (np.arange(len(table)) % 8).astype(str)
    table.loc[table["guide"] == "R0_0", "T0"] -= 2.3
    agreement = infer_network(table, guide="guide", scale="log").edges.set_index("source")["guide_agreement"]
    assert agreement.to_dict() == dict.fromkeys(changes, 1) | {"R0": 7 / 8}


def test_one_perturbation_cannot_show_directness():
    network = infer_network(linear_screen({"A": {"A": -2, "T1": 2}}, ["A", *(f"T{i}" for i in range(20))]), scale="log")
    assert network.edges.empty
    assert ("A", "T1") in pairs(network.unresolved)
    assert any("directness cannot be tested" in warning for warning in network.warnings)


def test_levels_get_their_networks_and_the_edges_that_differ():
    edges = power_law(40, seed=42)
    changed = edges.assign(weight=edges["weight"].mask(edges.index < 4, -edges["weight"]))
    made = {
        level: knockouts(wiring, noise=0.03, seed=i)
        for i, (level, wiring) in enumerate([("rest", edges), ("heat", changed)])
    }
    data = anndata.concat({level: screen.data for level, screen in made.items()}, label="state", index_unique="-")
    network = infer_network(data, by="state")
    for level, screen in made.items():
        assert score_network(network.by[level], screen.edges).recall > 0.9
    assert pairs(network.differences.head(4)) == pairs(edges.head(4))
    assert (network.differences["qvalue"].head(4) < 1e-4).all()


def test_pairs_are_predicted_from_singles(cells, network):
    tried = [name for name in network.effects.effect.index if "+" in name]
    singles = infer_network(cells.data[~cells.data.obs["perturbation"].isin(tried)].copy())
    seen, noise = network.effects.effect.loc[tried], network.effects.se.loc[tried]
    effect, se = (predict(singles, tried, statistic=name) for name in ("effect", "se"))
    added = np.array([singles.effects.effect.loc[name.split("+")].sum() for name in tried])
    assert np.mean((effect - seen).to_numpy() ** 2) < 0.6 * np.mean((added - seen.to_numpy()) ** 2)
    assert 0.92 < np.mean(np.abs(effect - seen) < 1.96 * np.hypot(se, noise)) < 0.995
    pd.testing.assert_series_equal(
        predict(singles, "g2 + G1").iloc[0], predict(singles, ["G1+G2"]).iloc[0], check_names=False
    )
    with pytest.raises(InputError, match="'nobody'"):
        predict(singles, ["G1+nobody"])


def test_programs_have_one_name_in_both_views():
    effects = estimate_effects(
        perturb_seq(n_genes=200, n_targets=30, n_programs=2, regulators_per_gene=0, seed=43).data
    )
    carried, programs = infer_network(effects).indirect.query("program != ''"), find_programs(effects)
    assert len(carried) > 300
    assert all(programs.weights.loc[row.target, row.program] != 0 for row in carried.itertuples())


def test_hif1_gets_the_genes_that_egl9_moves_through_it(public_data):
    folder = public_data / "worm_hypoxia"
    network = infer_network(folder / "counts.tsv", samples=folder / "samples.csv")
    assert not any("hif-1 through egl-9" in text or "sweeps" in text for text in (*network.notes, *network.warnings))
    edges = network.edges
    sources = edges["source"][edges["target"].isin((folder / "hif1_targets.txt").read_text().split())]
    assert (sources == "hif-1").sum() >= 7
    assert (sources == "egl-9").sum() <= 1
