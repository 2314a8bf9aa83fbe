"""Least squares for `E = baseline + A P`, with fixed zeros in `A` and in `P`."""

from dataclasses import dataclass, replace

import numpy as np

from unweave.core.lowrank import principal_components
from unweave.published.nca.wiring import Wiring, unit_rows

_ANNEALING, _ANNEALING_ROUNDS = (0.003, 0.0003), 25
_REDRAWN, _LEADING_GENES = 4, 100
_LAST_RIDGE = 1e-10  # picks the smallest of several solutions that fit equally well


@dataclass(frozen=True, kw_only=True)
class Solution:
    weights: np.ndarray  # for each edge
    signals: np.ndarray  # each with a root mean square of 1
    baseline: np.ndarray
    loss: float
    converged: bool = False


class Problem:
    """Genes × samples with their pattern. Signals are 0 where `deleted`, and baselines are 0 unless `centre`."""

    def __init__(self, values: np.ndarray, pattern: np.ndarray, deleted: np.ndarray, *, centre: bool) -> None:
        self.pattern, self.wiring, self.deleted, self.centre = pattern, Wiring(pattern), deleted, centre
        self._gaps = np.nonzero(np.isnan(values))
        self._means = np.nanmean(values, axis=1) if centre else np.zeros(len(values))
        self._values = np.nan_to_num(values - self._means[:, None], copy=False)
        self._total = float(np.vdot(self._values, self._values))
        designs, design_of = np.unique(~deleted, axis=1, return_inverse=True)
        self._designs = [(active, design_of.ravel() == number) for number, active in enumerate(designs.T)]

    def leading_signals(self) -> np.ndarray:
        """A start: the first principal component of each regulon, led by the genes with few other regulators."""
        signals, degrees = np.zeros(self.deleted.shape), self.pattern.sum(axis=1, keepdims=True)
        for regulator, targets in enumerate(self.pattern.T):
            genes = np.flatnonzero(targets)[np.argsort(degrees[targets, 0], kind="stable")[:_LEADING_GENES]]
            regulon = self._values[genes] / degrees[genes]
            signals[regulator] = unit_rows(principal_components(regulon, 1).right)
        return signals

    def solve(self, start: np.ndarray, *, restarts: int, rounds: int, rng: np.random.Generator) -> Solution:
        """Least squares, from the best of `start` and of `restarts` attempts to improve on it.

        Most starts stall where two signals merge and their weights grow without bound. So each attempt draws new
        signals for a few regulators, likelier for those whose weights are large for their genes.
        """
        best, room = self.anneal(start, rounds // 2), (self._values**2).sum(axis=1) @ self.pattern
        for _ in range(restarts):
            inflation = np.bincount(self.wiring.regulator, best.weights**2) / np.where(room > 0, room, 1)
            redrawn = np.argsort(-inflation * rng.exponential(size=len(room)))[:_REDRAWN]
            signals = best.signals.copy()
            signals[redrawn] = rng.standard_normal(signals[redrawn].shape)
            best = min(best, self.anneal(signals), key=lambda solution: solution.loss)
        best = self._alternate(best.signals, _LAST_RIDGE, rounds, 1e-12)
        return replace(best, baseline=best.baseline + self._means)

    def anneal(self, signals: np.ndarray, rounds: int = _ANNEALING_ROUNDS) -> Solution:
        """A rough solution, under a falling penalty that keeps the weights finite."""
        for ridge in _ANNEALING:
            solution = self._alternate(signals, ridge, min(rounds, _ANNEALING_ROUNDS), 1e-4 * ridge)
            signals = solution.signals
        return solution

    def _alternate(self, signals: np.ndarray, ridge: float, rounds: int, tolerance: float) -> Solution:
        """Solve for signals and weights in turn. Each step carries on a growing share of the last, while that helps."""
        last = unit_rows(signals * ~self.deleted)
        best, streak = self._weigh(last, ridge), 0
        for _ in range(rounds):
            if len(self._gaps[0]):
                fitted = self.wiring.matrix(best.weights) @ best.signals
                self._values[self._gaps] = fitted[self._gaps] + best.baseline[self._gaps[0]]
            step = self._unmix(best, ridge)
            trial = self._weigh(unit_rows(step + streak / (streak + 3) * (step - last)), ridge)
            if best.loss - trial.loss > tolerance * self._total:
                best, streak = trial, streak + 1
            elif streak:
                streak = 0
            else:
                return replace(trial, converged=True)
            last = step
        return best

    def _weigh(self, signals: np.ndarray, ridge: float) -> Solution:
        values, offsets = self._values, signals.mean(axis=1) * self.centre
        levels, varying = values.mean(axis=1) * self.centre, signals - offsets[:, None]
        products = self.wiring.products(values, varying)
        weights = self.wiring.regress(_penalised(varying @ varying.T, ridge), products)
        loss = np.vdot(values, values) - values.shape[1] * levels @ levels - weights @ products
        baseline = levels - self.wiring.matrix(weights) @ offsets
        return Solution(weights=weights, signals=signals, baseline=baseline, loss=float(loss))

    def _unmix(self, solution: Solution, ridge: float) -> np.ndarray:
        regulons = self.wiring.matrix(solution.weights).T
        gram = _penalised((regulons @ regulons.T).toarray(), ridge)
        products = regulons @ self._values - (regulons @ solution.baseline)[:, None]
        signals = np.zeros_like(products)
        for active, samples in self._designs:
            block = np.ix_(active, samples)
            signals[block] = np.linalg.solve(gram[np.ix_(active, active)], products[block])
        return unit_rows(signals)


def _penalised(gram: np.ndarray, ridge: float) -> np.ndarray:
    """For the penalty `ridge Σ ‖a_j‖² ‖p_j‖²`, which does not depend on how a regulator is scaled."""
    return gram + np.diag(np.where(gram.diagonal() > 0, ridge * gram.diagonal(), 1))
