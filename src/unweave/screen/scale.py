"""The one guess of what kind of numbers a matrix of expression holds, and so of how they are compared."""

from dataclasses import dataclass, replace

import numpy as np

from unweave.messages import InputError, Notes, check_choice
from unweave.screen.blocks import Block, Matrix

SCALES = {
    "counts": "raw counts",
    "normalised": "normalised counts, such as CPM",
    "log": "log-normalised values",
    "intensities": "intensities",
    "z-scores": "z-scores",
    "log-ratios": "log ratios",
    "linear": "plain levels",
}
#: The scales on which the amounts of two transcripts add up, and whose logarithm is still to be taken.
ADDITIVE = ("counts", "normalised", "intensities")
FOLD_CHANGE = "log2 fold change"

_HIGHEST_LOG = 40  # no logarithm of a measurement is larger
_HIGHEST_SHARE = 2.5  # levels that stay below this are relative amounts, not logarithms
_BASES = np.e, 2.0, 10.0
_FEWEST_GENES = 50  # with fewer, "most genes do not change" is no safe way to compare samples
_FEWEST_FOR_DEPTH = 10


@dataclass(frozen=True)
class Scale:
    name: str
    #: Whether the values are counts, or each sample is a multiple of counts once `base` is undone.
    counts: bool = False
    #: The values are `log(1 + x)` to this base, and `x` is analysed.
    base: float | None = None
    #: The values are analysed as `log2(1 + x / floor)`.
    floor: float | None = None
    #: Whether a sample's overall level is arbitrary, as a library size is.
    relative: bool = False

    @property
    def rescaled(self) -> bool:
        """Whether the counts are recovered by dividing each sample by its smallest positive value."""
        return self.counts and self.name != "counts"

    @property
    def unit(self) -> str:
        if self.counts or self.floor:
            return FOLD_CHANGE
        units = {"log": "difference of log values", "log-ratios": "log ratio", "z-scores": "difference of z-scores"}
        return units.get(self.name, "difference")

    def sentence(self) -> str:
        recovered = ", and recovered the counts behind them" if self.rescaled else ""
        return f"Took the values as {SCALES[self.name]}{recovered}."


def find_scale(matrix: Matrix, name: str | None, notes: Notes, *, replicated: bool) -> Scale:
    """Judge the scale, or check the one that is named, and see whether counts can be recovered."""
    check_choice("scale", name, (None, *SCALES))
    filled, values, has_zeros = _some_blocks(matrix)
    if not filled:
        raise InputError("The matrix holds only zeros or missing values. Check the file, or choose a layer=.")
    found = name or _guess(values, filled, matrix.shape, replicated)
    if found in ADDITIVE and values.min() < 0:
        raise InputError(f"The matrix has negative values, so it cannot hold {SCALES[found]}. Leave scale= out.")

    scale = Scale(found, relative=found in ("log", "normalised", "intensities") and matrix.shape[1] >= _FEWEST_GENES)
    if found == "counts" or (found == "normalised" and _hides_counts(filled, matrix.shape, None)):
        scale = Scale(found, counts=True, relative=found != "counts" or matrix.shape[1] >= 3)
    elif found in ("normalised", "intensities"):
        floor = np.quantile(values, 0.05) * (1 if has_zeros else 0.01)
        scale = replace(scale, floor=float(10 ** np.round(np.log10(floor))))
    elif found == "log" and 0 < values.min() <= values.max() < _HIGHEST_LOG:
        base = next((base for base in _BASES if _hides_counts(filled, matrix.shape, base)), None)
        scale = Scale(found, counts=True, base=base, relative=True) if base else scale
    if scale.counts and matrix.shape[1] < _FEWEST_FOR_DEPTH:
        notes.warn("So few genes say little about each sample's depth. Give all measured genes, not a selection.")
    notes.say(scale.sentence() + ("" if name else " Set scale= to override."))
    return scale


def guess_scale(matrix: Matrix) -> str:
    """Only the scale's name."""
    filled, values, _ = _some_blocks(matrix)
    return _guess(values, filled, matrix.shape, replicated=True) if filled else "linear"


