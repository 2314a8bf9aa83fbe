"""The plain arrays that every source method returns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from unweave.core.fdr import qvalues_from_pvalues


@dataclass(frozen=True, kw_only=True)
class Fit:
    """`values ≈ baseline[:, None] + weights @ signals`, in the units of the input. None is for what a method lacks."""

    weights: np.ndarray  # outputs × sources, exactly 0 where there is no edge
    signals: np.ndarray  # sources × points
    baseline: np.ndarray  # for each output
    noise: np.ndarray  # for each output, a standard deviation
    probability: np.ndarray | None = None  # like `weights`
    weight_se: np.ndarray | None = None
    signal_se: np.ndarray | None = None
    ambiguous: np.ndarray | None = None  # mask of sources for which another answer fits as well
    turns: np.ndarray | None = None  # matrices T, for which `weights @ T` are the weights of other feasible answers
    weight_band: np.ndarray | None = None  # the lowest and the highest feasible weights, stacked
    signal_band: np.ndarray | None = None
    weight_width: np.ndarray | None = None  # for each source, from 0 to 1
    signal_width: np.ndarray | None = None
    outlying_outputs: np.ndarray | None = None  # masks
    outlying_points: np.ndarray | None = None
    strengths: np.ndarray | None = None  # for each component in falling order, the evidence for the number of sources
    noise_strengths: np.ndarray | None = None  # what noise alone would give

    def sums_of_squares(self) -> np.ndarray:
        """What each source alone adds to the values."""
        return (self.weights**2).sum(axis=0) * (self.signals**2).sum(axis=1)

    def scaled(self, factor: np.ndarray) -> Self:
        """The same fit with each source's weights multiplied by its `factor`, and its signal divided."""
        return replace(
            self,
            weights=self.weights * factor + 0.0,  # no negative zeros
            signals=self.signals / factor[:, None] + 0.0,
            weight_se=None if self.weight_se is None else self.weight_se * np.abs(factor),
            signal_se=None if self.signal_se is None else self.signal_se / np.abs(factor)[:, None],
            turns=None if self.turns is None else self.turns * factor / factor[:, None],
            weight_band=None if self.weight_band is None else np.sort(self.weight_band * factor, axis=0),
            signal_band=None if self.signal_band is None else np.sort(self.signal_band / factor[:, None], axis=0),
        )

    def significance(self) -> np.ndarray | None:
        """Q-values for the signals' differences from 0."""
        if self.signal_se is None:
            return None
        with np.errstate(divide="ignore", invalid="ignore"):
            return qvalues_from_pvalues(2 * ndtr(-np.abs(self.signals / self.signal_se)))

    def take(self, sources: np.ndarray) -> Self:
        """The fit with only these sources, in this order."""
        axes = {"weights": 1, "probability": 1, "weight_se": 1, "signals": 0, "signal_se": 0, "ambiguous": 0}
        axes |= {"weight_band": 2, "signal_band": 1, "weight_width": 0, "signal_width": 0}
        present = {name: array for name in axes if (array := getattr(self, name)) is not None}
        turns = None if self.turns is None else self.turns[:, sources][..., sources]
        return replace(self, turns=turns, **{name: array.take(sources, axes[name]) for name, array in present.items()})
