"""Saving, loading and exporting results."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal, Protocol

import pandas as pd

from unweave.io.archive import FILE_NAME, archive_in, read_archive, write_archive
from unweave.io.export import FORMATS
from unweave.io.folder import Writer, write_file, write_folder
from unweave.io.tsv import write_tsv
from unweave.messages import InputError, listing
from unweave.result import Effects, Network, Programs, Result, Sources

REPORT_NAME = "report.html"

PathLike = str | os.PathLike[str]
Format = Literal["graphml", "sif", "dream", "tsv", "csv"]


class Tabulated(Protocol):
    def tables(self) -> Mapping[str, Any]: ...


def save(result: Tabulated, folder: PathLike, *, overwrite: bool = False) -> list[str]:
    """Write a result's tables, `report.html` and `result.h5ad` into `folder`, whole or not at all; return their names.

    Simulations, scores and checks write only their tables. A folder that has content is refused without `overwrite`;
    with it, only files that unweave wrote are replaced, and none that the result was read from.
    """
    writers: dict[str, Writer] = {}
    for name, table in result.tables().items():
        ending, write = ("tsv", write_tsv) if isinstance(table, pd.DataFrame) else ("h5ad", _write_anndata)
        writers[f"{name}.{ending}"] = partial(write, table)
    if isinstance(result, Effects | Network | Programs | Sources):
        writers |= {REPORT_NAME: partial(_write_page, result), FILE_NAME: partial(write_archive, result)}
    write_folder(Path(folder).expanduser(), writers, overwrite=overwrite, inputs=_read_for(result))
    return list(writers)


def load(folder: PathLike) -> Result:
    """The whole result that `save` or a command wrote into `folder`. Its `result.h5ad` alone will do too."""
    return read_archive(Path(folder).expanduser())


def write_report(result: Result | PathLike, path: PathLike | None = None, *, overwrite: bool = False) -> Path:
    """Write the report of a result as one HTML file, and return its path. For a saved result it goes beside that."""
    if path is None:
        saved = Path() if isinstance(result, Result) else Path(result).expanduser()
        path = (saved if saved.is_dir() else saved.parent) / REPORT_NAME
    path = Path(path).expanduser()
    write_file(path, partial(_write_page, opened(result)), overwrite=overwrite, inputs=_read_for(result))
    return path


def export(result: Result | PathLike, path: PathLike, *, format: Format | None = None, overwrite: bool = False) -> None:
    """Write the edges of a result, or of a saved one, for another tool.

    `format` is "graphml" or "sif" (Cytoscape), "dream" (a ranked list), "tsv" or "csv". Left out, it follows the
    file's ending: .graphml, .sif, .txt, .tsv or .csv.
    """
    path = Path(path).expanduser()
    by_ending = {ending: name for name, (ending, _) in FORMATS.items()}
    chosen = format.lower() if format else by_ending.get(path.suffix.lower())
    if chosen not in FORMATS:
        raise InputError(f"End the file's name in one of {listing(by_ending)}, or set format= to {listing(FORMATS)}.")
    write_file(path, partial(FORMATS[chosen][1], opened(result)), overwrite=overwrite, inputs=_read_for(result))


def opened(result: Result | PathLike) -> Result:
    return result if isinstance(result, Result) else load(result)


def _read_for(result: object) -> list[Path]:
    """The files that a result came from, which are never replaced."""
    if isinstance(result, str | os.PathLike):
        return [archive_in(Path(result).expanduser())]
    return [path for part in (result, getattr(result, "effects", None)) for path in getattr(part, "inputs", ())]


def _write_page(result: Result, path: Path) -> None:
    from unweave.report.page import render

    path.write_text(render(result), encoding="utf-8")


def _write_anndata(data: Any, path: Path) -> None:
    from anndata.io import write_h5ad

    write_h5ad(path, data, convert_strings_to_categoricals=False)
