"""Whose response it is, where genes move each other or only a protein knows."""

import numpy as np
import pandas as pd
import pytest

from unweave import estimate_effects, find_programs, infer_network
from unweave.messages import Notes
from unweave.network.fit import fit_network
from unweave.score import score_network

NAMES = np.array([*(f"g{i}" for i in range(60)), "control"])


def pairs(table):
    return set(zip(table["source"], table["target"], strict=True))


def cells(totals, rng):
    """Counts whose logs change by `totals`, targets × genes, in all but the 15% of the cells that escape."""
    group = np.repeat(range(61), [100] * 60 + [1500])
    change = np.vstack([totals, np.zeros(totals.shape[1])])[group] * (rng.random((len(group), 1)) < 0.85)
    genes = [f"g{i}" for i in range(totals.shape[1])]
    return pd.DataFrame(rng.poisson(4 * np.exp(change)), columns=genes).assign(perturbation=NAMES[group])


def hub_in_loop(seed, link):
    """The hub g0 and its partner g1 repress each other. Every knockdown would leave a fifth, but for that feedback."""
    rng, weights = np.random.default_rng(seed), np.zeros((60, 60))
    weights[0, 1] = weights[1, 0] = -link
    weights[0, 20:], weights[2:8, 0] = rng.choice([-1, 1], 40) * rng.uniform(0.3, 0.8, 40), 0.5
    source, target = np.nonzero(weights)
    edges = pd.DataFrame({"source": NAMES[source], "target": NAMES[target], "weight": weights[source, target]})
    return cells(np.log(0.2) * np.linalg.inv(np.eye(60) - weights), rng), edges


def test_a_hub_in_a_tight_loop_does_not_lose_its_targets_to_its_partner():
    true = false = 0
    for seed in range(4):
        table, edges = hub_in_loop(seed, 0.78)
        found = infer_network(table)
        false += len(pairs(found.edges) - pairs(edges))
        true += len((pairs(found.edges) | pairs(found.unresolved)) & pairs(edges))
    assert false <= 8
    assert true > 0.6 * 4 * 48


def test_a_hub_in_a_looser_loop_keeps_its_targets():
    scores = [score_network(infer_network(table), edges) for table, edges in (hub_in_loop(s, 0.6) for s in range(4))]
    assert np.mean([score.recall for score in scores]) > 0.8
    assert sum(score.false for score in scores) <= 8


def test_feedback_tells_how_deep_a_fall_to_the_floor_is():
    falls = []
    for seed in range(4):
        responses = fit_network(estimate_effects(hub_in_loop(seed, 0.78)[0]), Notes()).responses
        falls.append((responses.share.sum(axis=1) * responses.strength)[responses.regulators.isin(["g0", "g1"])])
    assert np.mean(np.abs(np.array(falls) - np.log2(0.2) / (1 - 0.78**2))) < 1


@pytest.mark.parametrize("seed", range(3))
def test_knockouts_do_not_give_a_pathway_to_the_gene_whose_mrna_suits_it(seed):
    """Four proteins drive a response, to which g0 and g1 belong. Only the knockout of g0 also destroys its mRNA."""
    rng, totals = np.random.default_rng(seed), np.zeros((60, 200))
    totals[:4, :2], totals[:4, 150:] = -1, rng.uniform(-1.5, -0.3, 50)
    totals[range(60), range(60)] -= np.r_[3, 0, rng.uniform(0, 0.6, 58)]
    effects = estimate_effects(cells(totals, rng))
    assert len(infer_network(effects).edges) < 5
    assert find_programs(effects).programs["mediator"].tolist() == [""]


def with_hubs(rng, n=240):
    """Weights among `n` genes, from the 60 targets; and their edges."""
    reach = np.r_[rng.pareto(1.5, 60) + 0.3, np.zeros(n - 60)]
    present = (rng.random((n, n)) < np.minimum(2 * reach / reach.sum(), 0.3)[:, None]) & ~np.eye(n, dtype=bool)
    weights = present * rng.choice([-1, 1], (n, n)) * rng.uniform(0.2, 0.5, (n, n))
    source, target = (np.char.add("g", end.astype(str)) for end in np.nonzero(weights))
    return weights, pd.DataFrame({"source": source, "target": target, "weight": weights[present]})


def test_a_broad_stress_response_seldom_goes_to_the_drivers_that_are_also_members():
    scores = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        weights, edges = with_hubs(rng)
        drives, loadings = rng.exponential(size=60) * (rng.random(60) < 0.5), rng.normal(0, 0.4, 240)
        totals = np.log(0.2) * np.linalg.inv(np.eye(240) - weights)[:60]
        scores.append(score_network(infer_network(cells(totals + np.outer(drives, loadings), rng)), edges))
    assert np.median([score.false / (score.true + score.false) for score in scores]) < 0.05
    assert np.mean([score.recall for score in scores]) > 0.7


def test_the_weights_of_knockouts_do_not_rest_on_the_mrna_that_they_leave():
    rng = np.random.default_rng(0)
    weights, edges = with_hubs(rng)
    totals = np.log(0.1) * np.linalg.inv(np.eye(240) - weights)[:60]
    totals[range(60), range(60)] = -rng.uniform(0, 0.6, 60)
    both = infer_network(cells(totals, rng)).edges.merge(edges, on=["source", "target"])
    assert len(both) > 0.85 * len(edges)
    assert np.median(both["weight_x"] / both["weight_y"]) == pytest.approx(1, abs=0.2)
