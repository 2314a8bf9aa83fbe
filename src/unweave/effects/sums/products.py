"""One pass over the matrix: its cross-products with the design, which are all that the fit needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from unweave.core.cluster import map_on_cluster
from unweave.core.parallel import map_tasks
from unweave.effects.model import ratio
from unweave.effects.sums.samples import Ruler, Sizes, analysed, decode, is_small, no_totals
from unweave.screen.blocks import Block, Matrix, Part, shards

_MOST_DOUBLES = 1 << 26  # larger tables are kept in single precision
_NARROW = 64  # columns of a design whose product each thread can take on its own


@dataclass(frozen=True)
class Product:
    """`designᵀ @ values ** power`. Squares of counts are divided by their sample's depth."""

    #: Samples × columns.
    design: sparse.csr_array
    power: int = 1


@dataclass(frozen=True)
class Sums:
    #: Columns × genes, for each product.
    tables: list[np.ndarray]
    #: The ruler's totals of each sample, unless the sizes were given.
    totals: np.ndarray
    #: The samples and the genes of the missing values, as two rows for each block.
    missing: list[np.ndarray]
    #: The stored values of the samples that were drawn.
    drawn: list[Block]

    def include(self, more: "Sums", samples: slice = slice(None)) -> None:
        """All but the tables."""
        self.totals[:3, samples] += more.totals[:3]
        self.totals[3, samples] = np.minimum(self.totals[3, samples], more.totals[3])
        self.missing.extend(more.missing)
        self.drawn.extend(more.drawn)


@dataclass(frozen=True)
class Pass:
    """All that a worker must know to add up its blocks."""

    ruler: Ruler
    products: Sequence[Product] = ()
    #: Counts in rows can do without these, since each block then holds whole samples to measure.
    sizes: Sizes | None = None
    #: Each sample's depth, if a column gives it.
    depth: np.ndarray | None = None
    #: A mask of the samples to keep.
    drawn: np.ndarray | None = None

    def over(self, matrix: Matrix) -> Sums:
        """Locally this is one shard, whose blocks threads prepare; on a cluster each worker has shards of its own."""
        pieces = shards(matrix, answer_size=self._largest)
        answers = map_on_cluster(self._of_shard, pieces, "Reading" if len(pieces) > 1 else "")
        sums = next(answers)
        for more in answers:
            sums.include(more)
            for table, other in zip(sums.tables, more.tables, strict=True):
                table += other
        return sums

    @property
    def _largest(self) -> int:
        return max((product.design.shape[1] for product in self.products), default=1) * self.ruler.shape[1]

    def _of_shard(self, parts: list[Part]) -> Sums:
        (n_samples, n_genes), widths = self.ruler.shape, [product.design.shape[1] for product in self.products]
        dtype = np.float32 if self._largest > _MOST_DOUBLES else self.ruler.dtype
        tables = [np.zeros((width, n_genes), dtype if width > _NARROW else float) for width in widths]
        sums = Sums(tables, no_totals(n_samples), [], [])
        for more, samples, adders in map_tasks(self._of_block, parts, "Reading"):
            sums.include(more, samples)
            for table, add in zip(tables, adders, strict=True):
                add(table)
        return sums

    def _of_block(self, part: Part) -> tuple[Sums, slice, list[partial[None]]]:
        """The block's sums without tables; its samples; and for each product, a call that adds it to its table."""
        ruler, stored = self.ruler, part.read()
        block, gaps = decode(stored, ruler)
        samples = slice(0, ruler.shape[0]) if block.by_gene else block.lines
        totals = ruler.totals([block] if self.sizes is None else [], samples)
        sums = Sums([], totals, [gaps], [] if self.drawn is None else [stored.with_samples(self.drawn)])
        if not self.products:
            return sums, samples, []
        if block.by_gene:
            starts = np.pad(block.starts, (block.first, ruler.shape[1] - block.lines.stop), "edge")
            turned = sparse.csc_array((block.values, block.places, starts), ruler.shape).tocsr()
            block = Block(0, turned.indptr, turned.indices, turned.data)
        sizes = ruler.sizes(totals) if self.sizes is None else self.sizes[samples]
        block = replace(analysed(replace(block, first=0), ruler.scale, sizes.divisor), first=samples.start)
        depth, adders = sizes.depth if self.depth is None else self.depth[samples], []
        for product in self.products:
            factor = ratio(1, depth) if ruler.scale.counts and product.power == 2 else 1.0 * (depth > 0)
            add = partial(_add_product, product, factor, block)
            if product.design.shape[1] <= _NARROW:
                add(table := np.zeros((product.design.shape[1], ruler.shape[1]), block.values.dtype))
                add = partial(_add_table, table)
            adders.append(add)
        return sums, samples, adders


def _add_table(more: np.ndarray, table: np.ndarray) -> None:
    table += more


def _add_product(product: Product, factor: np.ndarray, block: Block, table: np.ndarray) -> None:
    """A small matrix is done before the compiled loop would be loaded."""
    design, lines = product.design, block.lines
    if is_small((design.shape[0], table.shape[1])):
        values = sparse.csr_array((block.values, block.places, block.starts), (len(factor), table.shape[1]))
        table += (design[lines] * factor[:, None]).T @ values.toarray() ** product.power
    else:
        from unweave.effects.sums.scatter import add_product

        starts = design.indptr[lines.start : lines.stop + 1].astype(np.int64)
        entries = slice(starts[0], starts[-1])
        rows = starts - starts[0], design.indices[entries].astype(np.int64), design.data[entries].astype(float)
        add_product(table, rows, factor, (block.starts.astype(np.int64), block.places, block.values), product.power)
