"""How active each regulator is in each condition, from its mRNA, its parents and its targets."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from unweave.core.parallel import map_tasks
from unweave.network import model
from unweave.network.model import KNOTS
from unweave.network.responses import MISSING, Responses


@dataclass(frozen=True)
class Readings:
    """Regulators × conditions: what the targets alone say of an activity. It is off by `score / information`."""

    score: np.ndarray
    information: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Expectations:
    """Measured regulators × conditions: their mRNA, and what their parents say of it."""

    measured: np.ndarray
    expected: np.ndarray
    uncertainty: np.ndarray
    edge_probability: np.ndarray  # of an edge from a gene that the condition perturbs


@dataclass
class Activities:
    """Tables are regulators × conditions, in full perturbations."""

    responses: Responses
    heights: np.ndarray = field(default_factory=KNOTS.copy)  # of the curve at its knots

    def __post_init__(self) -> None:
        n, n_conditions = self.responses.share.shape
        self.measured = np.flatnonzero(self.responses.gene >= 0)
        self.gain = np.ones(n, np.float32)
        self.level = np.zeros((n, n_conditions), np.float32)  # 0 where it is forced
        #: The activities, and the variance of each as a predictor.
        self.mean, self.error = np.zeros((2, n, n_conditions), np.float32)
        self.forced = self.responses.share.copy()
        #: The means made sparse; the passed ones that are not faint; and how far levels are past what was tested.
        self.active = self.passed = self.untested = sparse.csr_array((n, n_conditions), dtype=np.float32)
        #: Where the mRNA alone shows a change. Curve, gains and misfit are learned there, free of the targets' noise.
        genes = self.responses.gene[self.measured]
        row, column = np.nonzero(self.responses.effect[genes] ** 2 > model.CLEAR**2 * self.responses.noise[genes])
        self.clear = sparse.csr_array((np.ones(len(row), np.float32), (self.measured[row], column)), (n, n_conditions))
        #: For the measured regulators, their mRNA and their targets as one reading, and its variance.
        self.reading, self.noise = np.zeros((2, len(self.measured), n_conditions), np.float32)

    def slope(self, level: np.ndarray) -> np.ndarray:
        """The curve over the level. Its end pieces run on."""
        slopes = (np.diff(self.heights) / np.diff(KNOTS)).astype(np.float32)
        piece = np.searchsorted(KNOTS[1:-1].astype(np.float32), level)
        at_zero = (self.heights[:-1] - slopes * KNOTS[:-1]).astype(np.float32)
        return slopes[piece] + at_zero[piece] / np.maximum(np.abs(level), np.float32(0.1)) * np.sign(level)

    def by_source(self) -> sparse.csr_array:
        """Regulators × conditions: the weights that turn changes by condition into changes for a full perturbation."""
        own = self.forced.multiply(self.responses.defining).tocsr()
        return sparse.diags_array(1 / own.power(2).sum(axis=1)) @ own

    def update(
        self, parents: Expectations, targets: Readings, rate: np.ndarray, edge_square: float, misfit: float, step: float
    ) -> None:
        """A level is what its parents pass on, or that and a direct edge: a mixture of two normal distributions.

        `rate` is each regulator's prior probability of an edge, and `edge_square` an edge's mean squared weight.
        """
        responses = self.responses
        share = responses.share
        self.forced, of_genes = share.copy(), slice(share.indptr[responses.n_genes_perturbed])
        self.forced.data[of_genes] *= self.slope(share.data[of_genes])  # an interaction is there or not
        edge_variance = np.float32(edge_square) * self.forced.power(2).sum(axis=0)
        edge_odds = logit((rate @ (share != 0)).clip(1e-9, 0.5)).astype(np.float32)

        def weigh(part: slice) -> None:
            rows = self.measured[part]
            strength, free, gain = responses.strength[rows, None], share[rows].toarray() == 0, self.gain[rows, None]
            slope, mrna = gain * self.slope(self.level[rows]) / strength, responses.noise[responses.gene[rows]]
            full = targets.information[rows] * slope**2 + np.float32(1e-20)
            seen = self.mean[rows] / slope + targets.score[rows] * slope / full
            weight = free / (1 / full + (misfit * seen) ** 2)  # the targets share their misfit
            borne = _borne_out(seen, weight, parents.measured[part], mrna)
            weight *= borne / (1 + (1 - borne) * weight * mrna)  # that share of their say against the mRNA
            self.noise[part] = noise = np.minimum(1 / (1 / mrna + weight), MISSING)
            self.reading[part] = parents.measured[part] + noise * weight * (seen - parents.measured[part])

            residual, narrow = self.reading[part] - parents.expected[part], noise + parents.uncertainty[part]
            wide = narrow + edge_variance
            factor = 0.5 * (residual**2 * (1 / narrow - 1 / wide) + np.log(narrow / wide))
            chance = np.clip(parents.edge_probability[part], expit(edge_odds + factor), 1)
            low = parents.uncertainty[part] / narrow
            gap = (parents.uncertainty[part] + edge_variance) / wide - low
            level = free * (parents.expected[part] + (low + chance * gap) * residual) / strength
            self.level[rows] = level = self.level[rows] + step * (level - self.level[rows])

            slope = gain * self.slope(level)
            variance = (low + chance * gap) * noise + chance * (1 - chance) * (gap * residual) ** 2
            # A level within half its standard error is mostly noise, which the gene's targets would pass back to it.
            clear = np.square(np.square(level * strength))
            mean = slope * level * clear / (clear + (variance / 4) ** 2 + np.float32(1e-30))
            self.mean[rows] = mean * (np.abs(mean) > model.NO_ACTIVITY)
            self.error[rows] = slope**2 * (free * variance / strength**2 + (misfit * level) ** 2)

        list(map_tasks(weigh, responses.blocks(len(self.measured))))
        place = self.forced.tocoo().coords
        self.mean[place] = 0
        passed = _sparse(self.mean, self.mean != 0)
        self.active, self.passed = (passed + self.forced).tocsr(), passed.multiply(abs(passed) > model.FAINT).tocsr()
        self.untested = _sparse(self.level, self.level * np.float32(-responses.direction) > model.UNTESTED * 0.6)
        self.untested.data = np.tanh((self.untested.data / np.float32(model.UNTESTED)) ** 4)
        self.mean[place] = self.forced.data
        self.error[place] = (misfit * self.forced.data * (responses.defining.data == 0)) ** 2

    def learn_curve(self, targets: Readings, misfit: float) -> None:
        """One least-squares step for the curve, which rises from 0 to a full perturbation, and one for the gains."""
        responses = self.responses
        weaker = responses.share.multiply(responses.defining.toarray() == 0)
        levels = (self.clear.multiply(self.level) + weaker).tocoo()
        place, free = levels.coords, np.abs(self.level[levels.coords]) > 0
        activity, information = self.mean[place], targets.information[place] + 1e-20
        weight = 1 / (1 / information + (misfit * levels.data) ** 2 / 10)
        error, gain = targets.score[place] / information, np.where(free, self.gain[place[0]], 1)

        piece = np.searchsorted(KNOTS[1:-1], levels.data)
        along, design = (levels.data - KNOTS[piece]) / np.diff(KNOTS)[piece], np.zeros((len(piece), len(KNOTS)))
        design[np.arange(len(piece)), piece], design[np.arange(len(piece)), piece + 1] = (
            gain * (1 - along),
            gain * along,
        )
        bends = np.diff(np.diff(np.eye(len(KNOTS)), axis=0) / np.diff(KNOTS)[:, None], axis=0)
        penalty, loose = (
            model.STIFFNESS * bends.T @ bends + np.eye(len(KNOTS)),
            ~np.isin(KNOTS, [0, responses.direction]),
        )
        curvature = (design.T * weight) @ design + penalty
        change = np.zeros(len(KNOTS))
        slope = design.T @ (weight * error) + penalty @ (KNOTS - self.heights)
        change[loose] = np.linalg.solve(curvature[np.ix_(loose, loose)], slope[loose])
        heights = np.r_[0, np.cumsum(np.maximum(np.diff(self.heights + model.STEP * change), 0.1 * np.diff(KNOTS)))]
        heights -= heights[KNOTS == 0]
        heights /= abs(heights[responses.direction == KNOTS])
        self.heights, error = heights, error - design @ (heights - self.heights)

        unit, n = free * activity / gain, len(self.gain)
        score = np.bincount(place[0], weight * unit * error, n) + (1 - self.gain) / model.GAIN_SD**2
        step = score / (np.bincount(place[0], weight * unit**2, n) + 1 / model.GAIN_SD**2)
        self.gain = np.clip(self.gain + model.STEP * step, 0.05, 3).astype(np.float32)


def _borne_out(seen: np.ndarray, weight: np.ndarray, mrna: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """For each regulator, the probability that its `mrna` follows the levels `seen` in its targets, and does not stand
    still. One condition cannot tell if the mRNA is faint, and a driver would then take its program for its regulon."""
    evidence = seen**2 * weight
    shown = seen * evidence / (evidence + 9)
    weighted = shown / noise
    score, information = (np.einsum("ij,ij->i", weighted, levels) for levels in (mrna, shown))
    return expit(model.FOLLOWING + (score - information / 2) / (1 + model.USUAL_MISFIT**2 * information))[:, None]


def _sparse(values: np.ndarray, kept: np.ndarray) -> sparse.csr_array:
    place = np.divmod(np.flatnonzero(kept), kept.shape[1])
    return sparse.csr_array((values[place], place), values.shape)
