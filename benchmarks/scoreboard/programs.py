"""Programs against simulated hidden regulators, beside PCA and ICA, and on changed copies of real screens."""

import time
import warnings

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import FastICA

import unweave
from benchmarks.scoreboard import screens
from benchmarks.scoreboard.row import Row
from benchmarks.scoreboard.steadiness import changed_share, copies, disturbance, disturbed
from unweave.simulate import perturb_seq

SEEDS = range(4000, 4040)  # none was used in the design


def rows(data):
    sizes = {"n_genes": 600, "n_targets": 100, "n_programs": 6, "regulators_per_gene": 0.5}
    for case, depth in {"6 hidden regulators": 5, "the same at a fifth of the depth": 1}.items():
        yield _family(case, (perturb_seq(depth=depth, seed=seed, **sizes) for seed in SEEDS[:3]))
    sizes = {"n_genes": 600, "n_targets": 100, "depth": 2, "cells_per_target": 80, "drivers_per_program": 15}
    for n, genes in {14: 150, 8: 300}.items():
        simulated = (perturb_seq(n_programs=n, genes_per_program=genes, seed=seed, **sizes) for seed in SEEDS[:4])
        yield _family(f"{n} programs, each with {genes} of 600 genes", simulated)
    yield _family("random settings", (s for s in map(screens.random_screen, SEEDS) if s.weights is not None))
    for name in ("thp1_knockouts", "ipsc_knockouts", "yeast_deletions", "yeast_deleteome"):
        yield _steadiness(name, screens.real(data, name))


def _fit(screen):
    start = time.process_time()
    return unweave.find_programs(screen), time.process_time() - start


def _matched(truth, found):
    """For each true program, the cosine with its match among the columns of `found`, or 0."""
    first, second = (table / np.maximum(np.linalg.norm(table, axis=0), 1e-30) for table in (truth, found))
    cosines, best = np.abs(first.T @ second), np.zeros(truth.shape[1])
    pairs = linear_sum_assignment(cosines, maximize=True)
    best[pairs[0]] = cosines[pairs]
    return best


def _family(case, simulated):
    """The peers are told the number of programs."""
    cosines, hidden, wrong, times = {"ours": [], "PCA": [], "ICA": []}, 0, 0, []
    for screen in simulated:
        (found, seconds), truth = _fit(screen.data), screen.weights.to_numpy()
        effect, se, number = found.effects.effect, found.effects.se, truth.shape[1]
        scores = (effect / se).mask(effect.index.to_numpy()[:, None] == effect.columns.to_numpy()).fillna(0).to_numpy()
        with warnings.catch_warnings(action="ignore"):
            independent = FastICA(number, random_state=0).fit_transform(scores.T)
        unit = se.median().to_numpy()[:, None]
        loadings = found.weights.to_numpy(), np.linalg.svd(scores, full_matrices=False)[2][:number].T * unit
        for runs, table in zip(cosines.values(), (*loadings, independent * unit), strict=True):
            runs.append(_matched(truth, table).mean())
        claimed = found.weights.loc[:, found.programs["determined"] & (found.programs["mediator"] == "")].to_numpy()
        hidden, wrong = hidden + claimed.shape[1], wrong + (_matched(claimed, truth) < 0.8).sum()
        times.append(seconds)
    return Row(
        case=case,
        measure="cosine with the true weights",
        ours=np.mean(cosines["ours"]),
        worst=min(cosines["ours"]),
        peers={"ICA": np.mean(cosines["ICA"])},
        baseline=("PCA", np.mean(cosines["PCA"])),
        claims=f"{wrong} of {hidden} determined hidden programs are wrong",
        seconds=np.mean(times),
        held_out=True,
    )


def _steadiness(name, screen):
    def members(found, genes):
        return [(genes[row], column) for row, column in zip(*np.nonzero(found.weights.to_numpy()), strict=True)]

    (found, seconds), moves = _fit(screen), {}
    labels = [column for column in screen.obs if screen.obs[column].isin(screen.var_names).any()]
    for change, copy in copies(screen, label_columns=labels):
        other = _fit(copy.data)[0]
        moves[change] = changed_share(
            members(found, found.weights.index), members(other, copy.original(other.weights.index))
        )
    sure = found.weights.loc[:, found.programs["determined"]]
    others = (_fit(disturbed(screen, seed))[0].weights.reindex(sure.index, fill_value=0) for seed in SEEDS[:4])
    kept = np.array([_matched(sure.to_numpy(), other.to_numpy()) > 0.9 for other in others])
    claims = f"with {disturbance(screen)}, {kept.mean():.0%} of {sure.shape[1]} determined keep a cosine of 0.9"
    return Row(case=name, measure="programs", ours=len(found.programs), claims=claims, moves=moves, seconds=seconds)
