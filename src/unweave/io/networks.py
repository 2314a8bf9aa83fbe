"""Networks from edge lists, matrices and gene sets."""

import io
import json
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unweave.io import edge_lists
from unweave.io.files import as_inputs, ending, read_bytes, read_text
from unweave.io.table.labels import Table, read_table
from unweave.io.table.numerals import is_number
from unweave.io.table.page import Page, as_page, read_page
from unweave.io.table.words import GENES, means
from unweave.messages import InputError, Notes, counted

#: A matrix of p-values lists every pair. Those above this are no edges.
WEAKEST_BINDING = 0.05

_FAR_FEWER = 0.7
_REGULATORS = re.compile(r"(tf|regulator|source|transcriptionfactor|perturbation|from)s?")
_TRUTH = re.compile(r"\b(?:(true)|false)\b", re.IGNORECASE)
_REGULON = re.compile(r"(.+?)_?\(([+-])\)(?:_?\(\d+g\))?")
_PAIRED = re.compile(r"\('([^']+)'\)?, ")  # also as np.str_('TP53')
_TARGETS = re.compile(rf"{GENES.pattern}|target(gene)?s?|outputs?|to")


def read_edges(data: Any, notes: Notes) -> pd.DataFrame:
    """`source, target, weight` (NaN where the sign is unknown), and `confidence`, `score` or `pvalue` if given."""
    edges = pd.concat([_read(source, notes) for source in as_inputs(data)], ignore_index=True)
    if edges.empty:
        raise InputError("The network has no edge. Give a list of source and target, or a matrix that is not all 0.")
    if len(infinite := edges[np.isinf(edges["weight"])]):
        raise InputError("The edge from '{}' to '{}' has an infinite weight. Correct it.".format(*infinite.iloc[0]))
    return edges


def is_network(source: Any) -> bool:
    """Whether an input is plainly one. A matrix may as well hold measurements, and unheaded words be a sheet."""
    if not isinstance(page := source, Page):
        return isinstance(source, dict) or (isinstance(source, pd.DataFrame) and edge_lists.names_ends(source.columns))
    if ending(page.path) in (*_FORMATS, ".json", ".graphml"):
        return True
    sources_repeat = len({cells[0] for cells in page.sample}) < len(page.sample)
    is_bare = page.header_row(edge_lists.is_heading) is None
    ends = sources_repeat if is_bare else edge_lists.names_ends(page.header(edge_lists.is_heading))
    return any(test(page) for test, _ in _FORMATS.values()) or (ends and edge_lists.page_lists_edges(page))


def _read(source: Any, notes: Notes) -> pd.DataFrame:
    if isinstance(source, Path) and ending(source) in (".json", ".graphml"):
        source = _loaded(source)
    if hasattr(source, "is_multigraph"):
        rows = [{"source": start, "target": end} | about for start, end, about in source.edges(data=True)]
        return edge_lists.from_frame(pd.DataFrame(rows or {"source": [], "target": []}), notes)
    if isinstance(source, pd.DataFrame) and edge_lists.frame_lists_edges(source):
        return edge_lists.from_frame(source, notes)
    if isinstance(source, dict) and all(isinstance(genes, list | tuple | set) for genes in source.values()):
        return _from_sets([[name, *sorted(genes, key=str)] for name, genes in source.items()])
    if isinstance(source, Path):
        source = read_page(source, notes)
        formats = _FORMATS.get(ending(source.path), ()) or next((f for f in _FORMATS.values() if f[0](source)), ())
        if formats:
            return formats[1](source, notes)
        if edge_lists.page_lists_edges(source := _without_truth_values(source)):
            return edge_lists.from_page(source, notes)
    return _from_matrix(read_table(source, notes), notes)


def _loaded(path: Path) -> Any:
    import networkx

    try:
        if ending(path) == ".json":
            return json.loads(read_text(path))
        return networkx.read_graphml(io.BytesIO(read_bytes(path)))
    except (ValueError, SyntaxError, KeyError, RecursionError, networkx.NetworkXError) as error:
        raise InputError(f"Cannot read a network from '{path}' ({error}). Save it as a list of edges.") from error


