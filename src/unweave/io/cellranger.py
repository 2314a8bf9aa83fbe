"""Cell Ranger's feature-barcode matrices, as .h5 or as three Matrix Market files, and the files that go with them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unweave.io.files import ending, entries, read_text, reading
from unweave.io.guides import CALL, Calls, targets_in
from unweave.io.sheets import annotate, read_sheet, typed
from unweave.io.stored import open_root, sparse_parts
from unweave.messages import InputError, Notes, listing
from unweave.screen.assay import BARCODE, RUN, Assay

#: The folders between a run and its matrix: of count, aggr and multi, from version 2 on, and of STARsolo.
_INNER = re.compile(r"outs|count|per_sample_outs|.*_bc_matri(x|ces)(_mex)?|(.*Solo\.out)|Gene(Full\w*)?|filtered")
_OWN_WORDS = re.compile(
    r"(sample_)?((filtered|raw)_)?(feature|gene)_bc_(matrices_h5|matrices_mex|matri(x|ces))?|Solo\.out|filtered|raw(?![a-z])"
    r"|UniqueAndMult-[a-z]+|(un)?spliced|ambiguous|matrix|barcodes|cellnames|features|gene(s|names)|\.(mtx|tsv|csv|txt|h5|gz)\b",
    re.IGNORECASE,
)
_ROLE = re.compile(r".*(?:(?P<barcodes>barcodes|cellnames)|(?P<features>features|genes|genenames))", re.IGNORECASE)
_TEXT = (".tsv", ".csv", ".txt")
_SHEETS = re.compile(r"identit|meta|annot|guide|grna|calls|assign|label|pheno", re.IGNORECASE)


def matrices_of(path: Path) -> list[Path]:
    """The matrices that a path stands for: itself, the one that it goes with, or those in a folder or its runs."""
    if path.is_dir():
        if found := list(_below(path)):
            return found
        runs = [files for run in entries(path) if run.is_dir() and (files := list(_below(run)))]
        beside_tables = len(runs) == 1 and any(ending(file) in _TEXT for file in entries(path))
        return [] if beside_tables else list(chain.from_iterable(runs))
    if _is_mtx(path) or ending(path) == ".h5":
        return [path]
    if not (role := _role(path)):
        return []
    near = sorted(filter(_is_mtx, entries(path.parent)), key=lambda file: _key(file) != _key(path))
    return [file for file in near[:1] if path in _partners(file, role)]


def one_for_each_run(files: list[Path], notes: Notes) -> list[Path]:
    """Of the forms of one matrix, the filtered one that is quickest to read."""
    runs: dict[tuple[Path, str], list[Path]] = {}
    for file in dict.fromkeys(file.absolute() for file in files):
        runs.setdefault((_folders(file)[-1].resolve(), _key(file)), []).append(file)

    def rank(file: Path) -> tuple[bool, ...]:
        return _is_raw(file), _is_mtx(file), "matri" not in file.name, file.name[:7] != "spliced", file.suffix == ".gz"

    kept = [min(forms, key=rank) for forms in runs.values()]
    if others := [file.name for forms in runs.values() for file in forms if file not in kept]:
        notes.say(f"Read each run once, and not its other forms: {listing(dict.fromkeys(others), 4)}.")
    if raw := [file.name for file in kept if _is_raw(file)]:
        notes.warn(f"Most barcodes of a raw matrix ({listing(raw, 3)}) are empty droplets. Give the filtered one.")
    return kept


def read_run(path: Path, notes: Notes) -> Assay:
    """All features' counts. Each cell has the name of its run, and what aggr was told of its GEM well."""
    counts, barcodes, features = _read_mtx(path) if _is_mtx(path) else _read_h5(path)
    for reference in _near(path, "feature_reference.csv") if "target_gene_name" not in features else ():
        targets = targets_in(read_sheet(reference, notes).rename(columns=str.lower).set_index("id"))
        features["target_gene_name"] = features["id"].map(targets)
    kinds = features.get("feature_type", pd.Series("Gene Expression", features.index))
    names = features["name"].where(kinds != "CRISPR Guide Capture", features["id"])  # as the calls name a guide
    genes = features.drop(columns="name").rename(columns={"id": "gene_id"}).set_axis(names.to_numpy())
    name = _key(path) or _folders(path)[-1].name
    assay = Assay(counts, pd.DataFrame({RUN: name}, barcodes), genes)
    wells = pd.Index([barcode.rpartition("-")[2] if "-" in barcode else "1" for barcode in barcodes])
    if not wells.unique().str.isdigit().all() or wells.nunique() in (1, len(wells)):
        return assay
    samples = pd.DataFrame({RUN: f"{name}-" + wells}, barcodes)
    for table in (read_sheet(file, notes) for file in _near(path, "aggregation.csv")):
        if wells.astype(int).isin(range(1, len(table) + 1)).all():  # the wells are numbered as its rows
            notes.say("Took the names of the GEM wells, and what else is known of them, from 'aggregation.csv'.")
            table = table.drop(columns=["molecule_h5", "sample_outs"], errors="ignore").iloc[wells.astype(int) - 1]
            samples = typed(table).rename(columns={table.columns[0]: RUN, "batch": "aggr_batch"}).set_axis(barcodes)
    return replace(assay, samples=samples)