def _some_blocks(matrix: Matrix) -> tuple[list[Block], np.ndarray, bool]:
    """The first, middle and last block, or any that is not empty; some values but 0; and whether 1% are 0."""
    parts, filled, zeros = matrix.parts(), list[Block](), 0.0
    for turn, k in enumerate([*dict.fromkeys([0, len(parts) // 2, len(parts) - 1]), *range(len(parts))]):
        if not parts or (filled and turn >= min(3, len(parts))):
            break
        block = parts[k].read()
        zeros += 0.99 * _size(block, matrix.shape) - np.count_nonzero(block.values)  # a missing value is no 0
        values = block.values.astype(np.result_type(block.values, np.float32), copy=False)
        if (values := values if np.isfinite(values).all() else np.nan_to_num(values, posinf=0, neginf=0)).any():
            filled.append(replace(block, values=values))
    some = [block.values[block.values != 0] for block in filled]
    return filled, np.concatenate([[], *(values[:: len(values) // 100_000 + 1] for values in some)]), zeros > 0


def _guess(values: np.ndarray, blocks: list[Block], shape: tuple[int, int], replicated: bool) -> str:
    middle, upper, high, top = np.quantile(values, [0.5, 0.95, 0.999, 0.9999])
    positive = values.min() > 0
    if positive and (np.mean(values % 1 == 0) > 0.9 or (top > _HIGHEST_LOG and _are_estimated_counts(values))):
        return "normalised" if values.min() > 1 and _hides_counts(blocks, shape, None) else "counts"  # rounded CPM
    if np.mean(values < 0) > 0.25:
        mean, deviation = _gene_moments(blocks, shape)
        offset, usual = np.median(np.abs(mean)), np.median(deviation)
        if offset < 0.5 * usual and np.mean(np.abs(deviation - 1) < 0.25) > 0.75:
            return "z-scores"
        # Ratios to one reference all carry its noise, which sets a gene off from 0 by about its standard deviation.
        return "log-ratios" if offset < 1.5 * usual and not replicated else "linear"
    if positive and (_equal_totals(blocks[0]) or _hides_counts(blocks, shape, None)):
        return "normalised"
    if top > _HIGHEST_LOG:
        return "intensities" if positive and high > 3 * middle else "linear"
    if positive and any(_hides_counts(blocks, shape, base) for base in _BASES):
        return "log"
    if positive and high > max(20 * middle, 4 * upper):  # a logarithm has no such tail
        return "intensities"
    return "log" if high > _HIGHEST_SHARE else "linear"


def _are_estimated_counts(values: np.ndarray) -> bool:
    """salmon and RSEM share out the ambiguous reads, which leaves many small counts whole; a floor is just one."""
    small, times = np.unique(values[values < _HIGHEST_LOG], return_counts=True)
    times[times == times.max(initial=0)] = 0
    return bool(times[small % 1 == 0].sum() > 0.3 * times.sum())


def _equal_totals(block: Block) -> bool:
    """Whether each sample adds up to the same power of ten, as shares, CPM and TPM do."""
    totals = np.add.reduceat(block.values, block.starts[:-1][np.diff(block.starts) > 0])
    return not block.by_gene and np.allclose(totals, 10 ** np.round(np.log10(abs(totals[0]) + 1e-9)), rtol=1e-3)


def _gene_moments(blocks: list[Block], shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation of the genes that vary in these blocks."""
    blocks = [block for block in blocks if block.by_gene == blocks[0].by_gene]
    n = shape[0] if blocks[0].by_gene else sum(len(block.starts) - 1 for block in blocks)
    mean, square = np.sum([[np.bincount(b.genes(), b.values**k, shape[1]) for k in (1, 2)] for b in blocks], 0) / n
    return mean[square > 0], np.sqrt(np.maximum(square - mean**2, 0))[square > 0]


def _hides_counts(blocks: list[Block], shape: tuple[int, int], base: float | None) -> bool:
    """Whether the small values of a sample are whole multiples of its smallest, once the logarithm is undone."""
    block = blocks[len(blocks) // 2]
    values = np.expm1(block.values * np.log(base)) if base else block.values
    smallest = np.full(shape[0], np.inf)
    block.fold(np.minimum, np.where(values > 0, values, np.inf), smallest)
    with np.errstate(over="ignore"):  # quantifiers write values down to 1e-320
        multiples = values / block.of_samples(smallest)
    ones, larger = np.count_nonzero(np.abs(multiples - 1) < 1e-4), multiples[(multiples > 1.0001) & (multiples < 12.5)]
    if len(larger) < 10:  # so shallow that nearly every count is 0 or 1
        return bool(2 * np.isfinite(smallest).sum() < ones < 0.5 * _size(block, shape) and base == np.e)
    whole = (np.abs(larger - np.round(larger)) < 0.02) & (larger > 1.5)
    return bool(whole.mean() > 0.8 and np.any(whole & (larger < 2.5)))


def _size(block: Block, shape: tuple[int, int]) -> int:
    """Its values, the zeros included."""
    return (len(block.starts) - 1) * shape[not block.by_gene]