def _without_truth_values(page: Page) -> Page:
    """A matrix of TRUE and FALSE as one of 1 and 0."""
    if not all(map(_TRUTH.fullmatch, page.sample[-1][1:] or [""])):
        return page
    text = _TRUTH.sub(lambda word: "1" if word[1] else "0", page.lines.text[1:].decode())
    return as_page(page.path, text, page.worksheet) or page


def _rows(page: Page, otherwise: str) -> list[list[str]]:
    """The cells of each line but remarks. In formats with rows of many lengths, any tab makes tabs the separator."""
    page = replace(page, separator="\t" if b"\t" in page.lines.text else otherwise)
    return [page.cells(line) for line in page.lines if line[0] != "#"]


def _is_sif(page: Page) -> bool:
    relations = [cells[1] for cells in page.sample if len(cells) > 2 and cells[0][:1] != "#"]
    ragged = len({len(cells) for cells in page.sample if cells[0][:1] != "#"}) > 1
    return ragged and bool(relations) and all(edge_lists.sign_of(w) is not None and w != "-" for w in relations)


def _from_sif(page: Page, notes: Notes) -> pd.DataFrame:
    """On each line a node, a relation and any number of targets; or a node alone."""
    is_csv = page.separator in ",;" and page.lines.text.count(b" ") < len(page.lines)
    rows = _rows(page, page.separator if is_csv else " ")
    if page.header_row(edge_lists.is_heading) is not None or all(len(cells) < 3 for cells in rows):
        return edge_lists.from_page(page, notes)
    if short := next((cells for cells in rows if len(cells) == 2), None):
        raise InputError(f"In {page.name}, '{' '.join(short)}' has no target. A line is: source, relation, targets.")
    if alone := sum(len(cells) == 1 for cells in rows):
        notes.say(f"Left out {counted(alone, 'node')} of {page.name} with no edge.")
    edges = [(cells[0], target, cells[1]) for cells in rows for target in cells[2:] if target]
    return edge_lists.from_frame(pd.DataFrame(edges, columns=["source", "target", "sign"]), notes, page.name)


def _is_gmt(page: Page) -> bool:
    """Long rows with no gap and no gene twice, each under a name of its own."""
    rows = [cells for cells in page.sample if len(cells) > 2]
    lengths = set(map(len, rows))
    distinct = all(0.9 * (len(cells) - 2) <= len(set(cells[2:]) - {""}) for cells in rows)
    worded = not any(is_number(cell) for cells in rows for cell in cells[2:50])
    identifiers = len(lengths) > 2 and all(not is_number(cells[1]) and cells[-1].isdigit() for cells in rows)
    long = len(rows) > 1 and (max(lengths) > 7 or len(lengths) > 2)
    named = len({cells[0] for cells in rows}) == len(rows) and page.header_row(edge_lists.is_heading) is None
    return long and named and distinct and (worded or identifiers)


def _from_gmt(page: Page, notes: Notes) -> pd.DataFrame:
    """On each line a name, a description and the genes; in GMX, in each column."""
    rows = _rows(page, page.separator)
    rows = list(map(list, zip_longest(*rows, fillvalue=""))) if ending(page.path) == ".gmx" else rows
    genes = {gene for cells in rows for gene in cells[2:] if gene}
    if not genes:
        raise InputError(f"'{page.path}' holds no gene set. A GMT line is a name, a description and genes, with tabs.")
    seconds = {cells[1] for cells in rows if cells[1:] and cells[1] not in (cells[0], "NA")}
    described = 4 * len(seconds & genes) <= len(seconds)
    notes.say(f"Took {page.name} as gene sets: a name, {'a description, ' if described else ''}and then genes.")
    # pySCENIC adds 'score=2.7', and Enrichr writes 'TP53,1.0'.
    members = ([re.sub(r",[\d.]+$", "", gene) for gene in cells[1 + described :] if "=" not in gene] for cells in rows)
    return _from_sets([[cells[0], *genes] for cells, genes in zip(rows, members, strict=True)])


