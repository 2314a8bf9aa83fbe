"""The one model of expression. docs/models/regulons.md derives the fit, and gives the reason for each constant.

Gene `g`, less its baseline and with each sample divided by its own noise level, is

    y_g = Σ_j a_gj p_j + e_g,        e_g ~ N(0, v_g Σ),        Σ = I + a background of low rank,

    a_gj ~ (1 − π) δ₀ + π [u N(m, w) + (1 − u) N(−m, w)].

A prior network sets the chance `π` of an edge and the chance `u` that it activates. For all other pairs both are
learned. `joint.py` fits several sources together. `alone.py` fits one regulator at a time, and counts all others in
`Σ`; along an eigenvector of `Σ` with the eigenvalue `λ`, its activity has the prior `N(0, τ² λ^¼)`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import block_diag

# The data.
MOST_COMPONENTS, CELL_COMPONENTS = 500, 50
#: A gene that is detected in this many cells counts by half.
FEW_CELLS = 10
#: Added to each gene's variance, as a share of the median, so that a barely measured gene is not magnified.
VARIANCE_FLOOR = 0.05
#: The noise of the quietest sample, and of an outlying one, as multiples of the median's.
QUIET_SAMPLE, WILD_SAMPLE = 0.5, 2.0
#: The background takes at most this share of the dimensions, since the rest must measure white noise.
BACKGROUND_SHARE = 0.5

# Regulators alone.
#: Before the data speak: `π` of a stated edge, its `u` with a stated sign and with none, and `m` where `m² + w = 1`.
TRUST, AGREEMENT, ACTIVATION, HUMP = 0.75, 0.9, 0.75, 0.85
#: The power of `λ` in an activity's variance, and in the weight of a direction when a target is judged.
FOLLOWING = 0.25
#: The power of a gene's variance in the size of its weights, beyond that of its standard deviation.
LOUDNESS = 0.1
#: How many directions' worth of the data it takes to outweigh a stated sign, or the `τ` of all regulators.
POOLED = 2
#: The least variance of an activity, as a share of its error's: a regulator that is mostly still may act in a sample.
LEAST_ACTIVITY = 0.3

# Sources together.
#: Samples for each gene, beyond which any small flaw of the model would pass for a source.
MOST_SAMPLES_A_GENE = 10
#: The least noise variance of a gene, as a share of the median. With less, a source would shrink to one gene.
QUIET_GENE = 0.2
#: The kurtosis of weights under which varimax needs help, and under which the tails do not show the way at all.
LIGHT_TAILS, CROWDED = 20.0, 8.0
#: The share of the variance that earns a component without zeros a place among the sources.
DENSE_SHARE = 0.1
#: The `ν` of Student's t for a gene's indirect response to a loud source, and the squared z-score that is half loud.
HEAVIEST_TAIL, LOUD = 3.0, 50.0

#: The correlation with its activity alone at which a regulator that is fitted with others is still the same.
SAME = 0.7

#: A determined source has this many edges, and a named one this z-score of evidence.
FEWEST_EDGES, STRONG_EVIDENCE = 3, 3.5
#: An unnamed one has this strength, this stability, and this log likelihood ratio against weights with no zeros.
CLEAR, STABLE, SPARSE = 1.3, 0.9, 30.0


@dataclass(frozen=True, kw_only=True)
class Scores:
    """Expression as every fit sees it: each gene's coordinates in an orthonormal basis of the samples."""

    values: np.ndarray  # genes × coordinates, in the units of the data
    rest: np.ndarray  # each gene's sum of squares outside the basis
    freedom: float  # samples, less one for a baseline
    seen: np.ndarray  # the share of each gene's values that was measured
    levels: np.ndarray | None  # each gene's baseline
    shallow: bool  # whether many values are at the floor, as zero counts are
    of_cells: bool
    projection: np.ndarray  # coordinates × genes: from a sample, less the baseline, to its own row of the basis
    #: For weights, sums × genes: the sum of squares of each weighted sum outside the basis.
    squares_of: Callable[[sparse.csr_array], np.ndarray]

    def squares(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.values, self.values) + self.rest


