"""Which guides each cell has, from their counts or from a list, and which genes those target."""

import re
from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from unweave.io.table.words import as_names, means
from unweave.messages import InputError, Notes, counted, listing
from unweave.screen.assay import GUIDE_JOINER, JOINER, Assay
from unweave.screen.views import gathered

#: In the name of a modality or of an entry of `obsm`.
GUIDE_MATRIX = re.compile(r"guide|grna|crispr|protospacer|gdo|^perturbations?$", re.IGNORECASE)
# Headings, the surest first.
TARGETS = [re.compile(r"(guide|s?grna|intended)?target(ed)?(gene)?(name|symbol)?s?|genetarget|perturbation|knockout")]
TARGETS += [re.compile(r"(perturbed)?gene(name|symbol)?s?|symbol"), re.compile(r"(target|gene|targetgene)ids?")]
GUIDES = [re.compile(r"featurecall|(guide|s?grna|protospacer|sg|oligo)s?(id|name|identity|call|assignment)")]
GUIDES += [re.compile(r"guides?|barcode|feature"), re.compile(r"(s?grna|protospacer)s?")]
_UMIS = [re.compile(r"(n|num)?(guide|s?grna)?umis?(counts?)?|counts?")]

#: The column of joined guides, as Cell Ranger heads it.
CALL = "feature_call"
_IGNORED = ("Ignore", "None")  # Cell Ranger's words for a guide that is to play no part, and for no guide
_FEWEST_UMIS = 3  # Cell Ranger's own floor for a call
_AMBIENT = 0.1  # with fewer entries than this below the floor, the guides have been called already


@dataclass(frozen=True)
class Calls:
    """The guides that came with a matrix. They label its cells unless something else does."""

    #: Gives each cell's guides, joined. That may take a pass over the matrix.
    read: Callable[[Notes], pd.Series]
    targets: Mapping[str, str] = field(default_factory=dict)
    #: The modality or the entry of `obsm` that held them.
    key: str = ""


def heading_of(table: pd.DataFrame, kinds: list[re.Pattern[str]]) -> str | None:
    return next((heading for words in kinds for heading in table.columns if means(words, heading)), None)


def targets_in(about: pd.DataFrame) -> dict[str, str]:
    """From a table that is indexed by guide."""
    heading = heading_of(about, TARGETS)
    known = pd.Series() if heading is None else about[heading].dropna().astype(str)
    return {str(guide): target for guide, target in known.items() if target}


def calls_of(assay: Assay, key: str = "", columns: np.ndarray | None = None) -> Calls:
    """From the counts of the guides that are an assay's features, or the chosen ones among them."""
    columns = np.ones(len(assay.genes), bool) if columns is None else columns
    about = assay.genes[columns].drop(columns=["gene_id", "gene_ids"], errors="ignore")  # these are the guides' own

    def read(notes: Notes) -> pd.Series:
        notes.say(f"Took each cell's guides from the counts of {len(about):,}, such as {listing(about.index[:3])}.")
        counts = gathered(assay.matrix, columns).tocoo()
        kept = _present(counts.row, counts.data, notes)
        guides = _joined(counts.row[kept], about.index.astype(str)[counts.col[kept]], len(assay.samples))
        return pd.Series(guides, assay.samples.index)

    return Calls(read, targets_in(about), key)


def calls_in(table: pd.DataFrame, key: str = "") -> Calls | None:
    """From a table of cells × guides, if it is one: of counts or marks, with each guide absent from many cells."""
    from scipy import sparse

    if table.shape[1] < 2 or any(kind.kind not in "biuf" for kind in table.dtypes):
        return None
    counts = sparse.vstack([sparse.csr_array(np.nan_to_num(cells.to_numpy(float))[None]) for _, cells in table.items()])
    if (counts.data < 0).any() or (counts.data % 1).any() or (counts >= _FEWEST_UMIS).mean(axis=1).max() > 0.9:
        return None
    return calls_of(Assay(counts.T, pd.DataFrame(index=table.index), pd.DataFrame(index=table.columns)), key)


