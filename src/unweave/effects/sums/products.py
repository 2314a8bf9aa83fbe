"""One pass over the matrix: its cross-products with the design, which are all that the model needs."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from unweave.core.cluster import map_on_cluster
from unweave.core.parallel import map_tasks
from unweave.effects.sums.samples import Ruler, Sizes, analysed, decode, is_small
from unweave.screen.blocks import Block, Matrix, Part, shards
from unweave.screen.scale import Scale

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
    #: Of each sample; 0 if it is empty.
    depth: np.ndarray
    #: The samples and the genes of the missing values, as two rows.
    missing: np.ndarray


@dataclass(frozen=True)
class _Plan:
    """All that a worker must know to add up its blocks."""

    scale: Scale
    shape: tuple[int, int]
    small: bool
    sizes: Sizes | None
    #: Each sample's depth, if a column gives it.
    depth: np.ndarray | None
    products: list[Product]
    dtype: type


def add_up(
    matrix: Matrix, scale: Scale, sizes: Sizes | None, depth: np.ndarray | None, products: list[Product]
) -> Sums:
    """Locally this is one shard, whose blocks threads prepare; on a cluster each worker adds up shards of its own."""
    size, small = max(product.design.shape[1] for product in products) * matrix.shape[1], is_small(matrix)
    # Counts are whole and their noise is large, so single precision is enough for them, and twice as quick.
    dtype = np.float32 if size > _MOST_DOUBLES or (scale.counts and not small) else float
    pieces = shards(matrix, answer_size=size)
    plan = _Plan(scale, matrix.shape, small, sizes, depth, products, dtype)
    answers = map_on_cluster(partial(_add_shard, plan), pieces, "Reading" if len(pieces) > 1 else "")
    sums = next(answers)
    for more in answers:
        for table, other in zip(sums.tables, more.tables, strict=True):
            table += other
        sums = Sums(sums.tables, np.maximum(sums.depth, more.depth), np.hstack([sums.missing, more.missing]))
    return sums


#: A design and the values that it multiplies, for the samples of one block; or else their finished product.
_Term = tuple[sparse.csr_array, Block] | np.ndarray


def _add_shard(plan: _Plan, parts: list[Part]) -> Sums:
    widths = [product.design.shape[1] for product in plan.products]
    tables: list[np.ndarray] = [np.zeros((k, plan.shape[1]), plan.dtype if k > _NARROW else float) for k in widths]
    depth, missing = np.zeros(plan.shape[0]), []
    for terms, rows, depths, gaps in map_tasks(partial(_prepare, plan), parts, "Reading"):
        for table, term in zip(tables, terms, strict=True):
            if isinstance(term, np.ndarray):
                table += term
            else:
                _add(table, *term, plan.small)
        depth[rows] = depths
        missing.append(gaps)
    return Sums(tables, depth, np.hstack(missing))


def _prepare(plan: _Plan, part: Part) -> tuple[list[_Term], slice, np.ndarray, np.ndarray]:
    scale, n_genes = plan.scale, plan.shape[1]
    block, gaps = decode(part, scale, plan.dtype if scale.counts else float)
    if block.by_gene:
        starts = np.pad(block.starts, (block.first, n_genes - block.lines.stop), "edge")
        turned = sparse.csc_array((block.values, block.places, starts), plan.shape).tocsr()
        block = Block(0, turned.indptr, turned.indices, turned.data)
    rows, block = block.lines, replace(block, first=0)
    ruler = Ruler(scale, n_genes)
    sizes = ruler.sizes(ruler.totals([block], rows.stop - rows.start)) if plan.sizes is None else plan.sizes[rows]
    if plan.depth is not None:
        sizes = replace(sizes, depth=plan.depth[rows])
    block = analysed(block, scale, sizes.divisor)
    powers, terms = {1: block}, list[_Term]()
    for product in plan.products:
        if product.power not in powers:
            powers[product.power] = replace(block, values=powers[product.power - 1].values * block.values)
        design = product.design[rows]
        divisor = sizes.depth if scale.counts and product.power == 2 else 1.0 * (sizes.depth > 0)
        design.data = (design.data / np.repeat(np.where(divisor > 0, divisor, np.inf), np.diff(design.indptr))).astype(
            block.values.dtype
        )
        if design.shape[1] > _NARROW:
            terms.append((design, powers[product.power]))
        else:
            terms.append(table := np.zeros((design.shape[1], n_genes), block.values.dtype))
            _add(table, design, powers[product.power], plan.small)
    return terms, rows, sizes.depth, gaps


def _add(table: np.ndarray, design: sparse.csr_array, block: Block, small: bool) -> None:
    """A small matrix is done before the compiled loop would be loaded."""
    if small:
        values = sparse.csr_array((block.values, block.places, block.starts), (design.shape[0], table.shape[1]))
        table += design.T @ values.toarray()
    else:
        from unweave.effects.sums.scatter import add_product

        rows = design.indptr.astype(np.int64), design.indices.astype(np.int64), design.data
        add_product(table, rows, block.starts.astype(np.int64), block.places, block.values)
