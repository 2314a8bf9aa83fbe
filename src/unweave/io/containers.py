"""Inputs that hold a matrix with its annotations: AnnData, MuData and Cell Ranger's output, in one run or several."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unweave.io.files import as_inputs, ending, stem
from unweave.io.guides import Calls, calls_of
from unweave.io.sheets import annotate, as_sheets, read_sheet
from unweave.matrix.matrix import check_size
from unweave.messages import InputError, Notes, counted, listing
from unweave.screen.assay import FILE, RUN, Assay, are_barcodes
from unweave.screen.blocks import to_dense
from unweave.screen.scale import SCALES, guess_scale
from unweave.screen.views import stacked, with_genes

_GENES, _GUIDES = "Gene Expression", "CRISPR Guide Capture"
_MEMBERS = re.compile(r"barcodes|cellnames|features|genes|genenames|\.mtx|\.h5", re.IGNORECASE)


def is_container(item: Any) -> bool:
    if not isinstance(item, Path):
        return hasattr(item, "obs_names") and hasattr(item, "obsm")
    if _is_stored(item) or not (item.is_dir() or _MEMBERS.search(item.name)):
        return _is_stored(item)
    from unweave.io.cellranger import matrices_of

    return bool(matrices_of(item))


def open_cells(
    data: Any, notes: Notes, *, samples: Any = None, layer: str | None = None, named: Collection[str] = ()
) -> Assay | None:
    """The containers in what a user gave, with `samples` and the tables among them as sheets. None if it has none."""
    inputs = as_inputs(data)
    if not (containers := [item for item in inputs if is_container(item)]):
        return None
    tables = [item for item in inputs if not any(item is container for container in containers)]
    sheets = read_sheets(([] if samples is None else as_inputs(samples)) + tables, notes)
    return open_containers(containers, notes, layer=layer, sheets=sheets, named=named)


def read_sheets(inputs: list[Any], notes: Notes) -> list[pd.DataFrame]:
    """A container among the sheets holds the counts of guides."""
    sheets = [read_sheet(item, notes) for item in inputs if not is_container(item)]
    for _, assay, _ in _runs(list(filter(is_container, inputs)), notes, None, ()):
        sheets += as_sheets(_set_apart(assay, Notes())[1] or calls_of(assay), notes)
    return sheets


def open_containers(
    inputs: list[Any],
    notes: Notes,
    *,
    layer: str | None = None,
    sheets: Sequence[pd.DataFrame] = (),
    named: Collection[str] = (),
) -> Assay:
    """One assay of all runs, with what the sheets and the guides' counts say of its cells."""
    from unweave.io import cellranger

    runs, calls, sources = [], [], []
    for source, assay, beside in _runs(inputs, notes, layer, named):
        assay, among = _set_apart(assay, notes)
        if among and not len(assay.genes):
            raise InputError(f"'{source}' holds no gene expression. Give the run's full matrix, or this as samples=.")
        own = beside if beside and beside.key in named else among or beside
        calls.append(own if _is_annotated(source) else cellranger.calls_near(source, assay, own))
        runs.append(assay)
        sources.append(source)
    assay = _stacked(runs, sources, notes)
    for folder in [item for item in inputs if not sheets and not _is_annotated(item) and item.is_dir()]:
        sheets = [
            *sheets,
            *(read_sheet(one, notes) for one in cellranger.sheets_in(folder, assay.samples.index, notes)),
        ]
    assay = annotate(assay, sheets, notes, named, _of_all(calls, runs))
    return _with_wells(assay, notes) if _is_annotated(sources[0]) else assay


def refuse_layer(layer: str | None) -> None:
    if layer is not None:
        raise InputError(f"layer='{layer}' picks a layer of an AnnData, and these data have none. Leave it out.")


def as_frame(assay: Assay) -> pd.DataFrame:
    """Genes × samples, in memory."""
    check_size(*assay.values.shape[::-1])
    values = assay.values if isinstance(assay.values, np.ndarray) else to_dense(assay.matrix)
    return pd.DataFrame(np.asarray(values, np.float64).T, assay.genes.index, assay.samples.index)


def _is_stored(path: Path) -> bool:
    if ending(path) in (".h5", ".hdf5") and path.is_file():  # Cell Ranger's ending, but also that of some AnnData
        from unweave.io.stored import open_root

        with open_root(path) as file:
            return "obs" in file
    marked = path.is_dir() and any((path / mark).exists() for mark in (".zgroup", "zarr.json"))
    if ending(path) in (".h5ad", ".h5mu") and ending(path) != path.suffix.lower():
        raise InputError(f"'{path}' is packed, so it cannot be read in blocks. Unpack it, and give the file in it.")
    return marked or ending(path) in (".h5ad", ".h5mu", ".zarr")


def _is_annotated(item: Any) -> bool:
    return not isinstance(item, Path) or _is_stored(item)


def _runs(
    inputs: list[Any], notes: Notes, layer: str | None, named: Collection[str]
) -> list[tuple[Any, Assay, Calls | None]]:
    if not inputs:
        return []
    from unweave.io import cellranger
    from unweave.io.annotated import read_annotated

    if all(map(_is_annotated, inputs)):
        once = {item.resolve() if isinstance(item, Path) else id(item): item for item in inputs}
        return [(item, *read_annotated(item, notes, layer, named)) for item in once.values()]
    if any(map(_is_annotated, inputs)):
        raise InputError("Cannot join Cell Ranger's output with AnnData. Give one kind.")
    refuse_layer(layer)
    files = cellranger.one_for_each_run([file for path in inputs for file in cellranger.matrices_of(path)], notes)
    return [(file, cellranger.read_run(file, notes), None) for file in files]