def _present(cell: np.ndarray, umis: np.ndarray, notes: Notes) -> np.ndarray:
    """Which counts are not ambient. The cut lies midway, on a log scale, between 1 UMI and a cell's usual top guide."""
    if umis.max(initial=0) <= 1:
        return umis >= 0.5
    if np.mean(umis[umis > 0] < _FEWEST_UMIS) < _AMBIENT:
        return umis > 0
    tops = pd.Series(umis).groupby(cell).max()
    top = tops[tops >= min(_FEWEST_UMIS, tops.median())].median()
    cut = np.ceil(max(np.sqrt(top), min(_FEWEST_UMIS, top)))
    notes.say(f"Took a guide as present in a cell from {cut:.0f} UMIs; a cell's top guide usually has {top:.0f}.")
    return umis >= cut


def _joined(cell: np.ndarray, names: pd.Index, n_cells: int, joiner: str = GUIDE_JOINER) -> np.ndarray:
    """For each cell its distinct names, sorted and joined; or None."""
    codes, distinct = pd.factorize(names.where(names != ""), sort=True)
    pairs = np.unique((cell.astype(np.int64) * len(distinct) + codes)[codes >= 0])
    owners, starts = np.unique(pairs // max(len(distinct), 1), return_index=True)
    words, labels = distinct.astype(str).to_numpy()[pairs % max(len(distinct), 1)].tolist(), np.full(n_cells, None)
    labels[owners] = [joiner.join(words[a:b]) for a, b in zip(starts, [*starts[1:], len(words)], strict=False)]
    return labels


def joined_rows(
    table: pd.DataFrame, varying: pd.DataFrame, n_cells: int, named: Collection[str], notes: Notes
) -> dict[str, np.ndarray]:
    """The labels in a table with a row for each cell and guide, whose index numbers the cells."""
    target, guide = heading_of(varying, TARGETS) or heading_of(table, TARGETS), heading_of(varying, GUIDES)
    if (umis := heading_of(table.select_dtypes("number"), _UMIS)) is not None:
        if len(broken := table[umis][table[umis] > np.floor(table[umis])]):
            raise InputError(f"'{umis}' holds {broken.iloc[0]:g}, which is no count. Write thousands without a mark.")
        table = table[_present(table.index.to_numpy(), table[umis].fillna(1).to_numpy(), notes)]
    notes.say(f"Joined the rows of each cell, one for each '{guide or target}'.")
    wanted = {"perturbation": target, "guide" if target else CALL: guide}
    wanted |= {one: one for one in named if one in varying}
    cell = table.index.to_numpy()
    return {
        heading: _joined(cell, as_names(table[one]), n_cells, JOINER if one == target else GUIDE_JOINER)
        for heading, one in wanted.items()
        if one is not None
    }


def apart(call: str, known: Container[str]) -> list[str]:
    """The guides in a label, unless it is `known` as that of one construct."""
    return [call] if call in known else re.split(r"\s*(?:[|;,]|(?<!_)\+)\s*", call)


def labelled(calls: pd.Series, targets: Mapping[str, str], notes: Notes) -> dict[str, np.ndarray]:
    """The columns `perturbation` and `guide`. A guide whose target is not known stands for itself."""
    codes, distinct = pd.factorize(calls)
    lists = [apart(call, targets) for call in as_names(pd.Series(distinct))]
    call = np.repeat(np.arange(len(lists)), list(map(len, lists))).astype(int)
    which, guides = pd.factorize(pd.Index([name for names in lists for name in names], dtype=object))
    genes = pd.Index([targets.get(name, name) for name in guides], dtype=object)
    if targets and len(unknown := guides[~guides.isin(list(targets)) & ~genes.isin(_IGNORED)]):
        notes.say(
            f"Found no target for {counted(len(unknown), 'guide')}, so read it from the name: {listing(unknown)}."
        )
    if len(ignored := guides[genes == _IGNORED[0]]):
        notes.say(f"Passed over the guides whose target is 'Ignore': {listing(ignored)}.")
    kept = ~genes.isin(_IGNORED)[which]
    return {
        heading: _joined(call[kept], names[which[kept]], len(lists) + 1, joiner)[codes]
        for heading, names, joiner in (("perturbation", genes, JOINER), ("guide", guides, GUIDE_JOINER))
    }
