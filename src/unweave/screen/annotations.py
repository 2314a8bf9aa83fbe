"""What a column of the annotations is, as far as its name and its values tell without the matrix."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from unweave.screen.columns import as_text

#: A "batch" or a "condition" is fixed before the perturbation, and what is "derived" follows from the response. A
#: "state" may be either, as may a column of an unknown name. "depth" and "guides" describe the sequencing.
Kind = Literal["guides", "depth", "state", "derived", "batch", "condition", "unknown"]

_KINDS: dict[Kind, str] = {
    "guides": r"guides?|s?g ?rnas?|sg|protospacer|moi|n ?perts|feature call|num (features|umis)|cas9|good coverage",
    "depth": r"n ?counts?|total (counts?|umis?|reads)|n ?umis?|umis?( counts?)?|lib(rary)? size|depth|size factors?"
    r"|n ?genes?|n ?features?|reads|lanes",
    "state": r"cell ?(type|state|cycle)s?|phase|(s|g2 ?m|doublet) score|state|lineage|annotations?|ontology"
    r"|percent|pct|mito|ribo",
    "derived": r"clusters?|leiden|louvain|snn|res \d+|mixscape|umap ?\d*|t ?sne ?\d*|pca? ?\d+|pseudotime|dpt|scores?"
    r"|signature|module|respon(se|der)|escap\w+|perturbed|efficiency",
    "batch": r"batch|gem ?group|lane|chip|channel|plate|run|rep|replicate|experiment|library|sample|orig ident|file"
    r"|flowcell|donor|patient|subject|individual|animal|mouse|litter|well|dish|clone|pool|hash(tag)?|hto",
    "condition": r"condition|treat(ment|ed)|stim\w*|induc\w+|dox\w*|drug|time ?(point)?|days?|hours?|min(ute)?s?|tissue"
    r"|medi(um|a)|cell ?line|sex|age|genotype",
}
_PATTERNS = {kind: re.compile(rf"\b({words})\d*\b") for kind, words in _KINDS.items()}
MISSING = "(missing)"
_MOST_NUMBERED_LEVELS = 12  # a column with more distinct numbers is a measurement, unless it is named like a batch


@dataclass(frozen=True)
class Annotation:
    name: str
    kind: Kind
    #: For each sample the number of its level, a missing value being a level too; or a measurement, which may be NaN.
    values: np.ndarray
    #: None for a measurement.
    levels: pd.Index | None

    @property
    def numeric(self) -> bool:
        return self.levels is None

    def named(self, samples: np.ndarray) -> pd.Index:
        """The level, or the measurement, of these samples."""
        return pd.Index(self.values[samples]) if self.levels is None else self.levels[self.values[samples]]


def kind_of(name: str) -> Kind:
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)).lower()
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.search(words)), "unknown")


def annotation(name: str, column: pd.Series, kind: Kind | None = None) -> Annotation:
    kind = kind or kind_of(name)
    if column.dtype.kind in "iuf":
        values = column.to_numpy(float, na_value=np.nan)
        values = np.where(np.isfinite(values), values, np.nan)
        distinct = pd.unique(values[~np.isnan(values)])
        numbered = kind == "batch" and not np.any(distinct % 1) and len(distinct) < len(values)
        if not numbered and len(distinct) > max(min(_MOST_NUMBERED_LEVELS, len(values) / 3), 2):
            return Annotation(name, kind, values, None)
    text = as_text(column, keep=("none", "None", "unknown", "Unknown"))
    if (text.codes < 0).any():
        return Annotation(name, kind, text.codes.astype(np.int64) + 1, text.categories.insert(0, MISSING))
    return Annotation(name, kind, text.codes.astype(np.int64), text.categories)


def crossed(*codes: np.ndarray) -> np.ndarray:
    """A number from 0 up for each combination of the codes, in their order."""
    combined = np.zeros(len(codes[0]), np.int64)
    for code in codes:
        combined = combined * (int(code.max(initial=0)) + 2) + code + 1
        if combined.max(initial=0) < 4 * len(combined):  # counting is then several times quicker than hashing
            combined = (np.cumsum(np.bincount(combined) > 0) - 1)[combined]
        else:
            combined = pd.factorize(combined, sort=True)[0]
    return combined


def first_places(codes: np.ndarray) -> np.ndarray:
    """Where each of the codes from 0 up first stands."""
    places = np.full(codes.max(initial=-1) + 1, len(codes))
    np.minimum.at(places, codes, np.arange(len(codes)))
    return places


def comparable(group: np.ndarray, batch: np.ndarray) -> np.ndarray:
    """For each sample, whether a chain of shared batches links its group to the first. The group -1 is left out."""
    width = batch.max() + 1
    groups, batches = np.divmod(pd.unique(group[group >= 0] * width + batch[group >= 0]), width)
    linked, count = np.arange(group.max() + 2) == groups.min(), 0
    while count < linked.sum():
        count = linked.sum()
        linked[groups[np.isin(batches, batches[linked[groups]])]] = True
    return linked[group]
