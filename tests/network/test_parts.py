"""The pieces of the default method against slow, plain versions."""

import itertools
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.special import expit, softmax

from unweave.network.averaging import LOG_ODDS, MEAN, average_subsets
from unweave.network.background import Background
from unweave.network.driving import drive_programs
from unweave.network.misfit import learned_misfit
from unweave.network.model import MOST_ENUMERATED, Slab, slab_log_factor
from unweave.network.paths import strongest_paths
from unweave.network.prior import EdgePrior
from unweave.network.scale import Scale


@settings(deadline=None)
@given(st.floats(-2, 2), st.floats(0.05, 1))
def test_the_bayes_factor_matches_quadrature(estimate, error):
    grid = np.linspace(-12, 12, 12001)
    slab = 0.475 * (stats.norm.pdf(grid, -0.5, 0.2) + stats.norm.pdf(grid, 0.5, 0.2))
    slab += 0.05 * stats.norm.pdf(grid, 0, np.sqrt(6 * 0.29))
    expected = np.log(np.trapezoid(slab * stats.norm.pdf(estimate, grid, error), grid))
    expected -= stats.norm.logpdf(estimate, 0, error)
    assert slab_log_factor(estimate, error**2, Slab(0.5, 0.04)) == pytest.approx(expected, abs=1e-5)
    if abs(estimate) < 9 * error:
        assert np.log(Slab(0.5, 0.04).factors(estimate, error**2)) == pytest.approx(expected, abs=1e-5)


@given(st.floats(-2, 2), st.floats(0.05, 1))
def test_an_edge_s_posterior_weight_matches_quadrature(estimate, error):
    grid = np.linspace(-4, 4, 8001)
    weights = softmax(
        np.logaddexp(*stats.norm.logpdf(grid, [[-0.5], [0.5]], 0.2)) + stats.norm.logpdf(estimate, grid, error)
    )
    link = Slab(0.5, 0.04).posterior(np.array(estimate), np.array(error**2), np.array(0.1))
    assert (link.mean, link.variance + link.mean**2) == pytest.approx((weights @ grid, weights @ grid**2), abs=1e-6)


@settings(deadline=None, max_examples=20)
@given(st.integers(0, 10_000), st.integers(0, 6))
def test_the_average_over_subsets_matches_a_plain_sum(seed, n):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(12, n + 1)) + rng.normal(size=(12, 1))  # the last term is always in
    y = design @ (0.4 * rng.normal(size=n + 1) * (rng.random(n + 1) < 0.5)) + rng.normal(size=12)
    variance, odds = rng.uniform(0.3, 2, n + 1), np.r_[rng.uniform(-3, 0, n), np.inf]
    subsets = np.array([[*bits, 1] for bits in itertools.product((0, 1), repeat=n)])
    support, means = [], []
    for inside in subsets:
        covariance = np.eye(12) + design * (inside * variance) @ design.T
        support.append(stats.multivariate_normal.logpdf(y, cov=covariance) + inside[:n] @ odds[:n])
        means.append(inside * variance * (design.T @ np.linalg.solve(covariance, y)))

    table, size = np.c_[design, y].T @ np.c_[design, y], MOST_ENUMERATED
    found = average_subsets(table, variance, odds, 0, Slab(1.0, 1.0), np.empty((2, size + 1, size + 1, 1 << size)))
    np.testing.assert_allclose(expit(found[LOG_ODDS]), softmax(support) @ subsets, atol=2e-3)
    np.testing.assert_allclose(found[MEAN], softmax(support) @ means, atol=2e-3)


def test_the_background_holds_what_is_shared_and_not_what_is_one_regulator_s():
    rng, background = np.random.default_rng(0), Background(300, 30)
    own, drive = rng.standard_normal((300, 30), np.float32), np.r_[rng.uniform(0.7, 1.3, 6), np.zeros(24)]
    own[:40] += np.outer(rng.choice([-8, 8], 40), drive)
    own[100:200, 10] += rng.choice([-20, 20], 100)
    background.search(own, np.ones_like(own), 0.1)
    (found,) = background.drive
    assert abs(found @ drive) > 0.99 * np.linalg.norm(found) * np.linalg.norm(drive)


def driven(n_drivers, *, through_first, first_is_member=False):
    """One program of 40 genes. The other drivers may all move the first, five times as far as its own perturbation."""
    rng, background = np.random.default_rng(0), Background(300, 100)
    own = rng.standard_normal((300, 100), np.float32)
    own[:40, :n_drivers] += rng.choice([-8, 8], (40, 1))
    background.search(own, np.ones_like(own), 0.1)
    active, gene = np.eye(100), np.r_[0 if first_is_member else 100, 101:200]
    active[0, 1:n_drivers] = 5 * through_first
    activities = SimpleNamespace(
        responses=SimpleNamespace(gene=gene), active=sparse.csr_array(active), forced=sparse.eye_array(100).tocsr()
    )
    return background, drive_programs(background, activities, 2.0)


