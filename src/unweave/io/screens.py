"""Whatever holds a screen, as samples × genes with what is known of each sample."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unweave.io import dream
from unweave.io.containers import open_cells, read_sheets, refuse_layer
from unweave.io.files import as_inputs, tables_in
from unweave.io.joining import side_by_side
from unweave.io.matching import n_listed
from unweave.io.quantities import gene_values, is_one_sample
from unweave.io.sheets import QUALITY, annotate, has_labels, is_sheet, read_sheet, typed
from unweave.io.table.labels import Table, read_table
from unweave.io.table.numerals import MISSING
from unweave.io.table.page import Page, largest_of, read_pages
from unweave.io.table.words import GENES, LABELS, OF_SAMPLES, QUANTITY, SAMPLES, as_names, means
from unweave.matrix.matrix import Annotated
from unweave.messages import InputError, Notes, listing
from unweave.screen.assay import Assay, are_barcodes
from unweave.screen.genes import ACCESSION
from unweave.screen.names import find_controls

_REPORTERS = re.compile(r"luc|lacz|e?gfp|aavs1", re.IGNORECASE)  # as likely to be measured as to be a control
_JUDGED = 2000  # names of a side, against a sheet
_OUTER = 8  # annotations stand at a table's sides; further in, 'rep' and 'run' are genes


def read_screen(
    data: Any,
    notes: Notes,
    *,
    samples: Any = None,
    layer: str | None = None,
    transpose: bool | None = None,
    annotations: Collection[str] = (),
) -> Assay:
    """`samples` is a sample sheet, which may also be among the files in `data`.

    `transpose` says that a table's genes are its columns. `annotations` names columns that describe the samples even
    if they hold numbers.
    """
    inputs = as_inputs(data)
    sheets = [] if samples is None else as_inputs(samples)
    if cells := open_cells(inputs, notes, samples=sheets or None, layer=layer, named=annotations):
        return cells
    refuse_layer(layer)
    files = dream.single_perturbations(tables_in(inputs, notes), notes)
    tables, more_sheets = _tables_and_sheets(files, notes, has_sheet=bool(sheets))
    described = read_sheets(sheets + more_sheets, notes)
    assays = [_from_table(table, described, transpose, annotations, notes) for table in tables]
    return annotate(_stacked(assays, notes), described, notes, annotations)


def _tables_and_sheets(inputs: list[Any], notes: Notes, *, has_sheet: bool) -> tuple[list[Table], list[Page]]:
    tables, sheets = [], []
    for item in inputs:
        if not isinstance(item, Path):
            tables.append(read_table(item, notes))
            continue
        largest, *others = read_pages(item)
        if len(inputs) > 1 and is_sheet(largest):
            sheets.append(largest_of([largest, *others], notes))
            continue
        tables.append(read_table(largest, notes))
        if not has_sheet:  # a workbook may hold its own
            sheets += [page for page in others if _describes(page, tables[-1])]
        largest_of([largest, *(page for page in others if page not in sheets)], notes)
    for sheet in sheets:
        notes.say(f"Took {sheet.name} as a sample sheet.")
    if not tables:
        raise InputError(f"None of {listing(inputs)} holds measurements of perturbed samples. Add the file that does.")
    return tables, sheets


def _describes(page: Page, table: Table) -> bool:
    if not is_sheet(page) or not has_labels(sheet := read_sheet(page, Notes())):
        return False
    return any(n_listed(names[:_JUDGED], sheet) for names in table.cells.axes)


def _from_table(
    table: Table, sheets: list[pd.DataFrame], transpose: bool | None, annotations: Collection[str], notes: Notes
) -> Assay:
    outer = {*table.cells.columns[:_OUTER], *table.cells.columns[-_OUTER:]}
    describes = [name for name in outer if any(means(words, name) for words in (OF_SAMPLES, LABELS, SAMPLES, QUALITY))]
    describes += annotations
    if not table.has_row_names and table.has_header and transpose is not False:
        values, samples = table.split(describes)
        if samples.columns.empty and not sheets:
            samples = dream.labels_by_row(table, values, notes)
        return Assay(values.to_numpy(), samples.rename(index=str), pd.DataFrame(index=values.columns.astype(str)))
    if is_one_sample(table):
        transpose = False
    elif not (table.has_row_names and table.has_header):
        raise InputError(f"The rows or the columns of {table.name} have no names. Name the genes and the samples.")
    if transpose is None:
        transpose = _genes_in_columns(table, sheets, annotations)
        genes = "columns" if transpose else "rows"
        notes.say(f"Took the {genes} of {table.name} as the genes. Set transpose={not transpose} to override.")
    if not transpose:
        values, about = gene_values(table, notes)
        samples = table.about(values.columns).drop(columns="unit", errors="ignore").set_axis(values.columns.astype(str))
        samples = samples.loc[:, ~samples.isin(MISSING).all()]
        if "title" in samples and not sheets and "title" not in annotations:  # GEO's accessions say nothing
            samples = samples.set_index("title")
        return Assay(values.to_numpy().T, typed(samples), about.set_axis(values.index.astype(str)))
    values, samples = table.split(describes)
    if all(means(QUANTITY, heading) for heading in values.columns):
        raise InputError(
            f"Found no genes in {table.name}: its only numbers are {listing(values.columns)}. If it describes the "
            "samples, add the file of measurements. If it is a long table, keep three columns: gene, sample and value."
        )
    samples = samples.set_axis(samples.index.astype(str)).mask(lambda cells: cells == "")
    if table.corner in annotations or any(means(words, table.corner) for words in (LABELS, GENES, OF_SAMPLES)):
        samples.insert(0, table.corner, samples.index.where(samples.index != ""), allow_duplicates=True)
    return Assay(values.to_numpy(), samples, pd.DataFrame(index=values.columns.astype(str)))


def _genes_in_columns(table: Table, sheets: list[pd.DataFrame], annotations: Collection[str]) -> bool:
    """The surest sign that is there decides."""
    rows, columns = table.cells.index.astype(str), table.cells.columns.astype(str)
    if are_barcodes(rows) != are_barcodes(columns):
        return are_barcodes(rows)
    lists = [*sheets, *(pd.DataFrame(sheet.columns) for sheet in sheets if sheet.shape[1] > 3)]
    listed = [max((n_listed(names, sheet) for sheet in lists), default=0) for names in (rows, columns)]
    if listed[0] != listed[1]:
        return listed[0] > listed[1]
    if {table.corner, *columns} & set(annotations):
        return True
    words = table.cells.select_dtypes(exclude="number")
    in_rows = max(_control_share(names, columns) for names in (rows, *(as_names(cells) for _, cells in words.items())))
    in_columns = _control_share(columns, rows)
    if max(in_rows, in_columns) > 2 * min(in_rows, in_columns):
        return in_rows > in_columns
    copies = [len(names) / names.nunique() for names in (rows, columns)]  # replicates share a name
    if means(GENES, table.corner):
        return copies[0] > 4
    if means(LABELS, table.corner) or any(means(LABELS, heading) for heading in words.columns):
        return True
    known = [names[:_JUDGED].str.fullmatch(ACCESSION.pattern).mean() > 0.5 for names in (rows, columns)]
    if known[0] != known[1] and not rows.isin(columns).any():
        return known[1]
    if max(copies) > 1.5 * min(copies):
        return copies[0] > copies[1]
    if means(SAMPLES, table.corner) and len(rows) <= 3 * len(columns):
        return True
    # Genes outnumber samples, and targets are genes while few genes are targets.
    short, long = sorted((rows, columns), key=len)
    if not means(SAMPLES, table.corner) and len(long) > (1 if short.isin(long).mean() > 0.2 else 3) * len(short):
        return len(rows) < len(columns)
    raise InputError(
        f"Cannot tell whether the genes of {table.name} are its rows ({listing(rows, 3)}) or its columns "
        f"({listing(columns, 3)}). Set transpose=False for rows or transpose=True for columns."
    )


def _control_share(names: pd.Index, genes: pd.Index) -> float:
    """The share of the names that are controls; 0 for so few that they may be genes with such names."""
    controls = [name for name in find_controls(names.unique(), genes) if not _REPORTERS.match(name)]
    share = float(names.isin(controls).mean())
    return share if share > 0.002 else 0.0


def _stacked(assays: list[Assay], notes: Notes) -> Assay:
    if len(assays) == 1:
        return assays[0]
    parts = [Annotated(pd.DataFrame(one.values.T, one.genes.index), one.genes, one.samples) for one in assays]
    joined = side_by_side(parts, notes)
    return Assay(np.ascontiguousarray(joined.values.to_numpy().T), joined.points, joined.outputs)
