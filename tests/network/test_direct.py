"""The default method against simulated and published truths."""

import itertools

import numpy as np
import pandas as pd
import pytest

from unweave import estimate_effects, infer_network, read_network
from unweave.score import score_network
from unweave.simulate import knockouts, perturb_seq, power_law


def scored(screen):
    return score_network(infer_network(screen.data), screen.edges)


def test_a_feed_forward_loop_and_a_cycle_are_kept_and_a_chain_is_explained():
    motifs = ["AB+", "BC+", "AC+", "DE+", "EF-", "PQ+", "QR+", "RP-"]
    edges = pd.DataFrame([(a, b, int(sign + "1")) for a, b, sign in motifs], columns=["source", "target", "weight"])
    screen = knockouts(pd.concat([edges, power_law(30, seed=1)]), noise=0.005)
    network = infer_network(screen.data)
    score = score_network(network, screen.edges)
    assert (score.false, score.missed) == (0, 0)
    assert network.indirect.set_index(["source", "target"]).loc[("D", "F"), "path"] == "D -> E -> F"


def test_perturb_seq_is_ranked_well_and_its_paths_are_true():
    screen = perturb_seq(seed=31)
    network = infer_network(screen.data)
    score = score_network(network, screen.edges)
    assert score.average_precision > 0.95
    assert score.recall > 0.85
    assert score.false_share < 0.08
    both = network.edges.merge(screen.edges, on=["source", "target"])
    assert np.median(np.abs(both["weight_x"] - both["weight_y"])) < 0.1
    true = set(zip(screen.edges["source"], screen.edges["target"], strict=True))
    paths = [set(itertools.pairwise(path.split(" -> "))) <= true for path in network.indirect["path"]]
    assert len(paths) > 300
    assert np.mean(paths) > 0.9


@pytest.mark.parametrize(
    ("degree", "options", "recall"),
    [(1, {"hill": 3, "noise": 0.003}, 0.95), (5, {}, 0.95), (1, {"noise": 0.1}, 0.55)],
    ids=["steep", "dense", "noisy"],
)
def test_the_error_rate_holds_on_kinetics(degree, options, recall):
    score = scored(knockouts(power_law(100, min_degree=degree, seed=32), seed=32, **options))
    assert score.recall >= recall
    assert score.false_share <= 0.08


@pytest.mark.parametrize(
    ("options", "recall"),
    [
        ({"remaining": (2, 5)}, 0.8),
        ({"n_pairs": 40}, 0.85),
        ({"n_genes": 800, "cells_per_target": 100, "depth": 0.4}, 0.3),
    ],
    ids=["activation", "pairs", "shallow"],
)
def test_the_error_rate_holds_on_cells(options, recall):
    score = scored(perturb_seq(**{"n_genes": 100, "n_targets": 100, "n_controls": 1500, **options}, seed=33))
    assert score.recall >= recall
    assert score.false_share <= 0.08


def test_no_edge_is_called_where_there_is_none():
    options = {"n_genes": 40, "cells_per_target": 30, "n_controls": 300, "regulators_per_gene": 0}
    screens = (perturb_seq(batch_effect=0.3 * (seed % 2), seed=seed, **options) for seed in range(10))
    assert sum(not infer_network(screen.data).edges.empty for screen in screens) <= 1


@pytest.mark.parametrize("seed", range(8))
def test_a_screen_in_which_not_even_the_targets_move_has_no_edge(seed):
    rng = np.random.default_rng(seed)
    cells = pd.DataFrame(rng.poisson(5, (300, 20)), columns=[f"g{number}" for number in range(20)])
    assert infer_network(cells.assign(perturbation=rng.choice(["control", "g0", "g1"], 300))).edges.empty


def test_hidden_regulators_give_programs_and_no_edges():
    screen = perturb_seq(n_genes=600, n_targets=100, n_programs=6, regulators_per_gene=0.5, seed=34)
    network = infer_network(screen.data)
    score = score_network(network, screen.edges)
    assert score.recall > 0.85
    assert score.false_share < 0.08
    shared = network.indirect[network.indirect["program"] != ""]
    assert shared["program"].nunique() == 6
    assert len(shared) > 1500
    carried = (screen.drivers @ screen.weights.T).stack()[pd.MultiIndex.from_frame(shared[["source", "target"]])]
    assert np.mean(carried.to_numpy() * shared["total_effect"] > 0) > 0.95


def test_small_programs_in_small_screens_give_no_false_edges():
    sizes = {"n_genes": 80, "n_targets": 25, "genes_per_program": 12, "drivers_per_program": 5, "n_controls": 1000}
    scores = [
        scored(perturb_seq(n_programs=3, regulators_per_gene=1, depth=1.5, seed=seed, **sizes)) for seed in range(6)
    ]
    assert sum(score.false for score in scores) < 0.08 * sum(score.true for score in scores)
    assert np.mean([score.recall for score in scores]) > 0.6


