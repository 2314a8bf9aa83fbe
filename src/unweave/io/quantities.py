"""Which columns hold measurements, where a table also has the readings behind them, or sums and means of them."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from unweave.io.files import sample_name
from unweave.io.table.labels import Table
from unweave.io.table.words import AXIS, COUNTS, OF_GENES, QUANTITY, SAMPLES, SERIES, TOTALS, means, plain, which_mean
from unweave.matrix.matrix import Annotated
from unweave.messages import Notes, listing

TRANSMITTANCE = re.compile(r"(?i:\btransmi(ttance|ssion)\b)|(?<!\d)% ?TR?\b|\bT ?[(\[]?%")
TRANSMITTED = "The spectra seem to be transmittances, which do not add up in mixtures. Take -log10 of them."

#: What a spectrometer writes for one sample, the most fit for unmixing first. Each may end in its unit, or '#1'.
_SIGNALS = [
    re.compile(rf"({words})(au|counts|percent)?1?")
    for words in (
        r"a|abs|(\d+mm)?absorbance|absorption|od",
        r"processed|darksubtracted|(dark|baseline)?corrected|s1c?r1c?",
        r"reflect(ance)?|intensity|irradiance.*|fluorescence",
        r"t|tr|transmittance|transmission",
        r"(sample|scope|raw(data)?|signal)(?!1)|rawdata|counts",
    )
]
_READINGS = re.compile(r"(dark|ref|reference|background|white|lamp)(counts|spectrum)?|(ir)?rad(ref|target)")
_DETECTORS = re.compile(r"[sr]1c?")  # Horiba's, beside their ratio
_NO_SPECTRUM = re.compile(r"(dark|pixel)(counts|spectrum|no|number)?|baseline(100|0)t.*|err|error|uncertainty")
_STATISTICS = re.compile(r"sd|std|stdev|stddev|standarddeviation|se|sem|cv|var|variance|min|max|median|minimum|maximum")
#: A quantity before or after the name of a sample, the most fit first.
_OF_A_SAMPLE = [
    re.compile(rf"(?i)(?:{words})[\W_]+(.+)|(.+?)[\W_]+(?:{words})")
    for words in (r"(?:raw|read|expected)?.?counts?", "tpm", "[fr]pkm", "cpm")
]
#: What quantifiers and tests write beside their main result.
_DERIVED = re.compile(r"(?i)count|tpm|pkm|isopct|stranded|coverage|^(stat|t|b|f|lr|reference)$")
_OF_TESTS = re.compile(r"pval(ue)?|padj|fdr")
_CHANGES = re.compile(r"log2?(fc|foldchange)|foldchange|stat|t|lr")
_LETTERS = {"AveExpr": "B", "logCPM": "F"}  # of limma and edgeR, which elsewhere may be samples
_TALLIES = r"__\w+|(N_)?(unmapped|multimapping|noFeature|ambiguous)|no_feature|too_low_aQual|(alignment_)?not_\w+"
_MOST_QUANTITIES = 30  # columns


def gene_values(table: Table, notes: Notes) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The values and the annotations of a table with a row for each gene."""
    headings, is_alone = table.cells.columns, is_one_sample(table)
    others = which_mean(OF_GENES, headings) | are_summaries(headings) | headings.isin(_lesser_quantities(headings))
    if which_mean(_OF_TESTS, headings[others]).any() and not is_alone:
        others |= which_mean(_CHANGES, headings) | headings.isin([h for by, h in _LETTERS.items() if by in headings])
    values, annotations = table.split(headings[others])
    if annotations.shape[1] and not is_alone:
        notes.say(f"Took no values from the columns {listing(annotations.columns.unique())} of {table.name}.")
    # HTSeq and STAR count the reads that fell on no gene in rows of their own.
    ends = [name for name in {*values.index[:10], *values.index[-10:]} if re.fullmatch(_TALLIES, str(name))]
    if (tallies := values.index.isin(ends)).any():
        notes.say(f"Left out rows that are no genes: {listing(values.index[tallies])}.")
        values, annotations = values[~tallies], annotations[~tallies]
    if table.path and is_alone:
        values = _best_quantity(values, notes) if values.shape[1] > 1 else values
        values.columns = pd.Index([sample_name(table.path)])
    return values, annotations