def calls_near(path: Path, run: Assay, counted: Calls | None) -> Calls | None:
    """Cell Ranger's own calls if they lie near the matrix, or else those that were `counted`."""
    files = _near(path, "protospacer_calls_per_cell.csv")

    def read(notes: Notes) -> pd.Series:
        notes.say(f"Took the guide calls from '{files[0]}'.")
        return annotate(run, [read_sheet(files[0], notes)], notes, [CALL]).samples[CALL]

    return Calls(read, counted.targets if counted else {}) if files else counted


def _near(path: Path, name: str) -> list[Path]:
    """The file, if any: where Cell Ranger puts it, or beside the matrix under the same prefix, as GEO keeps it."""
    folders = [inner for folder in _folders(path) for inner in (folder, folder / "crispr_analysis") if inner.is_dir()]
    found = (file for folder in folders for file in entries(folder) if name in file.name)
    return [file for file in found if _own_part(file.name.partition(name)[0]) == _key(path)][:1]


def sheets_in(folder: Path, cells: pd.Index, notes: Notes) -> list[Path]:
    """The folder's tables that are named like annotations and list some of the cells."""
    tables = [file for file in entries(folder) if ending(file) in _TEXT and not (_role(file) or _is_mtx(file))]
    tables = [file for file in tables if not re.search("protospacer|feature_ref|aggregation|summary|config", file.name)]
    barcodes = set(re.findall(BARCODE, " ".join(cells))) if tables else set()
    named = [file for file in tables if _SHEETS.search(file.name)]
    if sheets := [file for file in named if barcodes.intersection(re.findall(BARCODE, read_text(file, 1 << 16)))]:
        notes.say(f"Took {listing((file.name for file in sheets), 4)} as annotations of the cells.")
    if others := [file.name for file in tables if file not in sheets]:
        notes.say(f"Did not read {listing(others, 4)}. Give any sample sheet among them by its name.")
    return sheets


def _below(folder: Path) -> Iterator[Path]:
    for file in entries(folder):
        if file.is_dir():
            yield from _below(file) if _INNER.fullmatch(file.name) or _has_named_folders(folder) else ()
        elif _is_mtx(file) or (ending(file) == ".h5" and ("_bc_matri" in file.name or _groups_in(file))):
            yield file


def _has_named_folders(folder: Path) -> bool:
    """One for each sample of multi, or for each genome in version 2."""
    return folder.name == "per_sample_outs" or "_bc_matrices" in folder.name


def _folders(path: Path) -> list[Path]:
    """From the matrix's own folder up to that of its run."""
    folders = [path.absolute().parent]
    while _INNER.fullmatch(folders[-1].name) or "_bc_matrices" in folders[-1].parent.name:
        folders.append(folders[-1].parent)
    return folders


def _is_mtx(path: Path) -> bool:
    return re.search(r"\.mtx(\.txt)?(\.gz)?$", path.name, re.IGNORECASE) is not None