@dataclass(frozen=True, kw_only=True)
class Stated:
    """The edges of a prior, sorted by gene."""

    genes: np.ndarray
    sources: np.ndarray
    weights: np.ndarray  # with a mean square of 1 in each regulon; 0 for an unknown sign
    confidence: np.ndarray  # up to 1

    @property
    def up(self) -> np.ndarray:
        return np.select([self.weights > 0, self.weights < 0], [AGREEMENT, 1 - AGREEMENT], ACTIVATION)

    @property
    def sizes(self) -> np.ndarray:
        return np.where(self.weights == 0, 1, np.abs(self.weights))

    def scales(self, probability: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each regulator's root mean square weight, negative if the signs of these `weights` are against the prior."""
        counted = probability + 1e-9
        size = np.sqrt(np.bincount(self.sources, counted * weights**2) / np.bincount(self.sources, counted))
        agreement = np.bincount(self.sources, counted * np.sign(weights) * (2 * self.up - 1))
        return np.where(agreement < 0, -1, 1) * np.where(size > 0, size, 1)

    def of(self, sources: np.ndarray) -> "Stated":
        """The edges of the sources in this mask, which are numbered anew."""
        columns = vars(self) | {"sources": np.cumsum(sources)[self.sources] - 1}
        return Stated(**{name: column[sources[self.sources]] for name, column in columns.items()})


@dataclass(frozen=True, kw_only=True)
class Readout:
    """A sample's activities are linear in its values `y`, less the baseline: `mixing @ [targets @ y, factors @ y]`."""

    targets: sparse.csr_array  # sums × genes
    factors: np.ndarray  # the background's directions × genes
    mixing: np.ndarray  # sources × (sums + directions)


@dataclass(frozen=True, kw_only=True)
class Regulons:
    """Fitted sources. An activity's variance in a sample is `white × its noise level² + excess @ its factors²`,
    plus its square times the `relative` variance.
    """

    #: Pairs of a `gene` and a `source`, with their `probability`, and the `weight` and its `se` if the edge is there.
    pairs: pd.DataFrame
    #: A row for each source: its `evidence` as a multiple of the least that counts, `stability`, whether it is
    #: `dense`, and the `relative` variance of its scale.
    sources: pd.DataFrame
    readout: Readout
    white: np.ndarray  # for each source
    excess: np.ndarray  # sources × directions
    noise: np.ndarray  # each gene's standard deviation
    converged: bool

    def weights(self) -> sparse.csr_array:
        """Genes × sources, with the edges that are more likely there than not."""
        edges, shape = self.pairs[self.pairs["probability"] > 0.5], (len(self.noise), len(self.white))
        return sparse.csr_array((edges["weight"], (edges["gene"], edges["source"])), shape)

    def errors(self, activities: np.ndarray, factors: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
        """Sources × samples: the standard errors of activities, given the samples' `factors` and `noise` levels."""
        white = (self.white[:, None] * noise**2).astype(factors.dtype)
        variance = np.maximum(white + self.excess.astype(factors.dtype) @ factors**2, white / 10)
        return np.sqrt(variance + self.sources[["relative"]].to_numpy(factors.dtype) * activities**2)

    def scaled(self, factors: np.ndarray) -> "Regulons":
        """With each source's activity multiplied by its factor, and its weights divided."""
        by_pair = factors[self.pairs["source"]]
        return replace(
            self,
            pairs=self.pairs.assign(weight=self.pairs["weight"] / by_pair, se=self.pairs["se"] / np.abs(by_pair)),
            readout=replace(self.readout, mixing=self.readout.mixing * factors[:, None]),
            white=self.white * factors**2,
            excess=self.excess * factors[:, None] ** 2,
        )

    def take(self, sources: np.ndarray) -> "Regulons":
        """With these sources, in this order. One may be taken twice."""
        pairs = self.pairs.merge(pd.DataFrame({"source": sources, "place": np.arange(len(sources))}))
        return replace(
            self,
            pairs=pairs.assign(source=pairs.pop("place")),
            sources=self.sources.iloc[sources],
            readout=replace(self.readout, mixing=self.readout.mixing[sources]),
            white=self.white[sources],
            excess=self.excess[sources],
        )

    def beside(self, other: "Regulons") -> "Regulons":
        """These sources and then the `other` ones, whose noise is taken."""
        both = self.readout, other.readout
        is_factor = np.concatenate([np.arange(part.mixing.shape[1]) >= part.targets.shape[0] for part in both])
        return Regulons(
            pairs=pd.concat([self.pairs, other.pairs.assign(source=other.pairs["source"] + len(self.white))]),
            sources=pd.concat([self.sources, other.sources]),
            readout=Readout(
                targets=sparse.vstack([part.targets for part in both], format="csr"),
                factors=np.vstack([part.factors for part in both]),
                mixing=block_diag(*(part.mixing for part in both))[:, np.argsort(is_factor, kind="stable")],
            ),
            white=np.r_[self.white, other.white],
            excess=block_diag(self.excess, other.excess),
            noise=other.noise,
            converged=self.converged and other.converged,
        )