def test_a_program_that_is_one_regulator_s_activity_gives_way_to_edges():
    background, apart = driven(6, through_first=False)
    assert (apart.member_odds, apart.further_rate.max()) == (pytest.approx(background.genes.log_odds), 0)
    background, upstream = driven(6, through_first=True)
    assert upstream.member_odds < background.genes.log_odds - 2
    assert upstream.further_rate == pytest.approx(np.eye(100)[0] * 40 / 300, abs=0.02)


def test_a_member_neither_drives_its_program_in_circles_nor_takes_it_from_too_many_to_be_its_parents():
    background, found = driven(30, through_first=True, first_is_member=True)
    assert found.programs == pytest.approx(background.drive, abs=1e-3)
    assert found.further_rate.max() < 0.001


def test_weak_programs_of_few_genes_show_among_thousands():
    rng, background = np.random.default_rng(0), Background(8000, 600)
    se = np.repeat(rng.lognormal(np.log(0.33), 0.5, (8000, 1)), 600, axis=1).astype(np.float32)
    own = se * rng.standard_normal(se.shape, np.float32)
    for p in range(12):
        own[40 * p : 40 * p + 40, 8 * p : 8 * p + 8] += np.outer(rng.uniform(0.2, 0.7, 40), rng.uniform(0.9, 1.7, 8))
    background.search(own, se**2, 0.3)
    members = background.genes.probability[:480].reshape(12, 40, -1).sum(axis=1)
    assert np.count_nonzero(members.max(axis=1) > 10) >= 10
    assert len(background.drive) <= 16  # the noise does not use up the places


@pytest.mark.parametrize("seed", range(3))
def test_the_prior_learns_rates_and_sizes_from_edges_that_mostly_do_not_show(seed):
    rng, rate = np.random.default_rng(seed), np.r_[0.2, np.full(49, 0.02)]
    weights = (rng.random((2000, 50)) < rate) * rng.normal(1, 0.55, (2000, 50)) * rng.choice([-1, 1], (2000, 50))
    se = np.broadcast_to(rng.lognormal(-1, 0.4, (2000, 1)), weights.shape)
    first = np.full(50, 0.04)
    prior = EdgePrior(rate=first, rate_without=first, centre=-4, sd=1, slab=Slab(2, 1), first_size=2, least_size=0.1)
    estimate = weights + se * rng.standard_normal(se.shape)
    for _ in range(10):
        prior = prior.learned(estimate, se**2, [slice(None)])
    assert prior.slab.size == pytest.approx(1, abs=0.2)
    assert (prior.rate[0], prior.rate[1:].mean()) == pytest.approx((0.2, 0.02), rel=0.2)


@pytest.mark.parametrize("truth", [0.1, 0.5])
def test_the_misfit_is_learned_beside_direct_edges(truth):
    rng, misfit = np.random.default_rng(0), 0.3
    passed, tail = rng.uniform(0.5, 2, 3000), np.where(rng.random(3000) < 0.1, 10, 1) / 1.9
    residual = rng.normal(0, np.sqrt(0.01 + tail * truth**2 * passed + 4 * (rng.random(3000) < 0.05)))
    for _ in range(10):
        misfit = learned_misfit(misfit, residual, np.full(3000, 0.01), passed, np.full(3000, 0.05), 4)
    assert misfit == pytest.approx(truth, rel=0.15)


@pytest.mark.parametrize(
    "scale", [Scale(is_log=True, floor=0.1), Scale(is_log=False, power=0.5, level=np.full((1, 1), 4))]
)
def test_the_scale_can_be_undone(scale):
    effect = np.linspace(-3, 3, 13)[None]
    np.testing.assert_allclose(scale.backward(scale.forward(effect, np.ones_like(effect))[0]), effect, atol=1e-9)


@settings(max_examples=30)
@given(st.integers(0, 1000))
def test_paths_are_the_strongest_of_the_right_sign(seed):
    rng, names = np.random.default_rng(seed), np.array(list("abcdefg"), object)
    rank = rng.permutation(7)
    pairs = [(rank[a], rank[b]) for a, b in itertools.combinations(range(7), 2) if rng.random() < 0.5]
    links = pd.DataFrame(np.reshape(pairs, (-1, 2)).astype(int), columns=["source", "target"])
    links["weight"] = rng.uniform(0.4, 0.9, len(links)) * rng.choice([-1, 1], len(links))
    asked = pd.DataFrame(itertools.product(range(7), range(7), (-1, 1)), columns=["source", "target", "weight"])
    found = strongest_paths(links.assign(probability=1.0), asked, names)[0]

    graph, weights = nx.DiGraph(pairs), dict(zip(pairs, links["weight"], strict=True))
    graph.add_nodes_from(range(7))
    for row, source, target, sign in asked.itertuples():
        paths = [
            (sign * np.prod([weights[step] for step in itertools.pairwise(path)]), path)
            for path in nx.all_simple_paths(graph, source, target)
        ]
        strength, path = max(paths, default=(0, []))
        assert found[row] == (" -> ".join(names[path]) if strength > 0 and len(path) > 2 else "")