def _set_apart(assay: Assay, notes: Notes) -> tuple[Assay, Calls | None]:
    """The genes, and the guides, among the features."""
    column = next((name for name in ("feature_type", "feature_types") if name in assay.genes), None)
    if column is None or not (kinds := assay.genes[column]).isin([_GENES, _GUIDES]).any():
        return assay, None
    is_gene, is_guide = ((kinds == kind).to_numpy() for kind in (_GENES, _GUIDES))
    if is_gene.all():
        return assay, None
    notes.say(
        f"Set apart {counted(int((~is_gene).sum()), 'feature')} that are no genes: {listing(kinds[~is_gene].unique())}."
    )
    values = with_genes(assay.matrix, np.where(is_gene, np.cumsum(is_gene) - 1, -1))
    genes = assay.genes[is_gene].drop(columns="target_gene_name", errors="ignore")
    return Assay(values, assay.samples, genes), calls_of(assay, columns=is_guide) if is_guide.any() else None


def _of_all(calls: list[Calls | None], runs: list[Assay]) -> Calls | None:
    if not (found := [one for one in calls if one]):
        return None

    def read(own: Calls | None, cells: pd.Index, notes: Notes) -> pd.Series:
        guides = own.read(notes) if own else pd.Series(dtype=object)
        return guides if guides.index.equals(cells) else guides.reindex(cells)

    pairs = [(own, run.samples.index) for own, run in zip(calls, runs, strict=True)]
    targets = {guide: target for one in found for guide, target in one.targets.items()}
    return Calls(lambda notes: pd.concat([read(*pair, notes) for pair in pairs]), targets, found[0].key)


def _stacked(runs: list[Assay], sources: list[Any], notes: Notes) -> Assay:
    """With the genes that all runs have, and a column that tells the runs apart."""
    samples = pd.concat([run.samples for run in runs]) if len(runs) > 1 else runs[0].samples
    number = np.repeat(np.arange(len(runs)), [len(run.samples) for run in runs])
    if not _is_annotated(sources[0]):
        well, wells = pd.MultiIndex.from_arrays([number, samples[RUN]]).factorize()
        if len(wells) > 1:
            notes.say(f"Found {len(wells)} GEM wells, numbered in the column 'batch' and named in '{RUN}'.")
        samples = (
            samples.assign(batch=(well + 1).astype(str))[["batch", *samples]]
            if len(wells) > 1
            else samples.drop(columns=RUN)
        )
        if len(runs) > 1:
            samples.index = samples.index.str.replace(r"-\d+$", "", regex=True) + "-" + samples["batch"].to_numpy()
    elif len(runs) > 1:
        notes.say(f"Stacked the {counted(len(samples), 'sample')} of {len(runs):,} files.")
        names = pd.Index([stem(item) if isinstance(item, Path) else "" for item in sources])
        names = names if names.is_unique else pd.Index([f"{name} {at + 1}".strip() for at, name in enumerate(names)])
        samples = samples if FILE in samples else samples.assign(**{FILE: names[number]})
        scales = {guess_scale(run.matrix): name for run, name in zip(runs, names, strict=True) if len(run.samples) > 1}
        if "counts" in scales and (other := next((scale for scale in scales if scale != "counts"), None)):
            raise InputError(
                f"'{scales['counts']}' holds counts, and '{scales[other]}' {SCALES[other]}. Give all files on one "
                "scale, or choose a layer= that is."
            )
    if len(runs) == 1:
        return replace(runs[0], samples=samples)
    # A name may repeat within a file.
    keys = [pd.MultiIndex.from_arrays([run.genes.index, run.genes.groupby(level=0).cumcount()]) for run in runs]
    shared = np.all([keys[0].isin(key) for key in keys], axis=0)
    if not shared.any():
        starts = listing(dict.fromkeys(run.genes.index[0] for run in runs))
        raise InputError(f"The files share no gene: they start with {starts}. Counts of guides go in samples=.")
    if lost := max(map(len, keys)) - shared.sum():
        notes.say(f"Kept the {counted(shared.sum(), 'gene')} that all files have, which leaves out {lost:,} or more.")
    matrices = [
        run.matrix if key.equals(keys[0][shared]) else with_genes(run.matrix, keys[0][shared].get_indexer(key))
        for run, key in zip(runs, keys, strict=True)
    ]
    return Assay(stacked(matrices), samples, runs[0].genes[shared])


def _with_wells(assay: Assay, notes: Notes) -> Assay:
    """An AnnData that was made from aggr's matrix knows its GEM wells only by the ends of its barcodes."""
    samples = assay.samples
    if "gem_group" in samples or not are_barcodes(samples.index):
        return assay
    well, ends = pd.factorize(np.array([name.rpartition("-")[2] for name in samples.index], object))
    if not 1 < len(ends) < len(samples) / 10 or not all(end.isdigit() for end in ends):
        return assay
    if any(column.nunique() == len(ends) and (pd.factorize(column)[0] == well).all() for _, column in samples.items()):
        return assay
    notes.say(f"Took the ends of the barcodes as {len(ends)} GEM wells, in the column 'gem_group'.")
    return replace(assay, samples=samples.assign(gem_group=ends[well]))
