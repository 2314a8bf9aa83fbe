"""What else could give the effect of an edge: a path with a link that the screen is too weak to show.

No such path is likely enough to enter a gene's regression, but there is one through every regulator. Their sum can
outweigh the prior of the edge, however clear its effect is.
"""

import numpy as np

from unweave.core.parallel import map_tasks
from unweave.network.fit import Fit
from unweave.network.model import Link

_WORTH_TESTING = 0.1  # the least probability of an edge whose rivals are counted


def rival_odds(fit: Fit) -> np.ndarray:
    """For each of the fit's `terms`, the odds of all unseen paths of two steps against the edge."""
    gene, place = np.nonzero((fit.terms["regulator"] >= 0) & (fit.terms["probability"] > _WORTH_TESTING))
    paths, odds = _Paths(fit), np.zeros(fit.terms.shape)
    parts = fit.responses.blocks(len(gene))
    for part, found in zip(parts, map_tasks(lambda rows: paths.odds(gene[rows], place[rows]), parts), strict=True):
        odds[gene[part], place[part]] = found
    return odds


class _Paths:
    """A path runs from a source through a mediator to a gene. Tables are sources × mediators, or edges × mediators."""

    def __init__(self, fit: Fit) -> None:
        responses, activities, self.fit = fit.responses, fit.activities, fit
        self.weights, self.considered = fit.table(fit.terms["weight"]), fit.table(fit.terms["square"])
        self.active = (activities.passed + activities.forced).tocsr()
        self.squares, own = self.active.power(2), activities.by_source()
        #: How far a source is known to move each mediator, and the variance of that.
        self.moved, self.error = (own @ activities.passed.T).tocsr(), own.power(2) @ activities.error.T
        #: How far it would by an edge that is still in doubt.
        self.unseen = Link(*np.zeros((3, *self.moved.shape), np.float32))
        for part in responses.blocks(len(activities.measured)):
            rows = activities.measured[part]
            _, score, information = self._evidence(responses.gene[rows])
            chance, mean, variance = self._link(responses.gene[rows], score, information)
            chance[np.arange(len(rows)), rows], strength = 0, responses.strength[rows, None]
            slope = activities.gain[rows, None] * activities.slope(mean * responses.direction / strength) / strength
            for table, values in zip(
                self.unseen, (chance * (1 - chance), mean * slope, variance * slope**2), strict=True
            ):
                table[:, rows] = values.T

    def odds(self, gene: np.ndarray, place: np.ndarray) -> np.ndarray:
        fit, edge = self.fit, self.fit.terms[gene, place]
        source, estimate, variance = edge["regulator"], edge["estimate"][:, None], edge["variance"][:, None]
        itself, moved = (np.arange(len(gene)), source, None), self.moved[source].toarray()

        # Only the changes in a mediator that the source does not cause can tell the two apart.
        precision, score, information = self._evidence(gene)
        overlap = (precision * self.active[source].toarray()) @ self.active.T
        information = np.maximum(
            information - moved * (2 * overlap - moved * overlap[itself]), 1 / fit.own_variance[gene]
        )
        last = self._link(gene, score - moved * score[itself], information)
        last.chance[itself] = 0
        last.chance[gene[:, None] == fit.responses.gene] = 0

        def density(first: Link) -> np.ndarray:
            """Of the edge's estimate, as the product of two weights."""
            product = first.mean * last.mean
            spread = (first.mean**2 + first.variance) * last.variance + first.variance * last.mean**2
            spread += variance + (fit.misfit * product) ** 2
            return np.sum(
                first.chance * last.chance * np.exp(-0.5 * (estimate - product) ** 2 / spread) / np.sqrt(spread), axis=1
            )

        left_out = (moved != 0) & (self.considered[gene].toarray() == 0)  # the others were in the gene's regression
        unseen, known = Link(*(table[source] for table in self.unseen)), Link(left_out, moved, self.error[source])
        direct = fit.prior.rate_without[source] * fit.prior.slab.density(estimate.astype(float), variance)[:, 0]
        return (density(unseen) + density(known)) / (direct + 1e-300)

    def _evidence(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The precision of these genes' effects; and the score and information that the fit leaves each regulator."""
        fit = self.fit
        precision = 1 / (fit.responses.noise[genes] + fit.uncertainty[genes])
        residual = fit.residual(genes) - (self.weights[genes] @ fit.activities.forced).toarray()
        return precision, (precision * residual) @ self.active.T, precision @ self.squares.T + np.float32(1e-20)

    def _link(self, genes: np.ndarray, score: np.ndarray, information: np.ndarray) -> Link:
        estimate = score / information + self.weights[genes].toarray()
        return self.fit.prior.slab.posterior(estimate, 1 / information, self.fit.prior.rate)