def test_a_wide_and_shallow_screen_keeps_its_programs_and_its_error_rate():
    """Most mediators are measured poorly, and their noise has 600 conditions in which to fit itself."""
    screen = perturb_seq(n_genes=900, n_targets=600, depth=0.6, cells_per_target=60, n_programs=5, seed=0)
    network = infer_network(screen.data)
    score = score_network(network, screen.edges)
    assert score.false_share < 0.08
    assert score.average_precision > 0.48
    assert network.settings["misfit"] < 0.2
    assert network.indirect["program"].nunique() > 5


@pytest.mark.parametrize(("n_programs", "genes", "drivers"), [(4, 300, 12), (14, 150, 15)])
def test_large_programs_that_saturate_give_few_false_edges(n_programs, genes, drivers):
    sizes = {"n_programs": n_programs, "genes_per_program": genes, "drivers_per_program": drivers}
    score = scored(perturb_seq(n_genes=600, n_targets=100, depth=2, cells_per_target=80, seed=1, **sizes))
    assert score.false_share < 0.08
    assert score.recall > 0.55


@pytest.mark.parametrize("measured", [True, False])
def test_a_perturbed_hub_keeps_its_edges(measured):
    """Where it is measured, the genes upstream act through it. Where it is alone, it need not be."""
    upstream = [(f"U{i}", "hub", 1) for i in range(6 * measured)]
    wiring = upstream + [("hub", f"T{i}", (-1) ** i) for i in range(30)]
    screen = knockouts(pd.concat([pd.DataFrame(wiring, columns=["source", "target", "weight"]), power_law(40)]))
    network = infer_network(screen.data[:, measured | (screen.data.var_names != "hub")].copy())
    assert network.edges[network.edges["target"].str.startswith("T")]["source"].tolist() == ["hub"] * 30
    assert (network.indirect["program"] == "").all()


def test_a_target_whose_own_mrna_stays_keeps_the_signs_of_its_edges():
    screen = perturb_seq(n_genes=60, n_controls=1000, seed=35)
    hub, counts, labels = (
        screen.edges["source"].mode()[0],
        screen.data.to_df().apply(np.asarray),
        screen.data.obs["perturbation"],
    )
    counts.loc[labels == hub, hub] = 1.0 * counts.loc[labels == "control", hub].to_numpy()[: (labels == hub).sum()]
    network = infer_network(counts.assign(perturbation=labels))
    score = score_network(*(edges[edges["source"] == hub] for edges in (network.edges, screen.edges)))
    assert score.recall > 0.8
    assert score.wrong_sign == 0
    assert any("unknown" in note and hub in note for note in network.notes)


def test_knockdowns_and_activations_can_share_a_screen():
    edges = power_law(40, seed=36)
    genes = [f"G{number}" for number in range(1, 41)]
    down, up = knockouts(edges, targets=genes[:20]), knockouts(edges, targets=genes[20:], remaining=2, seed=1)
    labels = pd.concat([down.data.obs["perturbation"], up.data.obs["perturbation"].map(lambda name: f"{name}_OE")])
    table = pd.concat([down.data.to_df(), up.data.to_df()], ignore_index=True)
    network = infer_network(table.assign(perturbation=labels.astype(str).replace("control_OE", "control").to_numpy()))
    score = score_network(network, down.edges)
    assert score.recall > 0.95
    assert score.false_share < 0.08


def test_the_ecoli_protocol_has_at_most_three_wrong_edges(public_data):
    score = scored(knockouts(read_network(public_data / "topologies" / "ecoli_shen_orr.tsv"), seed=37))
    assert score.false + score.missed <= 3


def test_dream4(public_data):
    scores, folder = [], public_data / "dream4"
    for k in range(1, 6):
        files = [folder / f"insilico_size100_{k}_{kind}.tsv" for kind in ("wildtype", "knockouts", "knockdowns")]
        truth = read_network(folder / f"DREAM4_GoldStandard_InSilico_Size100_{k}.tsv")
        scores.append(score_network(infer_network(files), truth))
    assert np.mean([score.average_precision for score in scores]) > 0.58
    assert np.mean([score.false_share for score in scores]) < 0.08
    assert np.mean([score.recall for score in scores]) > 0.35


def test_interferon_genes_may_go_to_stat1_but_not_to_the_receptors(public_data):
    network = infer_network(estimate_effects(public_data / "thp1_knockouts" / "screen.h5ad"))
    to_targets = network.edges[network.edges["target"].isin(["PSMB9", "UBE2L6", "STAT2"])]
    open_to_stat1 = pd.concat([network.edges, network.unresolved]).query("source == 'STAT1' and probability > 0.2")
    assert {"PSMB9", "UBE2L6"} <= set(open_to_stat1["target"])  # in its loop with JAK2, either may own them
    assert not to_targets["source"].isin(["IFNGR1", "IFNGR2", "JAK2"]).any()
