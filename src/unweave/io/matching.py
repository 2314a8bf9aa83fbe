"""Which row of a sheet is which sample: by name in any usual spelling, or by barcode within each GEM well."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product, takewhile
from typing import Any

import numpy as np
import pandas as pd

from unweave.io.table.words import as_names, means, plain
from unweave.messages import InputError, Notes, counted, listing
from unweave.screen.assay import BARCODE, FILE, RUN, are_barcodes

_CHANCE = 0.1  # wells share about 1% of their barcodes
_MOST_FILES = 20_000  # more names are those of cells
_RUNS = re.compile(r"(sample|run|lane|batch|library|channel|gemgroup|gemwell|origident|gsm)(id|name)?")
_FILE_PARTS = re.compile(
    r"^.*[/\\]|([._]?(Aligned|sorted|ReadsPerGene|quant)\w*|_S\d+(_L\d{3})?|_R[12](_001|(?=\.f))"
    r"|\.(out|bam|sam|cram|fastq|fq|gz|txt|tsv|genes|counts?|h5|h5ad))*$"
)


def _loosely(name: str) -> str:
    """As R spells it in a header ('X1.a' for '1-a'), and in any case."""
    return re.sub(r"^x(?=\d)", "", re.sub(r"[\W_]+", ".", name.casefold()))


def _spellings(names: pd.Index) -> Iterator[Callable[[str], str]]:
    """Ways to spell a name, from the strictest."""
    yield from (str, lambda barcode: barcode.removesuffix("-1"), _loosely)
    if len(names) > _MOST_FILES:
        return
    yield lambda file: _loosely(_FILE_PARTS.sub("", file))
    yield lambda file: re.sub(r"^(GSM\d+)[._].*", r"\1", file)  # GEO's files start with the accession
    yield lambda number: re.sub(r"(?<!\d)0+(?=\d)", "", _loosely(number))  # a spreadsheet drops the zeros of '007'
    words = [_loosely(name).split(".") for name in names]
    ends = [[""], [""]]
    for found, step in zip(ends, (1, -1), strict=True):
        for column in takewhile(lambda column: len(set(column)) == 1, zip(*(w[::step] for w in words), strict=False)):
            found.append(".".join([found[-1], column[0]][::step]))
    for before, after in list(product(*ends))[1:] if len(names) > 1 else ():
        yield partial(_without, before.strip(".") + ".", "." + after.strip("."))


def _without(before: str, after: str, name: str) -> str:
    """What all names begin or end with. A bare number that is left could be any replicate's."""
    part = _loosely(name).removeprefix(before).removesuffix(after)
    return _loosely(name) if part.isdigit() else part


def by_name(names: pd.Index, sheet: pd.DataFrame) -> tuple[Any, np.ndarray, np.ndarray]:
    """The column that lists most of the names, and numbers for its rows and for the names: equal if they match."""
    own, distinct = pd.factorize(names.astype(str))
    best: tuple[Any, np.ndarray, np.ndarray] = sheet.columns[0], np.full(len(sheet), -1), own
    most = 0
    measured = [c.dtype.kind == "f" and len(c) > 99 and (c != c.round()).mean() > 0.5 for _, c in sheet.items()]
    columns = [(name, *pd.factorize(as_names(cells))) for name, cells in sheet.loc[:, ~np.array(measured)].items()]
    for spell in _spellings(distinct):
        if not (wanted := distinct.map(spell)).is_unique:  # too loose: it merges samples
            continue
        for name, codes, cells in columns:
            places = np.where(cells != "", wanted.get_indexer(cells.map(spell)), -1)
            if (count := len(np.unique(places[places >= 0]))) > most:
                best, most = (name, places[codes], own), count
            if count == len(wanted) or (2 * count > len(sheet) and count == len(cells)):
                return best
    return best


def n_listed(names: pd.Index, sheet: pd.DataFrame) -> int:
    """How many of the names the sheet lists; 0 for so few that they may be targets among genes."""
    _, listed, own = by_name(names, sheet)
    count = int(np.isin(own, listed).sum())
    return count if count > min(len(names), len(sheet)) / 2 else 0


