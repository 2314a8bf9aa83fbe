"""AnnData and MuData, whether in memory, backed, lazy or stored."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unweave.io.guides import GUIDE_MATRIX, Calls, calls_in, calls_of
from unweave.io.stored import Stored, open_stored
from unweave.messages import InputError, Notes, listing
from unweave.screen.assay import Assay
from unweave.screen.blocks import BLOCK_SIZE, Block, InMemory, Matrix
from unweave.screen.views import Parts, renumbered, with_genes

_EXPRESSION = ("rna", "gex", "gene", "genes", "gene expression", "gene_expression", "expression", "mrna")


def read_annotated(data: Any, notes: Notes, layer: str | None, named: Collection[str]) -> tuple[Assay, Calls | None]:
    """The expression, and any guides' counts: in the modality or `obsm` entry that is `named`, or is named like one."""
    name = f"'{data}'" if isinstance(data, Path) else "The AnnData"
    notes.files.update([data.absolute()] if isinstance(data, Path) else [])
    data = whole = open_stored(data) if isinstance(data, Path) else data
    if isinstance(whole, Stored) and "unweave_version" in (whole.uns or ()):
        notes.warn(f"{name} is a saved result, and its effects or weights were taken as measurements.")
    if modalities := getattr(whole, "mod", None) or {}:
        keys = [key for key in modalities if key == layer] or [key for key in modalities if key.lower() in _EXPRESSION]
        keys = keys or [key for key in modalities if not GUIDE_MATRIX.search(key)]
        if len(keys) != 1:
            raise InputError(f"{name} has the modalities {listing(modalities)}. Set layer= to that of the genes.")
        notes.say(f"Took the modality '{keys[0]}' of {listing(modalities)} as the expression.")
        data, layer = modalities[keys[0]], None if layer == keys[0] else layer
    assay = _assay(data, name, layer, notes)
    if modalities and (shared := _frame(whole.obs)).index.is_unique:
        shared = shared.loc[:, ~shared.columns.str.startswith(f"{keys[0]}:") & ~shared.columns.isin(assay.samples)]
        assay = replace(assay, samples=pd.concat([assay.samples, shared.reindex(assay.samples.index)], axis=1))
    cells = assay.samples.index
    found = [key for key in [*modalities, *(data.obsm or ())] if key in named or GUIDE_MATRIX.search(key)]
    for key in sorted(found, key=lambda key: key not in named):
        if key in modalities:
            return assay, calls_of(_assay(modalities[key], name, None, notes), key)
        if in_obsm := _in_obsm(data, key, cells):
            return assay, in_obsm
        if key in named:
            raise InputError(f"obsm['{key}'] is no table of guides' counts. Store one with the guides' names.")
    return assay, None


def _assay(data: Any, name: str, layer: str | None, notes: Notes) -> Assay:
    held = open_stored(Path(data.filename)) if getattr(data, "isbacked", False) and not data.is_view else data
    layers = [key for key in data.layers or () if key is not None]
    if layer == "raw" and layer not in layers and data.raw is not None:
        values, about = held.raw.X, data.raw.var
    elif layer is not None and layer not in layers:
        raise InputError(f"{name} has no layer '{layer}'. Its layers are: {listing(layers) or 'none'}.")
    else:
        values, about = held.X if layer is None else data.layers[layer], data.var
    if values is None and (len(layers) == 1 or "counts" in layers):
        layer = "counts" if "counts" in layers else layers[0]
        notes.say(f"Found no X, so took the layer '{layer}'.")
        values = data.layers[layer]
    if values is None:
        raise InputError(f"{name} has no X. Set layer= to one of its layers: {listing(layers) or 'none'}.")
    samples, genes = _frame(data.obs), _frame(about)
    if values.shape != (len(samples), len(genes)):
        raise InputError(f"{name} is damaged: it has {values.shape} values for {len(samples)} × {len(genes)} names.")
    return Assay(in_blocks(values), samples, genes)


def _frame(table: Any) -> pd.DataFrame:
    """With plain types: what may be missing is a float, or text."""
    table = table if isinstance(table, pd.DataFrame) else table.to_memory()
    masked = {name: kind for name, kind in table.dtypes.items() if not isinstance(kind, np.dtype | pd.CategoricalDtype)}
    table = table.astype({name: float if kind.kind in "biuf" else object for name, kind in masked.items()})
    return table.set_axis(pd.Index(table.index, dtype=object))


def _in_obsm(data: Any, key: str, cells: pd.Index) -> Calls | None:
    """A table, or an array whose columns are named by a list in `uns`."""
    entry = data.obsm[key]
    if hasattr(entry, "columns"):
        return calls_in(_frame(entry), key)
    lists = (data.uns[name] for name in data.uns or () if GUIDE_MATRIX.search(name))
    names = next((names for names in lists if np.shape(names) == entry.shape[1:]), None)
    about = pd.DataFrame(index=names)
    return None if names is None else calls_of(Assay(in_blocks(entry), pd.DataFrame(index=cells), about), key)


def in_blocks(values: Any) -> Any:
    """As an `Assay` holds it. A sparse matrix may list one entry several times, and then means their sum."""
    if isinstance(values, np.ndarray | Matrix):
        return values
    if sparse.issparse(values):
        values = values.tocsr()
        return values if values.has_canonical_format else with_genes(InMemory(values), np.arange(values.shape[1]))
    chunks = values.chunks if hasattr(values, "compute") else None  # Dask's are read whole, however they are cut
    by_gene = len(chunks[0]) == 1 < len(chunks[1]) if chunks else getattr(values, "format", "") == "csc"
    n_lines, step = values.shape[by_gene], max(4 * BLOCK_SIZE // max(values.shape[not by_gene], 1), 1)
    cuts = np.cumsum([0, *chunks[by_gene]]).tolist() if chunks else [*range(0, n_lines, step), n_lines]
    return Parts(values.shape, by_gene, [_Slice(values, first, last, by_gene) for first, last in pairwise(cuts)])


@dataclass(frozen=True)
class _Slice:
    """Of an array that is lazy or on disk."""

    values: Any
    first: int
    last: int
    by_gene: bool

    def read(self) -> Block:
        lines = self.values[:, self.first : self.last] if self.by_gene else self.values[self.first : self.last]
        lines = lines.compute(scheduler="synchronous") if hasattr(lines, "compute") else lines
        lines = lines.T if self.by_gene else lines
        if not sparse.issparse(lines):
            return Block.from_dense(self.first, np.asarray(lines), self.by_gene)
        lines = lines.tocsr()
        block = Block(self.first, lines.indptr, lines.indices, lines.data, self.by_gene)
        return renumbered(block, int(lines.shape[1]))