def _from_sets(sets: list[list[Any]]) -> pd.DataFrame:
    """Each is a name and genes. pySCENIC's names, such as 'MYC(+)', give the sign."""
    signed = [(_REGULON.fullmatch(str(name)), str(name), genes) for name, *genes in sets]
    rows = [
        (found[1] if found else name, str(gene), float(found[2] + "1") if found else np.nan)
        for found, name, genes in signed
        for gene in genes
        if gene != ""
    ]
    return pd.DataFrame(rows, columns=["source", "target", "weight"]).astype({"weight": float})


def _from_motifs(page: Page, notes: Notes) -> pd.DataFrame:
    """pySCENIC's regulons: a row for each motif of a regulator, with a list of pairs of target and importance."""
    notes.say(f"Took {page.name} as pySCENIC's regulons, and joined the targets of each regulator's motifs.")
    rows = [re.split(r"[\t;,]", re.sub(r"\[\(.*\)\]|\{.*?\}|\"", "", line)) for line in page.lines]
    at = next((cells.index("TF") for cells in rows[:5] if "TF" in cells and "MotifID" in cells), 0)
    sets = [
        [cells[at].strip() + ("(-)" if "'repressing'" in line else "(+)"), *_PAIRED.findall(line)]
        for cells, line in zip(rows, page.lines, strict=True)
        if len(cells) > at
    ]
    return _from_sets(sets).drop_duplicates()


#: By the file's ending; or, under any name, by a test of its content.
_FORMATS: dict[str, tuple[Callable[[Page], bool], Callable[[Page, Notes], pd.DataFrame]]] = {
    "pySCENIC": (lambda page: "frozenset" in page.lines[-1] and "[(" in page.lines[-1], _from_motifs),
    ".sif": (_is_sif, _from_sif),
    ".gmt": (_is_gmt, _from_gmt),
    ".gmx": (lambda _: False, _from_gmt),
}


def _from_matrix(table: Table, notes: Notes) -> pd.DataFrame:
    values = _regulators_by_targets(table, notes)
    array = values.to_numpy()
    given = array[~np.isnan(array)]
    # Most pairs are no edge: 0 in a matrix of weights, and anywhere between 0 and 1 in one of p-values.
    fractions = given.size and given.min() >= 0 and given.max() <= 1 and not np.isin(given, (0, 1)).all()
    pvalues = fractions and np.quantile(given, 0.25) > WEAKEST_BINDING
    rows, columns = np.nonzero(array <= WEAKEST_BINDING if pvalues else np.nan_to_num(array))
    found = array[rows, columns]
    edges = pd.DataFrame({"source": values.index[rows].astype(str), "target": values.columns[columns].astype(str)})
    if pvalues:
        notes.say(f"Took the values of {table.name} as p-values, and kept the pairs up to {WEAKEST_BINDING}.")
        return edges.assign(weight=np.nan, pvalue=found)
    return edges.assign(weight=found) if (found < 0).any() else edge_lists.unsigned(edges, found, table.name, notes)


def _regulators_by_targets(table: Table, notes: Notes) -> pd.DataFrame:
    values, _ = table.split()
    if not table.has_row_names and table.has_header and len(values) == values.shape[1]:
        values.index = values.columns
    elif table.path and not (table.has_header and table.has_row_names):
        raise InputError(f"The matrix in {table.name} lacks names. Name its rows (targets) and columns (regulators).")
    told = means(_REGULATORS, table.corner) or means(_TARGETS, table.corner)
    square = not told and set(values.index) == set(values.columns)
    # Most genes have a regulator, and few have a target.
    n_rows, n_columns = (values.any(axis=1).sum(), values.any(axis=0).sum()) if square else values.shape
    clear = not square or min(n_rows, n_columns) < _FAR_FEWER * max(n_rows, n_columns) - 2
    in_rows = means(_REGULATORS, table.corner) if told else clear and n_rows < n_columns
    regulators, targets = ("rows", "columns") if in_rows else ("columns", "rows")
    notes.say(f"Took the {regulators} of {table.name} as the regulators, and its {targets} as their targets.")
    if not clear:
        notes.warn(
            f"The edges of {table.name}, a square matrix, may run the other way. "
            "Write 'source' or 'target' in its corner, to say what its rows are."
        )
    return values if in_rows else values.T