def is_one_sample(table: Table) -> bool:
    """Whether a file has one unnamed column of values, or counts and their like, as salmon, RSEM and STAR write."""
    cells = table.cells
    if table.path is None or not table.has_row_names or cells.shape[1] > _MOST_QUANTITIES:
        return False
    numeric = cells.select_dtypes("number").dropna(axis=1, how="all").columns
    if not table.has_header:
        return len(numeric) == 1 or cells.index[0] == "N_unmapped"
    headings = [heading for heading in numeric if not means(OF_GENES, heading)]
    quantities = [plain(heading) for heading in headings if means(QUANTITY, heading)]
    of_genes = not (means(SAMPLES, table.corner) or means(AXIS, table.corner))
    derived = all(means(QUANTITY, heading) or _DERIVED.search(heading) for heading in headings)
    return of_genes and derived and len(quantities) == len(set(quantities)) > 0


def is_quantity(heading: object) -> bool:
    return plain(heading) == "y" or any(means(words, heading) for words in (*_SIGNALS, TOTALS))


def are_summaries(names: pd.Index | list[str]) -> np.ndarray:
    """Totals and means; and beside a mean, also 'SD' and 'Max', which alone may be a medium and a gene."""
    totals = which_mean(TOTALS, names)
    return totals | which_mean(_STATISTICS, names) if totals.any() else totals


def are_spectra(values: pd.DataFrame, units: list[str]) -> np.ndarray:
    """For each column beside an axis, whether it is a spectrum of a sample."""
    names = [str(name) for name in values.columns]
    named = partial(which_mean, headings=names)
    transmitted = np.array([bool(TRANSMITTANCE.search(f"{n} {u}")) for n, u in zip(names, units, strict=True)], bool)
    conditions = np.array([name.startswith(("T°", "Tº")) for name in names], bool)
    conditions |= named(SERIES) & ~named(_SIGNALS[3]) & ~named(re.compile(r"[xy].*|run|scan|spectrum|.*\d.*"))
    kept = ~(named(_NO_SPECTRUM) | conditions | are_summaries(names) | np.isnan(values.to_numpy()).all(axis=0))
    # If every column is named for a quantity, they are all of one sample.
    ranks = np.array([named(words) for words in _SIGNALS])
    behind = named(_READINGS) | named(_STATISTICS) | named(_DETECTORS)
    if (signals := ranks.any(axis=0) & kept).any() and (signals | ~kept | behind).all():
        varies = (values.max() > values.min()).to_numpy()
        return next((rank & varies for rank in ranks if (rank & varies).any()), signals)
    if any(name.lower().startswith("dark") for name in np.array(names)[named(_NO_SPECTRUM)]):
        kept &= ~named(_READINGS)
    for fewer in (kept & ~transmitted, kept, named(TOTALS)):
        if fewer.any():
            return fewer
    return np.ones(len(names), bool)


def in_absorbance(spectra: Annotated, notes: Notes, convert: bool) -> Annotated:
    """For spectra that are called transmittances. Theirs are bands that hang from a baseline of at most 1, or 100%."""
    values = spectra.values
    some = values[:: len(values) // 100 + 1]
    low, middle, high = some.where(np.isfinite(some)).quantile([0, 0.5, 1], axis=1).mean(axis=1)
    if not (convert and middle > (low + high) / 2 and high < 120):
        notes.warn(TRANSMITTED)
        return spectra
    notes.say("Turned transmittances into absorbances, since only those add up in mixtures.")
    return replace(spectra, values=pd.DataFrame(np.log10((100 if high > 1.2 else 1) / values.where(values > 0))))


def _lesser_quantities(headings: pd.Index) -> list[object]:
    """'A_fpkm' beside 'A_count', and all that MaxQuant writes beside 'LFQ intensity A'."""
    if headings.dtype.kind in "iuf":
        return []
    if (label_free := headings.astype(str).str.startswith("LFQ intensity ")).any():
        return list(headings[~label_free])
    if not re.search(r"(?i)pkm|pm\b|pm_", " ".join(map(str, headings))):
        return []
    samples = [{h: hit[1] or hit[2] for h in headings if (hit := form.fullmatch(str(h)))} for form in _OF_A_SAMPLE]
    lesser: list[object] = []
    named = set(headings)
    for kind in samples:
        lesser += [heading for heading, sample in kind.items() if sample in named]
        named.update(kind.values())
    return lesser


def _best_quantity(values: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Counts, else TPM. Of STAR's three columns, which have no headings, the first holds those of both strands."""
    choices = (COUNTS, re.compile("tpm"), QUANTITY)
    at = next((at for words in choices for at, heading in enumerate(values.columns) if means(words, heading)), 0)
    which = "the first column" if isinstance(values.columns, pd.RangeIndex) else f"'{values.columns[at]}'"
    counts = isinstance(values.columns, pd.RangeIndex) or means(COUNTS, values.columns[at])
    notes.say(f"Took each file as one sample, and {which}{', rounded, as its counts' if counts else ' as its values'}.")
    return values.iloc[:, [at]].round() if counts else values.iloc[:, [at]]
