"""What a pattern of edges (outputs × sources) leaves open in `E = A P`, whatever the data.

With `Z_j` the outputs that source `j` does not reach, everything follows from the matrices `A[Z_j]`. For generic
weights the rank of one is the size of a largest matching of sources to outputs, and its null vectors involve the
sources that some largest matching leaves out. One matching of the whole pattern is repaired for each `j`, which touches
few sources. Sets of outputs are integers, a bit for each.
"""

from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np


@dataclass(frozen=True, kw_only=True)
class Structure:
    """The ranks behind NCA compliance and versatility. The signals are taken to be linearly independent."""

    rank: int  # of `A`
    n_zeros: np.ndarray  # for each source, the size of `Z_j`
    zero_ranks: np.ndarray  # for each source, the rank of `A[Z_j]`
    #: At `[j, l]`: the zeros of `j` do not pin down `l`, whose signal can therefore take in some of `j`'s.
    hides: np.ndarray
    crowded: np.ndarray  # mask of the sources that, together, have fewer outputs than they number

    @property
    def unique_weights(self) -> np.ndarray:
        return self.zero_ranks == self.rank - 1

    @property
    def unique_signals(self) -> np.ndarray:
        return ~self.hides.any(axis=0) & ~self.crowded

    @property
    def compliant(self) -> np.ndarray:
        return self.unique_weights & self.unique_signals

    @property
    def non_versatile(self) -> np.ndarray:
        return self.zero_ranks < self.n_zeros


def compliant(pattern: np.ndarray) -> np.ndarray:
    """For each source, whether its weights and its signal are unique up to scale. If all are, NCA applies."""
    return structure(pattern).compliant


def non_versatile(pattern: np.ndarray) -> np.ndarray:
    """For each source, whether its zeros restrict the data. If none do, the pattern is versatile: it fits anything."""
    return structure(pattern).non_versatile


def structure(pattern: np.ndarray) -> Structure:
    """All ranks of a pattern, whose non-zero entries are the edges."""
    pattern = np.asarray(pattern) != 0
    n_outputs, n_sources = pattern.shape
    # A search takes the highest free bit. Giving that to outputs with few sources keeps later repairs rare.
    crowded_first = pattern[np.argsort(-pattern.sum(axis=1), kind="stable")]
    reach = [int.from_bytes(bits.tobytes(), "little") for bits in np.packbits(crowded_first.T, 1, bitorder="little")]
    whole = _Matching(reach, {}, (1 << n_outputs) - 1, (1 << n_outputs) - 1)
    rivals = [whole.extend(source) for source in range(n_sources)]
    # A source that is left out stays so, with the same rivals, unless one of their outputs is taken away.
    left_out = [source for source in range(n_sources) if rivals[source]]
    groups = [whole.without(0)[0].extend(source) for source in left_out]
    contested = [reduce(or_, (reach[source] for source in group)) for group in groups]

    zero_ranks, hides = np.zeros(n_sources, int), np.zeros((n_sources, n_sources), bool)
    for j in range(n_sources):
        part, displaced = whole.without(reach[j])
        hidden = [rival for source in displaced for rival in part.extend(source)]
        for source, group, outputs in zip(left_out, groups, contested, strict=True):
            hidden += part.extend(source) if outputs & reach[j] else group
        hides[j, hidden] = True
        zero_ranks[j] = len(part.owner)
    np.fill_diagonal(hides, False)
    crowded = np.isin(np.arange(n_sources), [source for group in rivals for source in group])
    n_zeros = n_outputs - pattern.sum(axis=0)
    return Structure(rank=len(whole.owner), n_zeros=n_zeros, zero_ranks=zero_ranks, hides=hides, crowded=crowded)


def identifiable_part(pattern: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the outputs and sources of the largest compliant part whose outputs have no source outside it.

    A source with an open signal is in no such part, and takes its outputs with it, so the largest part is unique.
    """
    sources = np.ones(pattern.shape[1], bool)
    while True:
        outputs = (pattern @ sources) & ~(pattern @ ~sources)
        unique = structure(pattern[outputs][:, sources]).unique_signals
        if unique.all():
            return outputs, sources
        sources[sources] = unique


@dataclass
class _Matching:
    """Sources matched to outputs, each to one of its own."""

    reach: list[int]  # each source's outputs
    owner: dict[int, int]  # the source of each matched output, by its bit's place counted from 1
    free: int  # outputs not yet matched
    usable: int  # outputs that a search may pass through

    def without(self, outputs: int) -> tuple["_Matching", list[int]]:
        """A copy that may not use `outputs`, and the sources that lose theirs."""
        part = _Matching(self.reach, dict(self.owner), self.free & ~outputs, ~outputs)
        return part, [part.owner.pop(place) for place in _places(outputs & ~self.free)]

    def extend(self, source: int) -> list[int]:
        """Match `source`, moving others as needed. If that fails, return those who compete for too few outputs."""
        came_from: dict[int, tuple[int, int]] = {}
        queue, unseen = [source], self.usable
        for current in queue:
            if place := (self.reach[current] & self.free).bit_length():
                self.free ^= 1 << (place - 1)
                self.owner[place] = current
                while current != source:
                    current, place = came_from[current]
                    self.owner[place] = current
                return []
            for place in _places(self.reach[current] & unseen):
                came_from[self.owner[place]] = current, place
                queue.append(self.owner[place])
            unseen &= ~self.reach[current]
        self.usable = unseen  # no later search can get out of this dead end either
        return queue


def _places(bits: int) -> list[int]:
    places = []
    while place := bits.bit_length():
        places.append(place)
        bits ^= 1 << (place - 1)
    return places
