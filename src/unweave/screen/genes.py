"""The one matcher of names: a gene is found by any name that it has."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from unweave.messages import Notes, counted, listing
from unweave.screen.assay import Assay
from unweave.screen.blocks import Matrix, to_dense
from unweave.screen.scale import ADDITIVE, guess_scale
from unweave.screen.views import Parts, gathered, with_genes

#: Identifiers of Ensembl, FlyBase, WormBase, yeast, Arabidopsis, E. coli, RefSeq and the usual arrays.
ACCESSION = re.compile(
    r"(ENS[A-Z]*[GT]|FBgn|WBGene|AT\dG|[NX][MR]_|ILMN_)\d+(\.\d+)?|Y[A-P][LR]\d{3}[WC](-\w)?|b\d{4}|\w+_at"
)

_SYMBOLS = re.compile(r"(external.)?(gene|feature|hgnc|mgi)?[ ._]?(name|symbol|short_name)s?|genes?", re.IGNORECASE)
_OTHER_NAMES = re.compile(
    r"(?!chr|seq).*(name|symbol|id|aliase?|synonym|ensembl|entrez|orf|locus|gene)s?", re.IGNORECASE
)
_NAMES_OF_TARGETS = re.compile(r".*(gene|target|ensembl|symbol|alias).*", re.IGNORECASE)
_SEVERAL = re.compile(r"\s*(?:[|;]|,(?=\s*[A-Za-z])|///)\s*")
_WITH_ACCESSION = r"^ENS[A-Z]*G[\d.]+[_|: ]|[_|: ]ENS[A-Z]*G[\d.]+$|\|\d+$"  # ENSG00000141510_TP53, or TP53|7157


class Genes:
    """Looks a name up in the index, then in the annotations: exactly, or else in the one letter case that fits.

    Given the `values`, a name that several genes share leads to the most expressed of them; else to the first.
    """

    def __init__(self, annotations: pd.DataFrame | pd.Index, values: Matrix | None = None) -> None:
        table = pd.DataFrame(index=annotations) if isinstance(annotations, pd.Index) else annotations
        self._index = table.index.astype(str)
        self._columns = {
            str(name): _as_names(column)
            for pattern in (_SYMBOLS, _OTHER_NAMES)
            for name, column in table.items()
            if pattern.fullmatch(str(name)) and (column.dtype.kind not in "biuf" or "entrez" in str(name).lower())
        }
        if len(table) and re.search(_WITH_ACCESSION, self._index[-1]):
            self._columns.setdefault("symbol", self._index.str.replace(_WITH_ACCESSION, "", regex=True))
        self._symbols = next(filter(_SYMBOLS.fullmatch, self._columns), None)
        named = [self._index, *([self._columns[self._symbols]] if self._symbols else [])]
        repeated = np.any([names.duplicated(keep=False) & (names != "") for names in named], axis=0)
        self._order = np.arange(len(table)) if values is None else _by_expression(values, repeated)
        self._exact: dict[str, int] = {}
        for column in (self._index, *self._columns.values()):
            for place, name in zip(self._order.tolist(), column[self._order].tolist(), strict=True):
                self._exact.setdefault(name, place)
        for names in list(filter(_SEVERAL.search, self._exact)):
            for name in _SEVERAL.split(names):
                self._exact.setdefault(name, self._exact[names])
        self._exact.pop("", None)

    @cached_property
    def _loose(self) -> dict[str, int]:
        found: dict[str, int] = {}
        for name, place in self._exact.items():
            if found.setdefault(folded := _fold(name), place) != place:
                found[folded] = -1
        return found

    def places(self, names: Iterable[object]) -> np.ndarray:
        """The place of each name, or -1."""
        return np.array([self._place(str(name)) for name in names], int)

    def find(self, name: str) -> int | None:
        return place if (place := self._place(name)) >= 0 else None

    def __contains__(self, name: object) -> bool:
        return self._place(str(name)) >= 0

    def _place(self, name: str) -> int:
        return self._exact[name] if name in self._exact else self._loose.get(_fold(name), -1)

    def spellings(self, names: Collection[str]) -> dict[str, str]:
        """One letter case for each name: that of its gene, or else the first in the alphabet."""
        first = {name.upper(): name for name in [*sorted(names, reverse=True), *reversed(self._exact)]}
        return {name: name if name in self._exact else first[name.upper()] for name in names}

    def names(self, targets: Iterable[str], notes: Notes) -> pd.Index:
        """A distinct name for each gene."""
        names = self.like(targets, notes)
        if names.has_duplicates:
            repeated = names[names.duplicated()].unique()
            notes.say(
                f"Found {counted(len(repeated), 'gene name')} more than once ({listing(repeated)}). The most expressed "
                "row keeps the name, and the others are numbered, as in 'NAME (2)'."
            )
            names = pd.Index(
                [f"{name} ({k + 1})" if k else name for name, k in zip(names, self.turns(names), strict=True)]
            )
        return names.rename("gene")

    def like(self, wanted: Iterable[str], notes: Notes) -> pd.Index:
        """Each gene's name in the column that has the most of the `wanted` names; failing any, its symbol."""
        if not (folded := set(map(_fold, wanted))) or not self._columns:
            return self._index
        has = {name: len(folded.intersection(map(_fold, column))) for name, column in self._columns.items()}
        best, own = max(has, key=has.__getitem__), len(folded.intersection(map(_fold, self._index)))
        unreadable = ACCESSION.fullmatch(self._index[0]) or self._index[0].isdigit()
        if has[best] < own or (has[best] == own and not (best == self._symbols and unreadable)):
            return self._index
        notes.say(f"Named the genes by their '{best}'.")
        return self._columns[best].where(self._columns[best] != "", self._index)

    def turns(self, names: pd.Index) -> np.ndarray:
        """0 for the gene that a name leads to, 1 for the next of that name, and so on."""
        return (
            pd.Series(names[self._order], self._order).pipe(lambda s: s.groupby(s).cumcount()).sort_index().to_numpy()
        )


