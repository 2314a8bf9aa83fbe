"""Sample sheets: tables that say what each sample is, matched to the samples by name."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unweave.io import guides
from unweave.io.files import as_inputs, stem
from unweave.io.guides import CALL, GUIDES, TARGETS, Calls, heading_of
from unweave.io.matching import by_name, match, n_listed
from unweave.io.table.labels import read_table
from unweave.io.table.numerals import as_numbers
from unweave.io.table.page import Page, largest_of, read_pages
from unweave.io.table.text import read_words
from unweave.io.table.words import GENES, LABELS, NAMES, OF_SAMPLES, SAMPLES, as_names, means, word_columns
from unweave.messages import InputError, Notes, counted, listing
from unweave.screen.assay import BARCODE, Assay, are_barcodes
from unweave.screen.genes import ACCESSION

_MOST_NUMERIC = 7  # columns of a sheet; a table with more measures genes, or guides
_MANY_CELLS = 100
#: What Seurat and scanpy measure of each cell, and what labs note of each sample.
QUALITY = re.compile(
    r"(log1p)?(n(count|feature|gene|umi)|totalcounts|percent|pct(counts|mt|mito|ribo)).*|.*(snnres|score|clusters?)\d*"
    r"|age|sex|depth|lib(rary)?size|sizefactor|leiden|louvain"
)
_TRUTH = {"TRUE": 1, "True": 1, "FALSE": 0, "False": 0}
_UNNAMED = re.compile(r"(unnamed0)?")
_LANES = re.compile(r"(lane|run|library)(id|name)?")


def is_sheet(page: Page) -> bool:
    """Whether a file describes samples, as opposed to measuring genes."""
    header, (words, numbers) = page.header(_is_heading), word_columns(page.sample)
    of_genes = numbers and (page.lines[-1].startswith("__") or ACCESSION.fullmatch(header[0]))
    if of_genes and page.header_row(_is_heading) is None:
        return False  # one sample's counts, beside the genes' symbols
    of_samples = any(means(SAMPLES, heading) for heading in header)
    if any(means(GENES, heading) for heading in header[:2]) and not of_samples:
        return numbers == 0 and words >= 2  # guides and their targets
    has_label = of_samples and any(means(LABELS, heading) for heading in header[1:])
    return numbers - sum(means(QUALITY, heading) for heading in header) <= _MOST_NUMERIC and (words >= 2 or has_label)


def has_labels(sheet: pd.DataFrame) -> bool:
    return any(means(LABELS, heading) or means(GENES, heading) for heading in sheet.columns)


def read_sheet(source: Any, notes: Notes) -> pd.DataFrame:
    """Every cell as it is written. The first row of a file becomes the columns' names, though it may be a sample's."""
    if isinstance(source, pd.Series | dict) or (isinstance(source, np.ndarray) and source.ndim == 1):
        labels = pd.Series(source).rename(getattr(source, "name", None) or "perturbation")
        return labels.reset_index(allow_duplicates=True)
    if isinstance(source, pd.DataFrame):
        return source if isinstance(source.index, pd.RangeIndex) else source.reset_index(allow_duplicates=True)
    if isinstance(source, Path):
        pages = read_pages(source)
        source = largest_of(list(filter(is_sheet, pages)) or pages, notes)
    if not isinstance(source, Page):
        raise InputError(f"Cannot read a sample sheet from a {type(source).__name__}. Give a path or a DataFrame.")
    words, numbers = word_columns(source.sample)
    if words <= 1 and numbers > _MOST_NUMERIC:
        sheet = read_sheet(read_table(source, notes).cells, notes)
    else:
        cells = read_words(source, _is_heading)
        header = cells.iloc[0].tolist()
        if header[0] and not header[-1] and (cells.iloc[1:, -1] != "").all() and not means(SAMPLES, header[0]):
            header = ["", *header[:-1]]  # R writes no cell above the row names
        sheet = cells[1:].set_axis(header, axis=1).mask(lambda table: table == "")
    sheet.attrs["name"] = f"{source.path.parent.name}/{stem(source.path)}"
    return sheet


def with_sheets(assay: Assay, samples: Any, notes: Notes) -> Assay:
    """With what a user gave as `samples`."""
    return assay if samples is None else annotate(assay, [read_sheet(one, notes) for one in as_inputs(samples)], notes)


def annotate(
    assay: Assay, sheets: Iterable[pd.DataFrame], notes: Notes, named: Collection[str] = (), calls: Calls | None = None
) -> Assay:
    """With the sheets' columns, which replace any of the same name. Columns that are `named` keep their headings.

    Sheets with the same headings are pieces of one. A sheet that lists no sample may list the levels of a column that
    is there by then, such as runs or guides.
    """
    samples, alike, later = assay.samples, dict[frozenset[object], list[pd.DataFrame]](), []
    for sheet in (_upright(sheet, samples.index, named, notes) for sheet in sheets):
        alike.setdefault(frozenset(sheet.columns), []).append(sheet)
    given: set[str] = set()
    for pieces in alike.values():
        if (added := _of_samples(samples, pieces, named, notes)) is None:
            later.append(pd.concat(pieces))
        else:
            for name in given.intersection(added.columns):  # an earlier sheet may list other samples
                added[name] = np.where(added[name].isna(), samples[name], added[name])
            samples, given = _with(samples, added), given.union(added.columns)
    targets, copies = dict(calls.targets) if calls else {}, list[str | None]()
    column = CALL if CALL in samples and not heading_of(samples, TARGETS) else None
    if calls and (calls.key in named or not _has_targets(samples, assay.genes.index)):
        samples, column, copies = samples.assign(**{CALL: calls.read(notes).to_numpy()}), CALL, [calls.key]
    for sheet in later:
        name, about = _of_levels(samples, sheet, notes)
        if heading_of(samples[[name]], GUIDES) and (known := guides.targets_in(about)):
            column, targets, copies = name, targets | known, [*copies, heading_of(about, TARGETS)]
        else:
            samples = _with(samples, typed(about).reindex(as_names(samples[name])).set_axis(samples.index))
    if column is not None:
        labels = guides.labelled(samples[column], targets, notes)
        labels |= {name: labels["perturbation"] for name in named if name in copies}
        spare = [name for name in (CALL, "num_features", "num_umis") if name in samples and name not in named]
        samples = samples.drop(columns=spare).assign(**labels)
    return replace(assay, samples=samples)


def _with(samples: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([samples.drop(columns=added.columns, errors="ignore"), added], axis=1)


def _has_targets(samples: pd.DataFrame, genes: pd.Index) -> bool:
    names_genes = any(column.isin(genes).any() for name, column in samples.items() if means(LABELS, name))
    return names_genes or heading_of(samples, TARGETS + GUIDES[:1]) is not None


def _upright(sheet: pd.DataFrame, names: pd.Index, named: Collection[str], notes: Notes) -> pd.DataFrame:
    """With a header, distinct headings, a column of names, and a row for each sample."""
    origin, header = dict(sheet.attrs), sheet.columns.astype(str)
    is_numbered = len(sheet) == len(names) and all(str(name) == str(at) for at, name in enumerate(names))
    if is_numbered and n_listed(names, sheet) < len(names):
        notes.say("The samples have no names, so took the rows of the sample sheet in their order.")
        sheet = pd.concat([pd.DataFrame({"": names}), sheet.reset_index(drop=True)], axis=1)
    elif len(header) > 3 and sum(map(_is_heading, header)) < 2 and n_listed(names, pd.DataFrame(header)) > 2:
        sheet = sheet.set_index(sheet.columns[0]).T.reset_index(allow_duplicates=True)
    elif sum(map(_is_heading, header)) < 2 and _names_a_sample(header, names):
        numbered = [f"column {n + 1}" for n in range(len(header))]
        sheet = pd.DataFrame([list(header), *sheet.to_numpy().tolist()], columns=numbered)
        if len(header) == 2 and re.search(BARCODE, header[1]) and not re.search(BARCODE, header[0]):
            cells = sheet.iloc[:, 1].str.split(r",\s*")  # each guide with a list of its cells
            sheet = pd.DataFrame({"cell": cells, CALL: sheet.iloc[:, 0]}).explode("cell")
        elif len(header) == 2:
            sheet.columns = pd.Index(["sample", "perturbation"])
    if len(twice := [name for name in sheet.columns[sheet.columns.duplicated()] if not means(_UNNAMED, name)]):
        notes.say(f"Took only the first of the sample sheet's columns named {listing(twice)}.")
    sheet = sheet.loc[:, ~sheet.columns.duplicated()]
    known = any(_is_heading(str(heading)) or heading in named for heading in sheet.columns[1:])
    wide = not known and sheet.shape[1] > 3 and len(sheet) >= _MANY_CELLS
    if wide and (calls := guides.calls_in(typed(sheet.set_index(sheet.columns[0])))):
        sheet = as_sheets(calls, notes)[0]
    sheet.attrs = origin
    return sheet


def _names_a_sample(header: pd.Index, names: pd.Index) -> bool:
    if are_barcodes(names):
        return bool(header.str.contains(BARCODE).any())
    return n_listed(names, pd.DataFrame([header[:9]])) > 0


def as_sheets(calls: Calls, notes: Notes) -> list[pd.DataFrame]:
    """The cells' guides and, if they are known, the guides' targets."""
    cells = calls.read(notes).rename_axis("cell").reset_index(name=CALL)
    return [cells, pd.DataFrame(calls.targets.items(), columns=["guide", "target"])] if calls.targets else [cells]


def _of_samples(
    samples: pd.DataFrame, pieces: list[pd.DataFrame], named: Collection[str], notes: Notes
) -> pd.DataFrame | None:
    """The sheet's columns with a row for each sample, or None if it names none."""
    names, sheet = samples.index.astype(str), pd.concat(pieces, ignore_index=True)
    key, listed, own = match(samples, pieces, notes)
    if (listed < 0).all():
        return None
    if len(absent := names[~np.isin(own, listed)]):
        notes.say(f"The sample sheet lacks {counted(len(absent), 'sample')}: {listing(absent, 4)}.")
    if unused := sheet[key][listed < 0].nunique():
        notes.say(f"The data lack {counted(unused, 'sample')} of the sample sheet.")
    # A sheet may be keyed by the labels themselves, as when columns are named for their targets.
    spare = [name for name in sheet if means(_UNNAMED, name) or (name == key and not has_labels(sheet[[key]]))]
    table = typed(sheet.drop(columns=spare)[listed >= 0].set_axis(listed[listed >= 0]))
    if table.index.has_duplicates:
        table = _one_row_each(table, names[np.unique(own, return_index=True)[1]], named, notes)
    return table.reindex(own).set_axis(samples.index)


