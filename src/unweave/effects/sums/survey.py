"""A look at the matrix before any design is chosen: at all of a small one, or at a draw of a large one's samples."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from unweave.effects.model import ENOUGH_GENES, TELLING_COUNT
from unweave.effects.sums.products import Pass, Sums
from unweave.effects.sums.samples import Ruler, Sizes, analysed, decode, is_small
from unweave.screen.screen import Screen
from unweave.screen.views import Parts

_PILOT_VALUES = 2_000_000
_MOST_DRAWN = 3_000  # samples
_DRAWN_ENTRIES = 60_000_000  # samples × genes of counts; other values are seldom sparse, and get a quarter
_GLIMPSED_BLOCKS = 3


def draw(screen: Screen) -> np.ndarray:
    """A mask of samples that their order does not change: controls, and perturbations of all sizes.

    Each is taken whole, or else by the names of its samples, up to a tenth of the draw.
    """
    group, n_genes = screen.group, len(screen.genes)
    if is_small(screen.values.shape):
        return group >= 0
    wanted = np.clip(_DRAWN_ENTRIES // n_genes // (1 if screen.scale.counts else 4), ENOUGH_GENES, _MOST_DRAWN)
    sizes = np.bincount(group[group >= 0])
    most = wanted // min(np.count_nonzero(sizes), 10)
    by_size, taken = 1 + np.argsort(sizes[1:], kind="stable"), np.minimum(sizes, most)
    step = max(round(taken[1:].sum() / (wanted - taken[0])), 1)
    drawn = np.isin(group, [0, *by_size[::-step]])
    for large in np.unique(group[drawn & (sizes[group] > most)]):
        drawn[screen.shuffled(group == large)[most:]] = False
    return drawn


def glimpse(screen: Screen) -> "Survey":
    """Of a few blocks of counts, which is enough to guess the design before the pass that makes the true draw."""
    matrix, parts = screen.values, screen.values.parts()
    count = min(_GLIMPSED_BLOCKS if screen.annotations else 1, len(parts))
    some = Parts(matrix.shape, False, [parts[k] for k in np.linspace(0, len(parts) - 1, count).astype(int)])
    drawn = np.arange(matrix.shape[0]) % (matrix.shape[0] * count // (len(parts) * _MOST_DRAWN // 2) + 1) == 0
    return Survey(screen, drawn, Pass(Ruler(screen.scale, matrix.shape), drawn=drawn).over(some))


class Survey:
    """What a pass has seen of the `drawn` samples. The pilot is their best expressed genes."""

    def __init__(self, screen: Screen, drawn: np.ndarray, sums: Sums) -> None:
        self._screen, self._ruler = screen, Ruler(screen.scale, screen.values.shape)
        self._blocks, self._gaps = zip(*(decode(block, self._ruler) for block in sums.drawn), strict=True)
        self._totals, self._plain = sums.totals, self._ruler.sizes(sums.totals)
        #: The samples of the pilot, and the plain total of all their values.
        self.rows = np.flatnonzero(drawn & (screen.group >= 0) & (self._plain.depth > 0))
        self.total = (sums.totals[0] / self._plain.divisor)[self.rows]
        #: The share of a perturbation's samples that the pilot holds, if it holds any.
        self.coverage = float(np.median(_shares(screen.group, drawn)))
        self.whole = bool(drawn[screen.group >= 0].all())

    @cached_property
    def minimum(self) -> np.ndarray:
        """For each gene, the value at which it is undetected: 0, or its least value if that is negative."""
        minimum = np.zeros(len(self._screen.genes))
        for block in () if self._screen.scale.counts else self._blocks:
            np.minimum.at(minimum, block.genes(), block.values)
        return minimum * (1 - 1e-6)  # for rounding

    @cached_property
    def constant(self) -> np.ndarray:
        """The genes that are seen to have one value."""
        if not is_small(self._ruler.shape):
            return np.zeros(len(self._screen.genes), bool)
        return self._means() ** 2 >= (1 - 1e-13) * self._means(power=2)

    @cached_property
    def sizes(self) -> Sizes:
        """Of all samples. In a small matrix a few genes may make up much of each library, so they get less weight."""
        scale, shape = self._screen.scale, self._ruler.shape
        if not (is_small(shape) and scale.relative and (scale.counts or scale.floor) and (mean := self._level).any()):
            return self._plain
        weight = 1 / (1 + mean / (TELLING_COUNT if scale.counts else np.median(mean[mean > 0])))
        return self._ruler.sizes(Ruler(scale, shape, weight).totals(self._blocks, slice(0, shape[0])))

    def detected(self) -> np.ndarray:
        """For each sample of values other than counts, the number of genes that lie above their minimum."""
        again = Pass(replace(self._ruler, minimum=self.minimum))
        return (again.over(self._screen.values).totals if self.minimum.any() else self._totals)[2]

    @cached_property
    def genes(self) -> np.ndarray:
        height = (self._level - self.minimum) * ~self.constant
        most = max(_PILOT_VALUES // max(len(self.rows), 1), ENOUGH_GENES // 4) if self.whole else ENOUGH_GENES
        cut = np.sort(height)[-min(len(height), most)]
        return np.flatnonzero((height >= cut) & (height > 0))

    @cached_property
    def values(self) -> np.ndarray:
        """`rows` × `genes`, as they are analysed, with NaN for gaps. All others go to a spare last row and column."""
        row, column = (np.full(length, -1, np.int32) for length in self._ruler.shape)
        row[self.rows], column[self.genes] = np.arange(len(self.rows)), np.arange(len(self.genes))
        values = np.zeros((len(self.rows) + 1, len(self.genes) + 1), np.float32)
        for block, (samples, genes) in zip(self._blocks, self._gaps, strict=True):
            found = analysed(block, self._screen.scale, self.sizes.divisor).values
            values[block.of_samples(row), column[block.genes()]] = found
            values[row[samples], column[genes]] = np.nan
        return values[:-1, :-1]

    @cached_property
    def sparse(self) -> bool:
        """Whether even the better half of the genes is often undetected, as in single cells."""
        height = (self._level - self.minimum) * ~self.constant
        better = height[self.genes] >= np.median(height[height > 0]) if len(self.genes) else self.genes
        values = self.values[:, better]
        undetected = (values <= self.minimum[self.genes][better].astype(np.float32)) | (values == 0)
        return bool(undetected.sum() > (undetected.size + 20 * undetected.shape[1]) / 20)

    def zeros(self) -> np.ndarray:
        """For each of the pilot's genes, the share of the control cells in which it has no count; else 0."""
        share, controls = np.zeros(len(self._screen.genes)), self.values[self._screen.group[self.rows] == 0]
        share[self.genes] = np.sum(controls == 0, axis=0) / (len(controls) + 1)
        return share

    @cached_property
    def _level(self) -> np.ndarray:
        return self._means(1 / self._plain.divisor if self._screen.scale.rescaled else 1.0)

    def _means(self, factor: np.ndarray | float = 1.0, power: int = 1) -> np.ndarray:
        """Of each gene over the pilot's samples."""
        n_samples, n_genes = self._ruler.shape
        weight = factor * np.bincount(self.rows, minlength=n_samples)
        sums = sum(np.bincount(b.genes(), b.values**power * b.of_samples(weight), n_genes) for b in self._blocks)
        return np.asarray(sums) / max(len(self.rows), 1)


def _shares(group: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    sizes, taken = np.bincount(group[group >= 0]), np.bincount(group[group >= 0], drawn[group >= 0])
    return taken[taken > 0] / sizes[taken > 0]
