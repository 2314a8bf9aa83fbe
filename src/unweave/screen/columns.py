"""Which annotations hold the labels and the guides."""

import re
from collections.abc import Container, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from unweave.messages import InputError, listing
from unweave.screen.labels import read_labels
from unweave.screen.names import find_controls
from unweave.screen.perturbations import named_controls

SAMPLE_NAMES = "sample names"
NONE = "none"

_LABELS = (
    *("perturbation", "target_gene", "gene_target", "target", "gene", "perturbed_gene", "condition", "knockout"),
    *("genotype", "strain", "label", "labels", "treatment", "group", "feature_call"),
)
_GUIDES = re.compile(r"(.*[ ._])?(guide|s?grna|sgid|protospacer|s[ih]rna|dose)s?([ ._]?(id|ids|name|identity|ab))?")
_JUDGED = 5_000  # of a column's labels, the commonest first
_BLANK = {"", "nan", "na", "n/a", "<na>", "none", "null", "unassigned", "unknown", "*"}


def as_text(column: pd.Series | pd.Index, keep: Container[str] = ()) -> pd.Categorical:
    """A column as sorted categories of trimmed text. Blanks, 'nan' and the like are missing, unless in `keep`."""
    codes, values = pd.factorize(column)
    texts = [str(int(v) if isinstance(v, float) and v.is_integer() else v).strip() for v in values.tolist()]
    categories = pd.Index(sorted({text for text in texts if text in keep or text.lower() not in _BLANK}), dtype=object)
    return pd.Categorical.from_codes(
        np.append(categories.get_indexer(pd.Index(texts, dtype=object)), -1)[codes], categories
    )


def column_named(samples: pd.DataFrame, name: str, option: str) -> pd.Series:
    """Exactly, or else the one that differs only in letter case and spacing."""
    alike = [other for other in samples if _folded(other) == _folded(name)]
    if name not in samples and len(alike) != 1:
        there = f"The columns are {listing(samples.columns, 20)}." if samples.shape[1] else "Give a sheet as samples=."
        raise InputError(f"{option}= names '{name}', but the samples have no such column. {there}")
    return samples[name if name in samples else alike[0]]


def _folded(name: object) -> str:
    return re.sub(r"[\s_.-]+", "", str(name).lower())


def find_labels(samples: pd.DataFrame, control: Sequence[str], genes: Container[str]) -> str:
    """The one column that holds controls and perturbations; failing that, the one with the most usual name."""
    columns = {
        str(name): as_text(column, control)
        for name, column in samples.items()
        if (control or column.dtype.kind not in "biuf") and column.dtype.kind != "f"
    }
    naming_genes = {}
    for name, column in columns.items():
        sizes = np.bincount(column.codes + 1, minlength=len(column.categories) + 1)[1:]
        values = column.categories[np.argsort(-sizes, kind="stable")].tolist()
        controls = named_controls(values, control) if control else find_controls(values[:_JUDGED], genes)
        if controls and len(controls) < len(values):
            meanings = read_labels([value for value in values if value not in controls][:500], controls, genes)
            naming_genes[name] = any(target in genes for meaning in meanings.values() for target in meaning.targets)
    best = sorted((name for name in naming_genes if naming_genes[name] == any(naming_genes.values())), key=_usualness)
    best = [name for name in best if _usualness(name) < _LABELS.index("condition")] or best
    if any(not _nested(columns[first], columns[second]) for first, second in combinations(best, 2)):
        raise InputError(f"Several columns could hold the labels: {_contents(columns, best)}. Choose one with labels=.")
    if best:
        return best[0]
    names = samples.index[:50_000].astype(str)
    usual = [name for name in sorted(columns, key=_usualness) if str(name).lower() in _LABELS]
    if not columns or (
        not usual and (named_controls(names.tolist(), control) if control else find_controls(names, genes))
    ):
        return SAMPLE_NAMES
    if usual:
        return usual[0]
    raise InputError(
        f"Found no column with {'the control ' + listing(control) if control else 'a control label'} among "
        f"{_contents(columns, list(columns))}. Name the column with labels= and its control with control=."
    )


def find_guides(samples: pd.DataFrame, labels: str, perturbation: np.ndarray) -> str | None:
    """A column of guides or doses that tells apart the samples of some perturbation."""
    for name in sorted(samples.columns, key=lambda name: len(str(name))):
        text = str(name).lower()
        if name != labels and _GUIDES.fullmatch(text) and not re.match(r"(n|num|number|total)[ ._]", text):
            guide = as_text(samples[name]).codes
            pairs = n_pairs(perturbation, guide)
            named_within = len(np.unique(guide)) <= 12
            if pairs > len(np.unique(perturbation)) and (named_within or pairs < 1.1 * len(np.unique(guide))):
                return name
    return None


def _usualness(name: str) -> int:
    return _LABELS.index(str(name).lower()) if str(name).lower() in _LABELS else len(_LABELS)


def n_pairs(first: np.ndarray, second: np.ndarray) -> int:
    """The number of distinct pairs of two codes, each from -1 up."""
    return len(pd.unique(first.astype(np.int64) * (int(second.max()) + 2) + second))


def _nested(first: pd.Categorical, second: pd.Categorical) -> bool:
    """Whether one column all but follows from the other, as a gene does from its guide."""
    both = (first.codes >= 0) & (second.codes >= 0)
    most = max(len(first.categories), len(second.categories))
    return bool(both.any()) and n_pairs(first.codes[both], second.codes[both]) <= 1.05 * most


def _contents(columns: dict[str, pd.Categorical], names: list[str]) -> str:
    return "; ".join(f"'{name}' ({listing(columns[name].categories, 4)})" for name in names[:12])
