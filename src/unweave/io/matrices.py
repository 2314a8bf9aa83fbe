"""Whatever holds a matrix, as outputs × points: genes × samples, or spectra × axis."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unweave.io import axes, jcampdx, scans
from unweave.io.containers import as_frame, is_container, open_containers, refuse_layer
from unweave.io.files import as_inputs, sample_name, tables_in
from unweave.io.joining import together
from unweave.io.matching import n_listed
from unweave.io.quantities import TRANSMITTANCE, TRANSMITTED, gene_values, in_absorbance, is_quantity
from unweave.io.sheets import annotate, is_sheet, read_sheet
from unweave.io.table.labels import Table, read_table
from unweave.io.table.page import Page, largest_of, read_pages
from unweave.io.table.pairs import as_pairs
from unweave.io.table.sections import readings, sections, titles_of
from unweave.io.table.words import AXIS, GENES, means
from unweave.matrix.matrix import Annotated
from unweave.messages import Notes, counted, listing
from unweave.screen.assay import Assay, are_barcodes
from unweave.screen.genes import ACCESSION

_SAMPLES = re.compile(r"(sample|cell|barcode)s?(id|name)?")
#: Members of large families, of which any long list of genes has some.
_SYMBOL = re.compile(r"(?i)rp[ls]\d+[a-z]?|slc\d+a\d+|z[nf][fp]\d+|tmem\d+|nduf[absv]\d+|col\d+a\d|psm[a-d]\d+")
_MANY_GENES = 50
_JUDGED = 2000  # names of a side
_PREAMBLE = 40  # lines


def read_matrix(data: Any, notes: Notes, **options: Any) -> pd.DataFrame:
    """`read_whole`, for the values alone."""
    return read_whole(data, notes, **options).values


def read_whole(
    data: Any, notes: Notes, *, layer: str | None = None, transpose: bool | None = None, convert: bool = True
) -> Annotated:
    """Floats, under numbers if the points lie on an axis.

    `transpose` says that a table's outputs are its columns. `convert` turns files' transmittances into absorbances.
    """
    inputs = as_inputs(data)
    if all(map(is_container, inputs)):
        assay = open_containers(inputs, notes, layer=layer)
        matrix = Annotated.of(as_frame(assay), assay.genes, assay.samples)
        matrix = matrix.turned() if transpose else matrix
        axis = axes.axis_of(matrix.values.columns)
        if axis is None or not axes.is_measured(axis):  # cells numbered from 0 keep their names
            return matrix
        return scans.from_rows(Table(matrix.values), matrix.values, matrix.outputs, axis, notes)
    refuse_layer(layer)
    inputs = tables_in(inputs, notes)
    if all(isinstance(item, Path) for item in inputs):
        return _from_pages([page for path in inputs for page in _pages_of(path, notes)], notes, transpose, convert)
    tables = (
        [read_whole(item, notes, transpose=transpose, convert=convert)]
        if isinstance(item, Path)
        else _from_table(read_table(item, notes), notes, transpose)
        for item in inputs
    )
    return together([(f"table {n}", parts) for n, parts in enumerate(tables, 1)], notes)


def _pages_of(path: Path, notes: Notes) -> list[Page]:
    """Of a workbook, the largest sheet; or every sheet that holds one spectrum, if most do."""
    pages = read_pages(path)
    lone = [page for page in pages if pages[1:] and _is_one_spectrum(page)]
    if len(lone) < max(len(pages) / 2, 2) or pages[0] not in lone:
        return [largest_of(pages, notes)]
    others = listing(page.worksheet for page in pages if page not in lone)
    notes.say(f"Took a spectrum from each worksheet of '{path.name}'{others and ' but '}{others}.")
    return lone


def _is_one_spectrum(page: Page) -> bool:
    narrow = sum(map(bool, page.sample[len(page.sample) // 2])) <= 3
    return narrow and any(means(AXIS, cell) for line in page.lines[:_PREAMBLE] for cell in page.cells(line))


def _from_pages(pages: list[Page], notes: Notes, transpose: bool | None, convert: bool) -> Annotated:
    """Sheets and tables of amounts often lie among the measurements."""
    sheets = [page for page in pages if pages[1:] and not jcampdx.is_jcamp(page) and is_sheet(page)]
    read, said = {}, defaultdict(list)
    for page, parts, own in _read_each([page for page in pages if page not in sheets] or pages, transpose):
        if TRANSMITTED in own.warnings or (parts[0].has_axis and _says_transmittance(page)):
            parts = [in_absorbance(part, notes, convert) for part in parts]
        read[page] = parts
        for fact in own.facts:
            said[tuple(fact.split(page.name, 1))].append(page.name)
    for around, names in said.items():  # once for all files
        notes.say((names[0] + (f" and {counted(len(names) - 1, 'other file')}" if names[1:] else "")).join(around))
    on_axis = {page: parts for page, parts in read.items() if parts[0].has_axis}
    kept = on_axis if 2 * len(on_axis) >= len(read) else read
    matrix = together(list(zip(_names_of(list(kept)), kept.values(), strict=True)), notes)
    unread = [page for page in pages if page not in kept]
    for page in [page for page in sheets if page in unread and not on_axis]:
        if n_listed(matrix.points.index, sheet := read_sheet(page, notes)):
            notes.say(f"Took {page.name} as a sample sheet.")
            assay = annotate(Assay(matrix.values.to_numpy().T, matrix.points, matrix.outputs), [sheet], notes)
            matrix = replace(matrix, points=assay.samples)
            unread.remove(page)
    if unread:
        notes.say(f"Took no values from {listing(page.path.name for page in unread)}, unlike the other files.")
    return matrix


def _names_of(pages: list[Page]) -> list[str]:
    """Instruments write a file for each sample, a worksheet, or a folder with files of one name."""
    files = [sample_name(page.path) for page in pages]
    if len({page.path for page in pages}) < len(pages):
        return [page.worksheet or file for page, file in zip(pages, files, strict=True)]
    folders = [page.path.absolute().parent for page in pages]
    return [folder.name for folder in folders] if len(set(files)) == 1 < len(set(folders)) else files


def _read_each(pages: list[Page], transpose: bool | None) -> Iterator[tuple[Page, list[Annotated], Notes]]:
    """Each page's matrices and notes. A form whose second column was all it gave is known from then on."""
    known: dict[object, tuple[Page, pd.Index, Notes]] = {}
    for page in pages:
        form, spectrum = (as_pairs(page) if pages[1:] and not jcampdx.is_jcamp(page) else None) or (None, np.empty(0))
        if form in known:
            first, axis, notes = known[form]
            parts = [Annotated.of(pd.DataFrame(spectrum[None], [sample_name(page.path)], axis))]
            yield page, parts, replace(notes, facts=[fact.replace(first.name, page.name) for fact in notes.facts])
            continue
        with Notes() as notes:
            parts = _read_sections(page, notes, transpose)
        values = parts[0].values
        is_alone = len(parts) == 1 and values.shape == (1, len(spectrum)) and parts[0].outputs.empty
        if form and is_alone and parts[0].has_axis and np.allclose(values, spectrum, atol=0):
            known[form] = page, values.columns, notes
        yield page, parts, notes


