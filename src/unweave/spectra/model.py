"""The model of mixtures, and its constants. docs/models/spectra.md derives what is stated here.

    X = A S + B + E,    A ≥ 0,    S ≥ 0

X is samples × points, A the amounts, S the pure spectra and B a baseline for each sample. The noise E has a size for
each sample and each point; it is white, plus a smooth part that shows as a trail of weak components.

k components give coordinates Y and a basis V, and every answer is a cone W: A = Y W and S = W⁻¹ V. An entry of A is 0
or exponential and is seen through the noise, which gives the facet likelihood of W (facets.py). The same holds for S.
All else that is known adds constraints on W: zeros beyond chance, windows and single peaks in a series, closure, known
spectra, known amounts, a rate law. The feasible bands are the range of A and S over all W that meet the constraints
within the noise, and a source is determined if both of its bands are narrow.
"""

from dataclasses import dataclass, replace

import numpy as np

MOST_SOURCES = 40
RESOLUTION = 1e-6  # of the root mean square: data without noise are taken to have this much
CLEAR = 3.0  # standard errors that tell a value from 0
Z95 = 1.96

# Noise
UNEVEN = 1.15  # noise that is not quite even reaches this much beyond the edge of white noise
QUIETEST = 0.1  # of the typical noise: no sample or point is trusted further
OUTLYING = 5.0  # times the usual residual
NOTICEABLE = 0.01  # of a spectrum's size: a smaller misfit is neither an outlier nor a negative band

# The number of sources
STRONG = 0.06  # of the variation between samples: departures from linear mixing stay below this
GAP, CLIFF = 2.0, 3.0  # ratios of successive singular values that smooth noise seldom gives, and does not give
FEW = 3  # so many components ahead of white noise are not yet a trail of smooth noise
EXPLAINED = 0.9  # the share of a component that drift, shifts or curvature must explain

# The cone
STRAY = 1e-5  # the density of amounts that fit no part of the model
WIDEST = 0.1  # of the mean amount: zeros that scatter more cannot be told from amounts
EVIDENT = 3.0  # the log likelihood ratio at which zeros become a constraint
DISTINCT = 0.25  # of the mean amount: samples that are closer than this count as one
RICH = 4.0  # independent features for each spectrum, from which its zeros are evidence
WINGS = 0.04  # of a spectrum's root mean square: what the wings of its lines leave between them
TRACES = 0.03  # the share of amounts that may be far smaller than the others
PURE = 0.8  # the share of one source that makes a sample nearly pure
DOMINANT, DWARFING = 3.75, 10.0  # times the variation between samples: a mean that may be a solvent, and likely is

# Series
SMOOTH = 0.1  # the roughness of a series, where that of shuffled samples is 1
STILL = 0.2  # of the fastest change: a series that moves more slowly is at rest

NARROW = 0.2  # the width of a band within which every answer correlates at 0.98 with the one given


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """What the user knows beside the spectra."""

    n_sources: int | None = None
    closure: bool = False
    known: np.ndarray | None = None  # spectra; they come first and keep their scale
    amounts: np.ndarray | None = None  # samples × compounds, NaN where unknown; these come next
    steps: np.ndarray | None = None  # a first-order scheme, as rows of (reactant, product); species 0 starts alone
    times: np.ndarray | None = None  # of each sample, if not its place in its run
    runs: np.ndarray | None = None  # a whole number for each sample
    image: bool = False  # whether the samples are pixels, and so no series
    axis: np.ndarray | None = None  # the points' places, if they are not evenly spaced
    baseline: bool | None = None  # curved, none, or by default straight if it drifts
    seed: int = 0

    @property
    def n_given(self) -> int:
        """The sources whose spectra or amounts are known."""
        return (0 if self.known is None else len(self.known)) + (0 if self.amounts is None else self.amounts.shape[1])

    def ordered(self, n: int) -> "Experiment":
        """With runs numbered from 0 and with times for all n samples: by default one run, evenly spaced."""
        runs = np.zeros(n, int) if self.runs is None else np.unique(self.runs, return_inverse=True)[1]
        order, places = np.argsort(runs, kind="stable"), np.empty(n)
        places[order] = np.arange(n) - np.searchsorted(runs[order], runs[order])
        return replace(self, runs=runs, times=places if self.times is None else self.times)