def match(samples: pd.DataFrame, pieces: list[pd.DataFrame], notes: Notes) -> tuple[Any, np.ndarray, np.ndarray]:
    """As `by_name`, for the pieces of a sheet one below the other, and for cells whose barcodes recur."""
    names, sheet = samples.index.astype(str), pd.concat(pieces, ignore_index=True)
    stating = [RUN, FILE, *(name for name in samples if names.has_duplicates and means(_RUNS, name))]
    run, own = next((name for name in stating if name in samples), None), np.arange(len(names))
    keys = [name for name in sheet if are_barcodes(names) and are_barcodes(pd.Index(sheet[name]))]
    for key in keys or ([by_name(names, sheet)[0]] if run and len(sheet) else []):
        listed, stated = as_names(sheet[key]), next((one for one in sheet if one != key and means(_RUNS, one)), None)
        if listed.equals(names):
            return key, own, own
        if len(pieces) == 1 and names.is_unique and run != RUN and (stated is None or listed.is_unique):
            places = names.get_indexer(listed)
            if (places >= 0).mean() > 0.9 or len(np.unique(places)) > 0.9 * len(names):
                return key, places, own
        lots = np.array([f"{piece.attrs.get('name', '')}{' ' * at}" for at, piece in enumerate(pieces, 1)], object)
        lots = lots.repeat(list(map(len, pieces))) + ("" if stated is None else as_names(sheet[stated]).to_numpy())
        runs = as_names(samples[run]).to_numpy() if run else np.full(len(names), "", object)
        if ((places := _by_barcode(names, runs, listed, lots, notes)) >= 0).any():
            return key, places, own
    return (keys[0], np.full(len(sheet), -1), own) if keys else by_name(names, sheet)


def _split(names: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Each name's barcode, and the rest, which marks its well: 'AAAC…' and 'day1_-1'."""
    for pattern in map(re.compile, (rf"(?s)(.*?)({BARCODE}|$)(.*)", r"(?s)()(.*?)(-\d+|)$")):
        before, barcodes, after = np.array([pattern.findall(name)[0] for name in names], object).reshape(-1, 3).T
        if len(set(before + after)) <= max(len(names) / 5, 2) and (barcodes != "").any():
            return barcodes, before + after
    return names.to_numpy(object), np.full(len(names), "", object)


def _by_barcode(cells: pd.Index, runs: np.ndarray, listed: pd.Index, lots: np.ndarray, notes: Notes) -> np.ndarray:
    """For each `listed` name its place among the `cells`, or -1.

    The cells fall into wells, by `runs` and by the marks on their names, and the listed ones into `lots` likewise.
    A lot goes with the well that has its barcodes. A barcode that could then be either of two cells is neither.
    """
    from scipy import sparse

    (own, own_marks), (barcodes, marks) = _split(cells), _split(listed)
    codes, distinct = pd.factorize(np.concatenate([own, barcodes]))
    own, barcodes = codes[: len(own)], codes[len(own) :]
    (well, well_names), (lot, lot_names) = pd.factorize(runs + "\n" + own_marks), pd.factorize(lots + "\n" + marks)
    in_well, in_lot = (
        sparse.csr_array((np.ones(len(group)), (group, code)), (group.max() + 1, len(distinct))).sign()
        for group, code in ((well, own), (lot, barcodes))
    )
    share = (in_lot @ in_well.T).toarray() / np.minimum.outer(in_lot.sum(axis=1), in_well.sum(axis=1))
    fits = share > max(min(share.max(), 0.6) / 2, _CHANCE)
    if (fits.sum(axis=0) > 1).any() or (fits.sum(axis=1) > 1).any():  # as when unfiltered lists hold every barcode
        sides = [[name.rsplit("\n", 1) for name in names] for names in (lot_names, well_names)]
        fits = _narrowed(fits, sides[0], sides[1], notes)
    rows = pd.DataFrame({"lot": lot, "barcode": barcodes}).reset_index(names="row")
    rows = rows.merge(pd.DataFrame(np.argwhere(fits), columns=["lot", "well"]))
    rows = rows.merge(pd.DataFrame({"well": well, "barcode": own}).reset_index(names="cell"))
    if (torn := rows["row"].duplicated(keep=False)).any():
        notes.say(
            f"Left {counted(rows['cell'][torn].nunique(), 'cell')} without annotations: each shares its barcode with "
            "a cell of another run, and the sheet does not say which is meant."
        )
    places = np.full(len(listed), -1)
    places[rows["row"][~torn]] = rows["cell"][~torn]
    return places


def _narrowed(fits: np.ndarray, lots: list[list[str]], wells: list[list[str]], notes: Notes) -> np.ndarray:
    """Where barcodes do not tell: by a run's name, by equal marks, or by the order."""
    runs = [re.compile(rf"{plain(run)}(?!\d)" if plain(run) else "(?!)") for run, _ in wells]
    named = [[bool(run.search(name)) for run in runs] for name in (plain(lot + mark) for lot, mark in lots)]
    for same in (named, [[mark == own for _, own in wells] for _, mark in lots]):
        narrow = fits & np.array(same)
        covered = narrow.any(axis=0).sum() == min(fits.any(axis=0).sum(), len(lots))
        if covered and narrow.sum(axis=1).max() == 1 < len(lots):
            return narrow
    if fits.sum(axis=1).max() == 1 or fits.sum(axis=0).max() == 1:
        return fits
    if len(lots) != len(wells):
        raise InputError(
            f"Cannot tell which runs ({listing(map(''.join, wells), 3)}) the annotations "
            f"({listing(map(''.join, lots), 3)}) belong to. Give one sheet for each run, in the runs' order."
        )
    notes.say("The runs have the same barcodes, so took their annotations in the order given.")
    return np.eye(len(lots), dtype=bool)