def _read_sections(source: Page, notes: Notes, transpose: bool | None) -> list[Annotated]:
    if jcampdx.is_jcamp(source):
        return [Annotated.of(values) for values in jcampdx.read_jcamp(source, notes)]
    blocks, parts = sections(source), []
    if below := int((source.numbers > blocks[-1].numbers[-1]).sum()):
        notes.say(f"Skipped {counted(below, 'line')} below the table in {source.name}.")
    for block in (blocks := readings(blocks, notes)):
        parts += _from_table(read_table(block, notes), notes, transpose, alone=len(blocks) == 1)
    names = [name for part in parts for name in part.values.index[:2]]
    if len(names) == len(blocks) > len(set(names)):  # one spectrum in each block, under one heading
        titles = titles_of(blocks) or [f"{name} {n}" for n, name in enumerate(names, 1)]
        parts = [Annotated.of(p.values.set_axis([t]), p.outputs) for p, t in zip(parts, titles, strict=True)]
    return parts


def _says_transmittance(page: Page) -> bool:
    lines = [line[:200] for line in page.lines[:_PREAMBLE]]
    top = "\n".join(line for line in lines if re.search("[%a-zA-Z]", line) and not means(AXIS, page.split(line)[0]))
    return bool(TRANSMITTANCE.search(top)) and not re.search(r"(?i)\babs(orbance)?\b|##YUNITS", top)


def _from_table(table: Table, notes: Notes, transpose: bool | None, alone: bool = True) -> list[Annotated]:
    """A lone spectrum is named for its file, if its table is `alone` there."""
    values, about = gene_values(table, notes)
    if transpose is None:
        down = axes.runs_down(table, values)
        transpose = _genes_in_columns(table, values) if down is None else down
        if transpose and values.shape[1] > 1 and not any(map(is_quantity, values.columns[:20])):
            what = "a spectrum" if down else "a gene"
            notes.say(f"Took each column of {table.name} as {what}. Set transpose=False to override.")
    if transpose and axes.lies_down(table.corner, values.index):
        return scans.from_columns(table, values, about, alone, notes)
    if not transpose and (axis := axes.axis_of(values.columns)) is not None:
        return [scans.from_rows(table, values, about, axis, notes)]
    matrix = Annotated.of(values, about, table.about(values.columns))
    return [matrix.turned() if transpose else matrix]


def _genes_in_columns(table: Table, values: pd.DataFrame) -> bool:
    """By the names on each side, or else by a corner such as 'sample' over many named columns."""
    if means(GENES, table.corner) or not table.has_header:
        return False
    if values.shape[1] <= max(len(values), _MANY_GENES) or are_barcodes(values.index):
        return are_barcodes(values.index)
    rows, columns = (
        sum(bool(ACCESSION.fullmatch(name) or _SYMBOL.fullmatch(name)) for name in map(str, some))
        for some in (names[:: len(names) // _JUDGED + 1] for names in values.axes)
    )
    of_samples = table.path and means(_SAMPLES, table.corner)
    return (columns > 2 and not rows) or bool(of_samples and not axes.is_smooth(values.to_numpy()))
