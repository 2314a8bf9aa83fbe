"""What cells and headings mean: missing values, and the usual words of each field."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import zip_longest

import numpy as np
import pandas as pd

from unweave.io.table.numerals import MISSING, is_number

# Headings are matched whole, as `plain` spells them.
GENES = re.compile(
    r"(ensembl|entrez|hgnc|ncbi|external|systematic)?(gene|feature|probe|probeset|transcript|protein|orf|locus|symbol)s?"
    r"(id|name|symbol|tag)?s?|ensembl(id)?|entrez(id)?|idref|yorf|targetid"
)
SAMPLES = re.compile(
    r"(sample|cell|barcode|cellbarcode|library|run|strain|well|mixture|spectrum|scan|pixel|component|compound)s?"
    r"(id|name|no|number)?s?"
)
NAMES = re.compile(rf"{GENES.pattern}|{SAMPLES.pattern}|id|names?|index|rownames?|unnamed0|")
AXIS = re.compile(
    r"(ex|em|excitation|emission)?(wavel|wavenumber|lambda|λ).*|(raman|chemical)shift.*|(frequency|energy|2theta).*"
    r"|(wellenl|wellenzahl|longueurdonde|longituddeonda|xaxis).*|wave|wv?l|wn|mz|channel|band"
    r"|(wave|wl|wn|x|shift|ex|em|excitation|emission)?(nm|[uµμ]m|cm1|1cm|ppm|ev)"
)
#: What tells one spectrum of a series from the next, by the name that it goes by from here on.
PLACES = {
    "time": re.compile(
        r"(t|rt|zeit|(r|retention|ret|elapsed|reaction)?time)(in)?"
        r"([mµμ]?s|(milli)?sec(onds)?|min(utes)?|h(ours)?|hhmmss)?|minutes|seconds"
    ),
    "x": re.compile(r"(column|col|map|stage|pos|position)?x(axis|pos|position|coord|coordinate)?([uµμm]m|px)?"),
    "y": re.compile(r"(row|map|stage|pos|position)?y(axis|pos|position|coord|coordinate)?([uµμm]m|px)?"),
    "run": re.compile(r"run|injection"),
}
SERIES = re.compile(
    "|".join(words.pattern for words in PLACES.values())
    + r"|z([uµμm]m)?|temperatur.*|tempc?|tº?c|ph|potential.*|conc(entration.*)?"
    + r"|(scan|spectrum|frame|cycle)(no|nr|number)?"
)
UNITS = re.compile(
    r"[\[(].*[\])]|%?[TR]%?|(?i:nm|[uµ]m|1/cm|cm.?-1|a\.? ?u\.?|mau|abs\.?|a|od|rfu|counts|cps|s|min|°c)"
)
LABELS = re.compile(
    r"(perturbation|perturbed|target|condition|genotype|strain|knockout|knockdown|guide|sgrna|grna|sirna|shrna|"
    r"treatment|label|group)s?(gene)?(id|name)?"
)
TOTALS = re.compile(r"(grand)?totals?|sum|mean|average")
#: Columns that describe a sample, or a gene, even where they hold numbers.
OF_SAMPLES = re.compile(r"(batch|rep|replicate|lane|plate|donor|day|time|timepoint|dose|gemgroup|eweight)(id)?")
OF_GENES = re.compile(
    rf"(gene|(entrez|ncbi|hgnc)(gene)?|probe|feature)id|entrez|{TOTALS.pattern}"
    r"|(gene)?(chr|chrom|chromosome|start|end|strand)(name|position)?|seqnames|width|gweight|description|copies"
    r"|n(proteotypic)?sequences"
    r"|(gene|eff|effective|transcript|exonic)?length(bp)?|gc|.*(gccontent|detection(pval(ue)?)?\d*|beadstderr|nbeads)"
    r"|basemean|aveexpr|logcpm|lfcse|(adj)?pval(ue)?|padj|qval(ue)?|fdr"
)
#: Columns that are named for what was measured, and not for a sample or a gene.
COUNTS = re.compile(r"(raw|read|est|expected)?counts?|(num|n)?(reads|umis|features)|unstranded")
QUANTITY = re.compile(rf"{COUNTS.pattern}|[tc]pm|[fr]pkm|isopct|value|expression|intensity|log2?(fc|foldchange|ratio)")

_OUTER = 100
_MARKS = re.compile(r"[\W_]+")
_ON_AXIS = re.compile(
    r"(?i:(?:x|wl|wn|nm|n?ir|spc|spectra|λ|m[/.]?z|wave(?:length|number)|(?:a|abs|od)(?=[ _.]?\d{3}))[ _.:=]?)?"
    r"([-−]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?)[ _.]?(?i:[\[(]?(?:nm|cm.?1|1/cm|ppm|m/z)[\])]?)?"
)


@lru_cache(maxsize=1 << 17, typed=True)  # each heading is asked many things
def plain(heading: object) -> str:
    """'Gene ID' and 'gene_id' as 'geneid'."""
    return _MARKS.sub("", str(heading).casefold())


def means(words: re.Pattern[str], heading: object) -> bool:
    return words.fullmatch(plain(heading)) is not None


def which_mean(words: re.Pattern[str], headings: pd.Index | list[str]) -> np.ndarray:
    """Annotations reach to a table's sides, so a wide one that has none there is not searched."""
    outer = [*headings[:_OUTER], *headings[-_OUTER:]] if len(headings) > 10 * _OUTER else None
    if _is_numeric(headings) or (outer and not which_mean(words, outer).any()):
        return np.zeros(len(headings), bool)
    return np.array(list(map(words.fullmatch, map(plain, headings))), bool)


