"""The hidden regulators: responses that several perturbed genes share, and no path explains.

A perturbed hub's targets appear once among the regulators' own effects, under the hub. A hidden regulator's appear
under each of its drivers, which makes their profiles overlap. The search is generous, since a candidate must then win
each of its genes from the edges, and is dropped when it has lost them.
"""

from copy import deepcopy

import numpy as np

from unweave.core.lowrank import krylov_eigenvectors
from unweave.core.rotation import varimax
from unweave.network.factors import Side, student_precision
from unweave.network.model import CLEAR, MOST_PROGRAMS, VARIMAX_STEPS

_FEW_GENES = 200
_REGULATORS_A_PROGRAM = 125  # genome-scale screens get up to twice `MOST_PROGRAMS`
_EXACT = 200  # regulators; beyond it, eigenvectors are found by iteration


class Background:
    """Programs, with their `genes` and their `drivers`, which are regulators. Tables are genes × regulators."""

    def __init__(self, n_genes: int, n_regulators: int) -> None:
        self.genes, self.drivers = Side.starting(np.zeros((n_genes, 0))), Side.starting(np.zeros((n_regulators, 0)))
        #: Programs × regulators: the part of each drive that is shared, and its variance.
        self.drive, self.drive_variance = np.zeros((2, 0, n_regulators), np.float32)
        #: As in a bulk compendium, where most regulators move most programs and are their members too. Passing
        #: would then run in circles, so the drives are total ones; and every gene is taken as a member.
        self.is_dense = False

    def search(self, own: np.ndarray, variance: np.ndarray, misfit: float) -> None:
        """Start programs from the regulators' `own` effects."""
        # The more genes, the more noise must be shrunk away for a small program to show.
        least = max(1.0, float(np.sqrt(2 * np.log(max(len(own) / _FEW_GENES, 1)))))
        scores = _bounded(own / np.sqrt(variance), least)
        components = _shared_components(scores - scores.mean(axis=0))
        if not components.size:
            return
        unit = np.sqrt(np.mean(1 / variance, axis=0, keepdims=True)).T
        unit /= np.median(unit)
        self.genes = Side.starting(np.zeros((len(own), components.shape[1])))
        self.drivers = Side.starting(components * unit / (unit**2 + 0.25))
        self.genes.regress(scores * np.sqrt(variance), 1 / variance, self.drivers.mean)
        del scores
        for _ in range(2):
            precision = student_precision(own, variance, self.genes, self.drivers, misfit)
            self.drivers.regress(own.T, precision.T, self.genes.mean)
            self.genes.regress(own, precision, self.drivers.mean)
        self._keep_shared(variance)

    def update(self, own: np.ndarray, variance: np.ndarray, misfit: float, step: float) -> None:
        """Refit the drivers to the genes' loadings. `own` effects are those that the programs have left."""
        if len(self.drive):
            own = own + self.genes.mean @ self.drive
            precision = student_precision(own, variance, self.genes, self.drivers, misfit)
            refitted = deepcopy(self.drivers)
            refitted.regress(own.T, precision.T, self.genes.mean, self.genes.variance)
            self.drivers = self.drivers.towards(refitted, step)
            self._keep_shared(variance)

    def _keep_shared(self, variance: np.ndarray) -> None:
        """A program needs two genes and more than one driver. What no other regulator shows is a regulator's own, so
        none may hold more than half of a program."""
        genes, drivers = (np.sum(side.probability**2, axis=0) for side in (self.genes, self.drivers))
        self.genes, self.drivers = (side.only((genes > 2) & (drivers > 1.2)) for side in (self.genes, self.drivers))
        held = self.drivers.mean**2 * ((1 / variance).T @ self.genes.mean**2)
        share = np.clip((held.sum(axis=0) - held) / (held + 1e-30), 0, 1)
        self.drive = np.ascontiguousarray((self.drivers.mean * np.sqrt(share)).T)
        self.drive_variance = (self.drivers.variance * share).T


def _bounded(scores: np.ndarray, least: float) -> np.ndarray:
    """Z-scores that count half at `least`, and reach no further than `CLEAR`. They are changed in place."""
    fourth = np.square(np.square(scores.clip(-30, 30) / least))
    scores *= fourth / (fourth + 1) / CLEAR
    return CLEAR * np.tanh(scores, out=scores)


def _shared_components(scores: np.ndarray) -> np.ndarray:
    """Regulators × candidates, of unit length: the leading eigenvectors of the overlaps, turned until they are sparse.

    An overlap is a z-score, as if each score's variance were a product of its gene's and its regulator's. Those well
    below what the best of a regulator's would reach by chance are shrunk away, which spares the eigenvalues most of
    the noise.
    """
    n, (by_regulator, by_gene) = scores.shape[1], (np.mean(scores**2, axis=axis) + 1e-6 for axis in (0, 1))
    overlap, chance = scores.T @ scores, float(np.sqrt(2 * np.log(n + 5)))
    overlap *= by_gene.mean() / np.linalg.norm(by_gene) / np.sqrt(np.outer(by_regulator, by_regulator))
    most = int(np.clip(n // _REGULATORS_A_PROGRAM, MOST_PROGRAMS, 2 * MOST_PROGRAMS))
    np.fill_diagonal(overlap, 0)
    evidence = np.square(np.square(np.square(overlap / (0.7 * chance))))
    overlap *= evidence / (1 + evidence)
    start = np.eye(n) if n <= _EXACT else overlap[:, np.argsort(-np.sum(overlap**2, axis=0))[: 2 * most]]
    eigenvalues, vectors = krylov_eigenvectors(lambda block: overlap @ block.astype(np.float32), start)
    excess = eigenvalues - max([2 * chance, *eigenvalues[most : most + 1]])
    turned = vectors[:, excess > 0] * np.sqrt(excess[excess > 0])  # a component fades in as it passes the threshold
    if turned.shape[1] > 1:
        turned = varimax(turned, tolerance=None, most_steps=VARIMAX_STEPS)
    sizes = np.linalg.norm(turned, axis=0)
    return (turned / sizes)[:, np.argsort(-sizes, kind="stable")]
