"""Network component analysis: activities and weights by least squares, on the prior's edges and no others."""

import numpy as np

from unweave.matrix.prior import Prior
from unweave.messages import InputError, Notes, counted
from unweave.published.nca.alternation import Problem
from unweave.published.nca.subnetworks import Subnetwork, split
from unweave.published.nca.uniqueness import determined
from unweave.sources.baseline import guess_centre
from unweave.sources.fit import Fit

_WORK = 2e9  # about 10 s, in the units of `_cost_of_round`
_MOST_RESTARTS, _ROUNDS_A_RESTART = 24, 200
_LEAST_ROUNDS, _MOST_ROUNDS = 8, 2000


def fit_nca(
    values: np.ndarray,
    prior: Prior,
    notes: Notes,
    *,
    deleted: np.ndarray | None = None,
    centre: bool | None = None,
    seed: int = 0,
) -> Fit:
    """Fit `values`, genes × samples. Each activity has a root mean square of 1, and its sign follows the prior's signs.

    `deleted` is a mask, regulators × samples, of the activities known to be 0. `centre` gives each gene a baseline; by
    default levels get one and log ratios do not.
    """
    n_regulators, n_samples = len(prior.regulators), values.shape[1]
    if centre is None:
        centre = guess_centre(values, notes)
    freedom = n_samples - centre
    if freedom < 2:
        raise InputError(
            f"Network component analysis needs at least {2 + centre} samples, and the data have {n_samples}. "
            "Leave out method= to use the default method."
        )
    deleted = np.zeros((n_regulators, n_samples), bool) if deleted is None else deleted
    rows = prior.pattern.any(axis=1)
    regulated, pattern = values[rows], prior.pattern[rows]
    problem = Problem(regulated, pattern, deleted, centre=centre)

    start, parts = problem.leading_signals(), None
    if freedom < n_regulators:
        parts = split(pattern, freedom)
        start = _joined(parts, regulated, problem, start)
        notes.say(
            f"With {n_samples} samples for {n_regulators:,} regulators, solved {counted(len(parts), 'subnetwork')} "
            "apart, joined them, and refined the whole from there."
        )
    rounds = round(_WORK / _cost_of_round(pattern, deleted))
    solution = problem.solve(
        start,
        restarts=min(rounds // _ROUNDS_A_RESTART, _MOST_RESTARTS),
        rounds=min(max(rounds // 2, _LEAST_ROUNDS), _MOST_ROUNDS),
        rng=np.random.default_rng(seed),
    )
    if not solution.converged:
        notes.warn("The fit was stopped while it still improved slowly, as happens when two activities grow alike.")
    if overfull := int((pattern.sum(axis=1) > freedom).sum()):
        notes.warn(f"The samples are too few to fix the weights of {counted(overfull, 'gene')} with more regulators.")

    weights, baseline = np.zeros(prior.pattern.shape), np.nanmean(values, axis=1) * centre
    weights[prior.pattern], baseline[rows] = solution.weights, solution.baseline
    agreement = (weights * np.sign(prior.weights)).sum(axis=0)
    signs = np.where(np.where(agreement != 0, agreement, weights.sum(axis=0)) < 0, -1, 1)
    residuals = values - baseline[:, None]
    residuals[rows] -= problem.wiring.matrix(solution.weights) @ solution.signals
    return Fit(
        weights=weights * signs + 0.0,
        signals=solution.signals * signs[:, None] + 0.0,
        baseline=baseline,
        noise=np.sqrt(np.nanmean(residuals**2, axis=1)),
        ambiguous=~determined(pattern, deleted, parts, centre=centre) | ~weights.any(axis=0),
    )


def _joined(parts: list[Subnetwork], values: np.ndarray, whole: Problem, otherwise: np.ndarray) -> np.ndarray:
    """Each regulator's signal averaged over the subnetworks that hold it, by the number of its genes in each."""
    joined = np.zeros_like(otherwise)
    for part in parts:
        pattern = whole.pattern[np.ix_(part.genes, part.regulators)]
        problem = Problem(values[part.genes], pattern, whole.deleted[part.regulators], centre=whole.centre)
        signals = problem.anneal(problem.leading_signals()).signals * pattern.sum(axis=0)[:, None]
        opposed = (signals * joined[part.regulators]).sum(axis=1, keepdims=True) < 0
        joined[part.regulators] += np.where(opposed, -signals, signals)
    return np.where(joined.any(axis=1, keepdims=True), joined, otherwise)


def _cost_of_round(pattern: np.ndarray, deleted: np.ndarray) -> float:
    """Passes over the edges, each gene's regression, and a system for each set of deleted regulators."""
    degrees, (n_regulators, n_samples) = pattern.sum(axis=1), deleted.shape
    n_systems = 1 + np.count_nonzero(deleted.any(axis=0))
    dense = n_systems * (2e4 + n_regulators**3 / 100) + n_regulators**2 * n_samples / 20
    return float(degrees.sum() * n_samples + 10 * (degrees**2).sum() + dense)