def _is_numeric(names: object) -> bool:
    return isinstance(names, pd.Index | np.ndarray) and names.dtype.kind in "iuf"


def as_names(cells: pd.Series) -> pd.Index:
    """As trimmed text: '' for what is missing, and '7157' for an identifier that was taken for a float."""
    if cells.dtype == object and pd.api.types.infer_dtype(cells, skipna=False) == "string":
        return pd.Index(np.fromiter(map(str.strip, cells.tolist()), object), dtype=object)
    codes, distinct = pd.factorize(cells)
    spelt = [f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip() for cell in distinct.tolist()]
    return pd.Index(np.array([*spelt, ""], object)[codes], dtype=object)


def word_columns(rows: list[list[str]]) -> tuple[int, int]:
    """How many columns hold mostly words, and how many mostly numbers. The first row may be a header."""
    columns = [
        [cell for cell in column if cell not in MISSING or cell == "-"]
        for column in zip_longest(*rows[1:] or rows, fillvalue="")
    ]
    worded = [2 * sum(map(is_number, column)) <= len(column) for column in columns if column]
    return sum(worded), len(worded) - sum(worded)


def positions(names: Iterable[object]) -> np.ndarray:
    """Where each name lies on an axis: 400 for '400', '400,0', '400 nm' or R's 'X400', and NaN for other names."""
    if _is_numeric(names):
        return np.where(np.isfinite(numbers := np.asarray(names, np.float64)), numbers, np.nan)
    codes, distinct = pd.factorize(np.fromiter(names, object))
    with suppress(ValueError, TypeError):  # mostly they are plain numbers
        if "_" not in "".join(distinct) and np.isfinite(numbers := distinct.astype(np.float64)).all():
            return np.append(numbers, np.nan)[codes]
    found = (_ON_AXIS.fullmatch(str(name)) for name in distinct)
    spelt = [match[1].replace(",", ".").replace("−", "-") if match else "nan" for match in found]
    return np.nan_to_num(np.array([*spelt, "nan"], np.float64), nan=np.nan, posinf=np.nan, neginf=np.nan)[codes]


def is_monotone(values: np.ndarray) -> bool:
    """Whether the values rise, or fall, at nearly every step: an axis may repeat a point, or join two detectors."""
    steps = np.diff(np.where(np.isinf(values), np.nan, values))
    return bool(len(steps) and max((steps > 0).mean(), (steps < 0).mean()) > 0.9)
