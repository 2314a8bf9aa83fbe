"""Sources fitted together, by variational expectation maximisation: activities, noise and edges in turn."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from unweave.core.products import product
from unweave.regulons.edges import regress_genes
from unweave.regulons.model import (
    CLEAR,
    HEAVIEST_TAIL,
    LOUD,
    MOST_SAMPLES_A_GENE,
    QUIET_GENE,
    SPARSE,
    TRUST,
    Readout,
    Regulons,
    Scores,
    Stated,
)
from unweave.regulons.noise import find_background, moderated
from unweave.regulons.products import over_genes, over_sources
from unweave.regulons.rotation import leading_scores
from unweave.regulons.strength import sparsity, strengths

#: The fit has settled when at most one source in fifty has turned by more: one less the cosine, so about 5°.
SETTLED, MOST_SWEEPS = 4e-3, 80
#: In the first sweeps every gene may respond a little, by this share of the weights' variance. That lets a source shed
#: a faint copy of another, which would fit just as well. Edges are then all of about one size, and the null is normal.
ANNEALING = (0.02, 0.008, 0.003, 0.001)
_MOST_LEVERAGE, _MOST_CHANCE, _MOST_HUMP = 0.9, 0.7, 0.92
_NONE = np.zeros(0, int)
_EMPTY = Stated(genes=_NONE, sources=_NONE, weights=_NONE, confidence=_NONE)


class Joint:
    """The state of the fit. Activities have a mean square of 1. With a `stated` prior, no source may be dropped."""

    def __init__(self, scores: Scores, whole: np.ndarray, stated: Stated = _EMPTY) -> None:
        """`whole` is each gene's sum of squares before anything was taken out."""
        self.freedom = min(scores.freedom, MOST_SAMPLES_A_GENE * len(whole))
        self.share = self.freedom / scores.freedom
        self.scores = replace(
            scores, values=scores.values * np.sqrt(self.share), rest=scores.rest * self.share, freedom=self.freedom
        )
        #: The least variance, so that data without noise have a scale.
        self.least = 1e-4 * (whole + np.median(whole) + 1e-6 * (whole.max() or 1)) / scores.freedom
        self.variance, self.components = leading_scores(self.scores, self.least)
        self.stated, self.trust = stated, TRUST
        self.weights, self.probability = np.zeros((2, len(whole), 0))
        #: For each source: the summed posterior variance of its weights, and their prior: π, u, m and w.
        self.weight_variance, self.priors = np.zeros(0), np.zeros((0, 4))

    def add(self, weights: np.ndarray) -> None:
        """More sources, from a guess at their weights in units of the noise."""
        sizes, zeros = np.count_nonzero(weights, axis=0).clip(1), np.zeros(weights.shape[1])
        squares = np.sum(weights**2, axis=0) / sizes + 1e-9
        priors = np.c_[np.minimum(sizes / len(weights), 0.5), zeros + 0.5, zeros, squares]
        self.weights = np.ascontiguousarray(np.c_[self.weights, weights * np.sqrt(self.variance)[:, None]])
        self.weight_variance, self.priors = np.r_[self.weight_variance, zeros], np.r_[self.priors, priors]

    def keep(self, sources: np.ndarray) -> None:
        """Drop those outside this mask. A sweep must follow."""
        if not sources.all():
            self.weights, self.priors = self.weights.compress(sources, axis=1), self.priors[sources]
            self.weight_variance = self.weight_variance[sources]

    def unshear(self) -> bool:
        """Take out of each source's weights any copy of another's, and say if there was one.

        Such a mix fits as well, and only has fewer zeros, so sweeps alone would keep it.
        """
        called, found = (self.probability > 0.5).astype(np.float32), False
        shared, z = called.T @ called, self.z_scores()
        for copied, holder in np.argwhere(shared - np.diag(np.diag(shared)) > np.diag(shared)[:, None] / 3):
            genes = np.flatnonzero(called[:, copied])
            own, held = z[genes, copied], z[genes, holder]
            ratios = np.quantile(held * own / (own**2 + 1e-9), np.linspace(0.1, 0.9, 9))
            gains = np.log((2 + held**2) / (2 + (held - np.outer(ratios, own)) ** 2))  # for weights with heavy tails
            gains = gains.sum(axis=1) - gains.max(axis=1)  # any one gene can be brought to 0
            if gains.max() > len(genes) / 5:
                left, se = (
                    held - ratios[gains.argmax()] * own,
                    np.sqrt(self.variance[genes] / self.gram[holder, holder]),
                )
                self.weights[genes, holder], z[genes, holder], found = left * (np.abs(left) > 2) * se, left, True
        return found

    def sweep(self, annealing: float = 0.0, *, white: bool = False) -> float:
        """One round of updates, and how far the sources' weights have turned. With `white`, `Σ` is `I`."""
        self._update_activities()
        self._update_noise(white=white)
        return self._update_edges(annealing)

    def _update_activities(self) -> None:
        weighted = self.weights / self.variance[:, None]
        information = over_genes(weighted, self.weights) + np.diag(self.weight_variance)
        covariance = np.linalg.inv(information + np.diag(1e-8 * np.diag(information) + 1e-30))
        activities = covariance.T @ over_genes(weighted, self.scores.values)
        size = np.sqrt(np.sum(activities**2, axis=1) / self.freedom)
        size[size == 0] = 1
        self.activities, self.covariance = activities / size[:, None], covariance / np.outer(size, size)
        self.weights *= size
        self.influence = over_sources(weighted, covariance / size)
        self.leverage = np.minimum(np.einsum("ij,ij->i", self.influence, self.weights), _MOST_LEVERAGE)
        self.weight_variance *= size**2
        self.priors[:, 2:] *= np.c_[size, size**2]

    def _update_noise(self, *, white: bool) -> None:
        scores, activities = self.scores, self.activities
        self.residuals = over_sources(self.weights, -activities)
        self.residuals += scores.values
        uncertainty = activities.T * self.weight_variance @ activities
        found = find_background(self.residuals, self.variance, scores, uncertainty, 1)
        variances = np.ones(len(found.axes)) if white else found.variances / found.white
        self.background = replace(found, variances=variances, rank=0 if white else found.rank, white=1)
        squares = (self.background.squares(self.residuals) + scores.rest) / (1 - self.leverage)
        freedom = np.maximum(self.freedom - self.probability.sum(axis=1), self.freedom / 2)
        self.variance = moderated(squares, freedom * scores.seen) + self.least
        self.variance = np.maximum(self.variance, QUIET_GENE * np.median(self.variance))

    def _update_edges(self, annealing: float) -> float:
        """Each gene's regression, and then each source's prior."""
        whitened, deviation = self.background.divide(self.activities), np.sqrt(self.variance)[:, None]
        gram, square, stated = (
            whitened @ self.activities.T + 1e-9 * np.eye(len(whitened)),
            self.priors[:, 2] ** 2 + self.priors[:, 3],
            self.stated,
        )
        # Around a loud source in a background many genes respond indirectly, which gives the null a heavy tail.
        # A prior is fitted only where the background is slight.
        loudness, self.indirect = square * np.diag(gram), np.maximum(1 - np.sum(whitened**2, axis=1) / np.diag(gram), 0)
        tail = (
            0.5 / self.freedom
            + (annealing == 0 and not len(stated.genes)) * self.indirect * loudness / (loudness + LOUD) / HEAVIEST_TAIL
        )
        if annealing:
            looser = np.linalg.inv(np.eye(len(gram)) + (annealing * square * self.priors[:, 0])[:, None] * gram)
            whitened, gram = looser.T @ whitened, gram @ looser
        chance, up = self.priors[stated.sources, :2].T
        beliefs = np.c_[np.maximum(self.trust * stated.confidence, chance), np.where(stated.weights, stated.up, up)]
        before, self.gram = self.weights / deviation, gram
        self.left, means = product(self.scores.values, whitened.T), before.copy()
        self.left /= deviation
        self.probability, (n_up, sizes, squares) = regress_genes(
            self.left, gram, self.scores.seen, np.c_[self.priors, tail], stated, beliefs, means
        )
        n, lengths = self.probability.sum(axis=0) + 1e-12, np.einsum("ij,ij->j", means, means)
        self.weights, self.weight_variance = means * deviation, np.maximum(squares - lengths, 0)

        kept = np.bincount(stated.sources, self.probability[stated.genes, stated.sources], len(n))
        self.trust = min((kept.sum() + TRUST) / (stated.confidence.sum() + 1), 0.98)
        square = np.maximum(squares / n, 9 / np.diag(gram))  # an edge is at least three standard errors
        hump = np.minimum(np.inf if annealing else sizes / n, _MOST_HUMP * np.sqrt(square))
        chance = np.minimum((n - kept + 0.5) / (len(means) + 1), _MOST_CHANCE)  # or every gene would soon be in
        self.priors = np.c_[chance, (n_up + 1) / (n + 2), hump, square - hump**2]
        inner = np.einsum("ij,ij->j", means, before) + 1e-150
        turns = 1 - inner / np.sqrt(lengths * np.einsum("ij,ij->j", before, before) + 1e-300)
        return float(np.sort(np.r_[0, turns])[-1 - len(turns) // 50])

    def z_scores(self) -> np.ndarray:
        """Genes × sources: each pair's, given the gene's other weights."""
        precision = np.diag(self.gram)
        estimates = self.left / precision + self.weights / np.sqrt(self.variance)[:, None]
        return estimates * np.sqrt(np.outer(self.scores.seen, precision))

    def strengths(self) -> np.ndarray:
        squared_z, (genes, sources) = np.zeros(self.weights.shape), np.nonzero(self.probability > 0.5)
        squares = self.weights[genes, sources] ** 2 / self.variance[genes] * np.diag(self.gram)[sources]
        squared_z[genes, sources] = self.freedom * np.log1p(squares / self.freedom)  # as `v` is only an estimate
        return strengths(squared_z, self.gram * self.scores.seen.mean(), self.covariance, self.freedom)

    def regulons(self) -> Regulons:
        scores, background, deviation, stated = self.scores, self.background, np.sqrt(self.variance), self.stated
        listed = self.probability > 0.5
        listed[stated.genes, stated.sources] = True
        genes, sources = np.nonzero(listed)
        probability, precision = self.probability[genes, sources], np.diag(self.gram)
        pairs = {
            "weight": self.weights[genes, sources] / np.maximum(probability, 0.5),
            "se": deviation[genes] * np.sqrt(self.share / precision[sources] / scores.seen[genes]),
        }
        zeros = sparsity(self.z_scores(), self.probability, self.priors, precision * scores.seen.mean())
        jackknife = np.einsum("ij,ij->i", self.residuals, self.residuals) / (1 - self.leverage) ** 2 @ self.influence**2
        about = {
            "evidence": self.strengths() / np.sqrt(1 + self.indirect) / CLEAR,
            "stability": 1 / (1 + jackknife / self.freedom),
            "dense": zeros < SPARSE,
            "relative": 0.0,
        }
        targets, rank = sparse.csr_array((self.weights / self.variance[:, None]).T), background.rank
        information = targets @ self.weights
        mixing = np.linalg.pinv(information + np.diag(self.weight_variance), hermitian=True)
        # Errors in the weights spoil a source's own estimate, and let the others leak into it.
        white = np.diag(np.linalg.pinv(information, hermitian=True)) / scores.seen.mean()
        white *= 1 + 2 * self.weight_variance.sum() / len(deviation)
        return Regulons(
            pairs=pd.DataFrame({"gene": genes, "source": sources, "probability": probability} | pairs),
            sources=pd.DataFrame(about),
            readout=Readout(
                targets=targets,
                factors=background.axes[:, :rank].T @ scores.projection,
                mixing=np.c_[mixing, np.zeros((len(mixing), rank))],
            ),
            white=white,
            excess=np.outer(white, (background.variances[:rank] - 1) / self.share),
            noise=deviation,
            converged=True,
        )
