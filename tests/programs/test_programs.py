import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unweave import estimate_effects, find_programs, score_result
from unweave.programs.separation import separated
from unweave.result.base import nonzero_edges
from unweave.simulate import perturb_seq


@pytest.fixture(scope="module")
def screen():
    return perturb_seq(n_genes=600, n_targets=100, n_programs=6, regulators_per_gene=0, seed=21)


@pytest.fixture(scope="module")
def effects(screen):
    return estimate_effects(screen.data)


def test_six_hidden_regulators_give_six_programs(screen, effects):
    found = find_programs(effects)
    matches = score_result(found, screen).matches
    assert found.weights.shape == (600, 6)
    assert matches["edge_f1"].min() >= 0.9
    for truth, match in matches["match"].items():
        drivers = found.drivers[match].reindex(screen.drivers.index)
        assert ((drivers != 0) != (screen.drivers[truth] != 0)).sum() <= 1
        sign = np.sign(found.weights[match] @ screen.weights[truth])
        assert np.corrcoef(sign * drivers, screen.drivers[truth])[0, 1] > 0.9
    assert ((found.weight_probability > 0.5) == (found.weights != 0)).all(axis=None)
    assert found.programs["determined"].all()
    assert found.evidence["kept"].sum() == 6
    assert (found.programs["mediator"] == "").all()


def test_a_prior_names_the_programs_and_tells_whose_activity_changes(screen, effects):
    found = find_programs(effects, prior=nonzero_edges(screen.weights).sample(frac=0.6, random_state=0))
    assert (found.drivers.corrwith(screen.drivers) > 0.9).all()
    truth = nonzero_edges(screen.drivers).rename(columns={"source": "regulator", "target": "perturbation"})
    both = found.activities.merge(truth)
    assert len(both) >= 0.9 * max(len(truth), len(found.activities))
    assert (both["activity"] * both["weight"] > 0).all()


def programs_of(effect):
    """Of a table of z-scores, perturbations × genes, in which perturbation `k` targets gene `k`."""
    names, rng = np.array([f"g{number}" for number in range(effect.shape[1])]), np.random.default_rng(0)
    means = np.vstack([np.repeat(effect, 4, axis=0), np.zeros((100, effect.shape[1]))])
    table = pd.DataFrame(means + rng.normal(0, 2, means.shape), columns=names)
    labels = [*np.repeat(names[: len(effect)], 4), *["control"] * 100]
    return find_programs(table.assign(perturbation=labels), scale="linear", direction="down")


@settings(max_examples=5, deadline=None)
@given(st.integers(0, 10_000), st.integers(0, 20))
def test_effects_that_no_other_perturbation_shares_make_no_hidden_program(seed, n_targets):
    rng = np.random.default_rng(seed)
    effect = -10 * np.eye(60, 400)
    for row in effect:
        row[rng.permutation(400)[:n_targets]] += rng.choice([-1, 1], n_targets) * rng.uniform(4, 20, n_targets)
    assert (programs_of(effect).programs["mediator"] != "").all()


def overlapping(seed=1, **sizes):
    """The cosines, true programs × found ones, and which of the latter are determined."""
    screen = perturb_seq(depth=2, seed=seed, **sizes)
    found = find_programs(screen.data)
    true, ours = (table / np.linalg.norm(table, axis=0) for table in (screen.weights, found.weights))
    return (true.T @ ours).abs(), found.programs["determined"]


@pytest.mark.parametrize(("n", "genes", "least"), [(14, 150, 0.98), (8, 300, 0.9)])
def test_large_programs_that_share_genes_are_told_apart(n, genes, least):
    """The first are told apart by their genes, and the second, of half the genes each, by their drivers."""
    sizes = {"n_genes": 600, "n_targets": 100, "cells_per_target": 80, "drivers_per_program": 15}
    cosines, _ = overlapping(n_programs=n, genes_per_program=genes, **sizes)
    assert cosines.max(axis=1).mean() > least


def test_mixtures_of_programs_that_have_most_genes_are_seldom_determined():
    sizes = {"n_genes": 200, "n_targets": 40, "cells_per_target": 250, "drivers_per_program": 8, "n_programs": 6}
    runs = [overlapping(seed, genes_per_program=160, regulators_per_gene=0, **sizes) for seed in range(1, 5)]
    claimed = np.concatenate([determined[cosines.max() < 0.9] for cosines, determined in runs])
    assert len(claimed) >= 8
    assert claimed.mean() < 0.25


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 10_000), st.integers(2, 6))
def test_any_mixing_of_sparse_programs_is_undone(seed, n):
    rng = np.random.default_rng(seed)
    weights, drives = (rng.normal(size=(rows, n)) * (rng.random((rows, n)) < 0.15) for rows in (600, 200))
    mixing = np.linalg.qr(rng.normal(size=(n, n)))[0] * rng.uniform(0.5, 2, n)
    turn, _ = separated(weights @ mixing, drives @ np.linalg.inv(mixing).T, np.full(600, 0.1))
    shares = (mixing @ turn) ** 2
    assert (shares.max(axis=0) > 0.98 * shares.sum(axis=0)).all()
    assert sorted(shares.argmax(axis=0)) == list(range(n))


def test_more_programs_than_genes_are_not_distinct():
    rng = np.random.default_rng(0)
    _, agreement = separated(rng.normal(size=(4, 6)), rng.normal(size=(50, 6)), np.ones(4))
    assert not agreement.any()


def test_a_program_is_found_in_a_small_panel():
    sizes = {"n_genes": 20, "n_targets": 6, "genes_per_program": 8, "drivers_per_program": 4}
    screen = perturb_seq(n_programs=1, regulators_per_gene=0, seed=5, **sizes)
    assert score_result(find_programs(screen.data), screen).edge_f1 > 0.9


def test_the_regulon_of_a_perturbed_hub_names_its_mediator():
    screen = perturb_seq(n_genes=300, n_targets=50, regulators_per_gene=1, seed=22)
    found = find_programs(screen.data)
    named = found.programs["mediator"][found.programs["mediator"] != ""]
    assert len(named) >= 0.7 * len(found.programs) > 0
    for program, gene in named.items():
        targets = screen.edges["target"][screen.edges["source"] == gene]
        assert (found.weights.loc[targets, program] != 0).any()


def test_own_targets_are_left_out():
    effect = -30 * np.eye(30, 100)
    effect[:5, 50:70] += 8
    assert list(np.flatnonzero(programs_of(effect).weights)) == list(range(50, 70))


def test_the_interferon_program_of_a_real_screen(public_data):
    found = find_programs(public_data / "thp1_knockouts" / "screen.h5ad")
    drivers = found.drivers.iloc[:, 0].sort_values(key=pd.Series.abs)
    assert set(drivers.index[-4:]) == {"IFNGR1", "IFNGR2", "JAK2", "STAT1"}
    assert (drivers[-4:] < 0).all()