def _is_raw(path: Path) -> bool:
    return any(re.search(r"(?<![a-z])raw(?![a-z])", part.name) for part in [path, *_folders(path)[:-1]])


def _key(path: Path) -> str:
    """What the files of one run have in common: 'GSM1' of 'GSM1_matrix.mtx.gz', and of 'GSM1_raw_gene_bc_matrix/…'."""
    prefixes = [folder.name for folder in _folders(path)[:-1] if re.search("_bc_matri|Solo", folder.name)]
    return _own_part("_".join([*prefixes, path.name]))


def _own_part(name: str) -> str:
    return re.sub(r"[._ ]+", "_", _OWN_WORDS.sub("", name)).strip("_-")


def _role(path: Path) -> str | None:
    found = _ROLE.match(path.name)
    return found.lastgroup if found and ending(path) in _TEXT and not _is_mtx(path) else None


def _partners(matrix: Path, role: str) -> list[Path]:
    """The run's own file of barcodes or features, or the one that all runs in the folder share."""
    files = [file for file in entries(matrix.parent) if _role(file) == role]
    own = [file for file in files if _key(file) == _key(matrix) and _is_raw(file) == _is_raw(matrix)]
    return own or (files if len(set(map(_key, files))) == 1 else [])


def _groups_in(path: Path) -> list[str]:
    with open_root(path) as file:
        return [name for name, one in file.items() if not hasattr(one, "dtype") and {"indptr", "barcodes"} <= {*one}]


def _read_h5(path: Path) -> tuple[Any, pd.Index, pd.DataFrame]:
    if len(groups := _groups_in(path)) != 1:
        raise InputError(f"'{path}' is no AnnData, and not one Cell Ranger matrix. Give the filtered matrix.")
    with open_root(path) as file:
        group = file[groups[0]]
        fields = group.get("features") or {"id": group["genes"], "name": group["gene_names"]}  # before version 3
        wanted = [key for key in ("id", "name", "feature_type", "target_gene_name") if key in fields]
        features = pd.DataFrame({key: fields[key].asstr("utf-8")[:] for key in wanted})
        barcodes = pd.Index(group["barcodes"].asstr("utf-8")[:], dtype=object)
        return sparse_parts(path.resolve(), groups[0], group, (len(barcodes), len(features))), barcodes, features


def _read_mtx(path: Path) -> tuple[Any, pd.Index, pd.DataFrame]:
    from scipy.io import mmread

    barcodes, features = (_rows(path, role) for role in ("barcodes", "features"))
    with reading(path, ValueError, OverflowError):
        counts = sparse.coo_array(mmread(path, spmatrix=False)).T
    for turned in (counts, counts.T):  # other pipelines write a row for each cell, or a header above the names
        headers = np.array([len(barcodes), len(features)]) - turned.shape
        if np.isin(headers, (0, 1)).all():
            features = features[headers[1] :].rename(columns={0: "id", 1: "name", 2: "feature_type"}).iloc[:, :3]
            features = features if "name" in features else features.assign(name=features["id"])
            return turned.tocsr(), pd.Index(barcodes[0][headers[0] :].to_numpy(), dtype=object), features
    raise InputError(
        f"'{path}' has {counts.shape[1]:,} rows and {counts.shape[0]:,} columns, but beside it are "
        f"{len(features):,} features and {len(barcodes):,} barcodes. Give the three files of one run."
    )


def _rows(matrix: Path, role: str) -> pd.DataFrame:
    if not (files := _partners(matrix, role)):
        raise InputError(f"'{matrix}' needs {role}.tsv (or {role}.tsv.gz) beside it. Put the three files together.")
    lines = read_text(files[0]).replace('"', "").strip("\n").split("\n")
    rows = [line.split("\t" if "\t" in lines[-1] else ",") for line in lines]
    numbered = len(rows[-1]) > 1 and rows[-1][0] in (str(len(rows) - 2), str(len(rows) - 1))  # by pandas or R
    return pd.DataFrame([row[numbered:] for row in rows])