def name_genes(assay: Assay, wanted: Iterable[str], notes: Notes) -> Assay:
    """With the genes named like the `wanted` names, and each name once."""
    names = Genes(assay.genes).like(wanted, notes)
    genes = assay.genes.set_axis(names)
    if names.is_unique:
        return Assay(assay.values, assay.samples, genes)
    matrix, repeated = assay.matrix, names[names.duplicated()].unique()
    columns, first = pd.factorize(names)[0], Genes(names, matrix).turns(names) == 0
    if not (additive := guess_scale(matrix) in ADDITIVE):
        columns[~first] = -1
    how = "Summed the rows" if additive else "Kept the most expressed row"
    notes.say(f"{how} of {counted(len(repeated), 'repeated gene name')}: {listing(repeated)}.")
    merged = with_genes(matrix, columns)
    values = to_dense(merged) if isinstance(assay.values, np.ndarray) else merged
    return Assay(values, assay.samples, genes[first].reindex(names.unique()))


def match_targets(
    targets: dict[str, tuple[str, ...]],
    genes: Genes,
    gene_names: pd.Index,
    samples: pd.DataFrame,
    names: np.ndarray,
    perturbation: np.ndarray,
    notes: Notes,
) -> pd.DataFrame:
    """A row for each perturbation and target. `perturbation` is each sample's place in `names`."""
    places = {target: genes.find(target) for several in targets.values() for target in several}
    # A target under an old symbol is often there under its identifier too, in another column of the samples.
    unmatched = [k for k, name in enumerate(names) if targets.get(name) == (name,) and places[name] is None]
    rows = np.flatnonzero(np.isin(perturbation, unmatched))
    for column in samples:
        if len(rows) and _NAMES_OF_TARGETS.fullmatch(str(column)) and samples[column].dtype.kind not in "biuf":
            pairs = pd.DataFrame({"name": names[perturbation[rows]], "other": samples[column].to_numpy()[rows]})
            for name, other in pairs.drop_duplicates().drop_duplicates("name", keep=False).to_numpy():
                if places[name] is None:
                    places[name] = genes.find(str(other))

    matched = {target: "" if place is None else gene_names[place] for target, place in places.items()}
    if renamed := [f"{target} = {gene}" for target, gene in matched.items() if gene not in ("", target)]:
        notes.say(f"Matched {counted(len(renamed), 'target')} to a gene of another spelling: {listing(renamed)}.")
    if unmeasured := [target for target, gene in matched.items() if not gene]:
        notes.say(
            f"Found no measured gene for {counted(len(unmeasured), 'target')}: {listing(unmeasured, 4)}. "
            "Each stays as a source of effects, but the strength of its perturbation is unknown."
        )
    rows_of_table = [(name, target, matched[target]) for name, several in targets.items() for target in several]
    return pd.DataFrame(rows_of_table, columns=["perturbation", "target", "gene"])


def _by_expression(values: Matrix, repeated: np.ndarray) -> np.ndarray:
    """The genes in their order, but the repeated ones last, by their falling totals of absolute values."""
    totals = np.full(len(repeated), np.inf)
    if repeated.any():
        parts = values.parts()
        some = Parts(values.shape, values.by_gene, parts if values.by_gene else parts[:: len(parts) // 8 + 1])
        rows = gathered(some, repeated)
        totals[repeated] = np.bincount(rows.indices, np.nan_to_num(abs(rows.data), posinf=0), rows.shape[1])
    return np.argsort(-totals, kind="stable")


def _as_names(column: pd.Series) -> pd.Index:
    cells = column.astype(object).where(column.notna(), "").tolist()
    names = (f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip() for cell in cells)
    return pd.Index(["" if name in ("nan", "NA", "-", "---") else name for name in names], dtype=object)


def _fold(name: str) -> str:
    """Upper case, and an Ensembl identifier without its version."""
    name = name.strip().upper()
    return re.sub(r"(?<=\d)\.\d+$", "", name) if name.startswith("ENS") else name