def _one_row_each(table: pd.DataFrame, names: pd.Index, named: Collection[str], notes: Notes) -> pd.DataFrame:
    """A cell may have a row for each guide, and a sample one for each of its files."""
    distinct = table.groupby(level=0).nunique()
    varying = table.loc[:, (distinct > 1).any()]
    constant = table.drop(columns=varying.columns).groupby(level=0).first()
    of_cells = len(names) >= _MANY_CELLS or are_barcodes(names)
    if (any if of_cells else all)(heading_of(varying, kinds) for kinds in (TARGETS, GUIDES)):
        labels = guides.joined_rows(table, varying, len(names), named, notes)
        return constant.reindex(range(len(names))).assign(**labels)
    if torn := [name for name in varying if name in named or (_is_heading(str(name)) and not means(_LANES, name))]:
        raise InputError(
            f"The sample sheet has differing rows for {listing(names[distinct.index[distinct[torn[0]] > 1]], 4)}, in "
            f"'{torn[0]}'. Keep one row for each sample, or leave the file out if it is no sample sheet."
        )
    if varying.shape[1]:
        notes.say(f"Left out columns of the sample sheet that differ within a sample: {listing(varying.columns)}.")
    return constant


def _of_levels(samples: pd.DataFrame, sheet: pd.DataFrame, notes: Notes) -> tuple[Any, pd.DataFrame]:
    """The samples' column whose levels the sheet lists, and the sheet by these levels."""
    sheet = sheet.drop_duplicates()
    keys = sheet.loc[:, [not cells.dropna().duplicated().any() for _, cells in sheet.items()]]
    whole = set(keys.to_numpy().flat)
    best: tuple[float, Any, Any, Any] = 0.5, None, None, None
    for name, column in samples.items():
        among = keys if column.dtype.kind not in "biuf" else keys.loc[:, keys.columns == name]
        levels = as_names(column.dropna().drop_duplicates()[: None if among.size else 0])
        if len(parts := pd.Index(sorted({part for level in levels for part in guides.apart(level, whole)}))):
            key, listed, _ = by_name(parts, among)
            share = (listed >= 0).sum() / min(len(parts), len(sheet)) + 0.01 * (name in (CALL, "guide"))
            if share > best[0]:
                best = share, name, key, sheet[listed >= 0].set_axis(parts[listed[listed >= 0]])
    if best[1] is None:
        raise InputError(
            f"No column of the sample sheet names the samples. They are {listing(samples.index, 4)}; the sheet's first "
            f"row is {listing(sheet.iloc[0] if len(sheet) else sheet.columns)}. Use the same names in both."
        )
    _, name, key, about = best
    notes.say(f"Joined a table to the samples by their '{name}', which it lists as '{key}'.")
    kept = [one for one in sheet if one != key and not means(_UNNAMED, one)]
    return name, about.loc[~about.index.duplicated(), kept]


def typed(table: pd.DataFrame) -> pd.DataFrame:
    """With the columns of numbers, and of TRUE and FALSE, as such. Codes such as '01' stay text."""
    table = table.copy(deep=False)
    for at, (_, cells) in enumerate(list(table.items())):
        if cells.dtype.kind != "O" or cells.dtype == "category":
            continue
        some = cells[:999].dropna().astype(str)
        if some.str.fullmatch(r"\d{3}").any() and some.str.fullmatch(r"[1-9]\d{0,2}(\.\d{3})*").all():
            cells = cells.astype(str).str.replace(".", "")  # beside 987, 1.234 has a mark between its thousands
        if cells.isin(_TRUTH).all():
            table.isetitem(at, cells.map(_TRUTH).to_numpy(bool))
        elif not some.str.match(r"0\d").any() and (found := as_numbers(cells)) is not None:
            whole = (abs(found) < 2**53).all() and (found == found.round()).all()
            table.isetitem(at, found.astype(np.int64) if whole else found)
    return table


def _is_heading(cell: str) -> bool:
    return bool(cell) and any(means(words, cell) for words in (NAMES, LABELS, OF_SAMPLES))
