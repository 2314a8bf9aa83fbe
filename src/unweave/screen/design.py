"""From annotations to a screen: each sample's perturbation and guide, and the columns that the user named."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from unweave.messages import InputError, Notes, counted, listing
from unweave.screen.annotations import Annotation, annotation, comparable
from unweave.screen.assay import Assay
from unweave.screen.columns import NONE, SAMPLE_NAMES, as_text, column_named, find_guides, find_labels, n_pairs
from unweave.screen.genes import Genes, match_targets
from unweave.screen.names import LANE, is_unassigned, unwrapped, without_number
from unweave.screen.perturbations import MANY_CELLS, OTHERS, UNLABELLED, Perturbations, read_perturbations
from unweave.screen.scale import find_scale
from unweave.screen.screen import Named, Screen, batches_by_name

MOST_ENTRIES = 500_000_000  # perturbations or guides × genes
MOST_LEVELS = 2_000
#: Annotations that are read out of the labels and the sample names.
CONDITION_IN_LABEL = "condition in the labels"
LIBRARY = "library in the sample names"

_REPLICATE = re.compile(r"(\d+|[-_. ][A-Ha-h])$")

Columns = str | Sequence[str] | None


def understand(
    assay: Assay,
    notes: Notes,
    *,
    labels: str | None = None,
    control: Columns = None,
    guide: str | None = None,
    batch: Columns = None,
    covariates: Columns = None,
    replicate: Columns = None,
    by: str | None = None,
    targets: Mapping[str, str] | None = None,
    scale: str | None = None,
) -> Screen:
    """Find whatever is not named, say what was found, and leave out the samples that cannot be used."""
    values, samples = assay.matrix, assay.samples.rename(columns=str)
    if values.shape[0] < 2 or not values.shape[1]:
        shape = f"{counted(values.shape[0], 'sample')} and {counted(values.shape[1], 'gene')}"
        raise InputError(f"The matrix has {shape}. A screen needs at least two samples and a gene.")
    samples = samples.loc[:, ~samples.columns.duplicated()]
    genes, wanted = Genes(assay.genes, values), _as_list(control)
    special = (OTHERS, UNLABELLED, "unlabeled", "nan")
    if labels is None:
        labels = find_labels(samples, [name for name in wanted if name not in special], genes)
    column = samples.index if labels == SAMPLE_NAMES else column_named(samples, str(labels), "labels")
    labels = labels if labels == SAMPLE_NAMES else str(column.name)
    where = "the sample names" if labels == SAMPLE_NAMES else f"'{labels}'"
    label, wanted = _labels(column, wanted, labels, notes)

    if guide != NONE:
        alone = ~label.categories.str.contains(r"[+|;,&]")
        check_size(int(alone.sum()), values.shape[1], "labels")
    replicated = labels != SAMPLE_NAMES and len(label) >= 3 * len(label.categories)
    found_scale = find_scale(values, scale, notes, replicated=replicated)
    found = read_perturbations(label, wanted, targets or {}, genes, where, notes)
    on_request = OTHERS in wanted and OTHERS not in found.controls
    controlled = found.carried is not None or bool((found.group == 0).any())
    _check_labels(found, label, where, controlled or on_request or found_scale.name == "log-ratios")
    found = _without_strays(found, notes)
    check_size(len(np.unique(found.group)), values.shape[1], "perturbations")
    reference = f"{listing(found.controls, 4)} as the control" if controlled else "0 as no change, with no control"
    others = on_request or found.carried is not None
    notes.say(f"Took the labels from {where}, and {'the other samples as the control' if others else reference}.")

    guide, guides = (None, None) if found.carried is not None else _guides(samples, label, labels, guide, found, notes)
    named = name_columns(samples, batch=batch, covariates=covariates, replicate=replicate, by=by)
    annotations = read_annotations(samples, named, [labels, guide])
    if found.condition is not None:
        annotations[CONDITION_IN_LABEL] = annotation(CONDITION_IN_LABEL, pd.Series(found.condition), "condition")
    if (
        LANE.search(str(samples.index[0]))
        and (library := samples.index.astype(str).str.replace(LANE, "", regex=True)).has_duplicates
    ):
        annotations[LIBRARY] = annotation(LIBRARY, library.to_series(), "batch")
    if not (controlled or on_request) and (named.batch or named.covariates):
        raise InputError("Nothing can be adjusted for without control samples. Leave batch= and covariates= out.")
    if controlled and found.carried is None:
        found = without_confounded(found, annotations, named, notes)

    present = found.names[np.unique(found.group[found.group > 0])] if found.carried is None else found.names[1:]
    hit = {name: found.targets[name] for name in present}
    gene_names = genes.names((target for several in hit.values() for target in several), notes)
    batches = batches_by_name(annotations, found.group) if named.batch is None and controlled else named.batch or []
    return Screen(
        values=values,
        scale=found_scale,
        genes=gene_names,
        samples=samples.index,
        perturbations=found,
        against="others" if on_request else "controls" if controlled else "zero",
        guide=guides,
        annotations=annotations,
        named=named,
        targets=match_targets(hit, genes, gene_names, samples, found.names.to_numpy(), found.group, notes),
        settings={
            "labels": labels,
            "control": found.controls,
            "guide": guide,
            "batch": [name for name in batches if not annotations[name].numeric],
        },
    )


def check_size(n_rows: int, n_genes: int, what: str) -> None:
    if n_rows * n_genes > MOST_ENTRIES:
        raise InputError(
            f"There are {n_rows:,} {what} and {n_genes:,} genes, and the limit on their product is {MOST_ENTRIES:,}. "
            "Check labels=, keep only the expressed genes, or set guide='none' and replicate='none'."
        )


def name_columns(samples: pd.DataFrame, *, by: str | None = None, **options: Columns) -> Named:
    lists: dict[str, list[str] | None] = {}
    for option, value in options.items():
        names = [name for name in _as_list(value) if name != NONE or NONE in samples]
        lists[option] = None if value is None else [str(column_named(samples, name, option).name) for name in names]
    return Named(**lists, by=None if by is None else str(column_named(samples, str(by), "by").name))


def read_annotations(samples: pd.DataFrame, named: Named, taken: Sequence[str | None]) -> dict[str, Annotation]:
    """The columns that are not `taken` as the labels or guides, in the order of the alphabet."""
    chosen = [*(named.batch or []), *(named.covariates or []), named.by]
    if twice := [name for name in taken if name and name in chosen]:
        raise InputError(f"'{twice[0]}' says what was perturbed, so it cannot be a covariate or a condition too.")
    found = {}
    for name in sorted(samples.columns):
        if name in (*(named.replicate or []), named.by):
            found[name] = annotation(name, samples[name].astype(object))
        elif name not in taken:
            found[name] = annotation(name, samples[name], "batch" if name in (named.batch or []) else None)
    return found


def without_confounded(
    found: Perturbations, annotations: dict[str, Annotation], named: Named, notes: Notes
) -> Perturbations:
    """Leaves out the perturbations that cannot be told from the levels of a column that must be adjusted for."""
    group, chosen = found.group.copy(), [*(named.batch or []), *(named.covariates or []), named.by]
    guessing = named.batch is None and named.covariates is None
    for name, column in annotations.items():
        if column.levels is None or not (name in chosen or (guessing and "batch" in name.lower())):
            continue
        if len(column.levels) > MOST_LEVELS and name in chosen:
            raise InputError(f"'{name}' has {len(column.levels):,} levels, and the limit is {MOST_LEVELS:,}.")
        lost = (group > 0) & ~comparable(group, column.values)
        if name not in chosen and 2 * lost.sum() > np.sum(group > 0):
            notes.warn(
                f"Most perturbations share no '{name}' with the controls, so it cannot be adjusted for: "
                "any difference between its levels will look like an effect."
            )
        elif lost.sum() == np.sum(group > 0):
            raise InputError(
                f"No perturbation shares a batch ('{name}') with the controls, so effects cannot be told from its "
                "levels. Name another column, or give this one as replicate=."
            )
        elif lost.any():
            left = found.names[np.unique(group[lost])]
            notes.warn(
                f"Left out {counted(len(left), 'perturbation')} with no batch ('{name}') in common with "
                f"the controls: {listing(left)}. Set batch='{NONE}' to compare them all the same."
            )
            group[lost] = -1
    return replace(found, group=group)


def _as_list(names: Columns) -> list[str]:
    return [] if names is None else [str(name) for name in np.atleast_1d(np.array(names, dtype=object))]


def _labels(
    column: pd.Series | pd.Index, control: list[str], labels: str, notes: Notes
) -> tuple[pd.Categorical, list[str]]:
    """The labels as text, and the names of the controls. Unlabelled samples get a label if they are to serve."""
    blanks = [name for name in control if name.lower() in (UNLABELLED, "unlabeled", "nan")]
    control = [name for name in control if name not in blanks]
    label = as_text(column, control)
    if blanks:
        text = pd.Series(label.rename_categories(str)).astype(object)
        blank = text.isna() | text.isin(
            [value for value in label.categories if is_unassigned(value) and "let" not in value]
        )
        return as_text(text.mask(blank, UNLABELLED), control), [*control, UNLABELLED]
    if not len(label.categories):
        raise InputError(f"Every label in '{labels}' is missing. Check the sample sheet, or set labels=.")
    if unlabelled := int((label.codes < 0).sum()):
        notes.say(f"Left out {counted(unlabelled, 'sample')} whose label in '{labels}' is missing.")
    if isinstance(column.dtype, pd.CategoricalDtype) and len(column.dtype.categories) > len(label.categories):
        unused = as_text(column.dtype.categories).categories.difference(label.categories)
        if len(unused):
            notes.say(f"Left out {counted(len(unused), 'label')} that no sample has: {listing(unused)}.")
    return label, control


def _check_labels(found: Perturbations, label: pd.Categorical, where: str, has_reference: bool) -> None:
    there = listing(label.categories, 12)
    if not has_reference:
        other = "choose another column with labels=" if where.startswith("'") else "give a sheet with samples="
        blank = f" control='{UNLABELLED}' takes the samples without a label, and" if (label.codes < 0).any() else ""
        raise InputError(
            f"Found no control among the labels in {where}: {there}. Name it with control=, {other}, or set "
            f"scale='log-ratios' if 0 means no change.{blank} control='{OTHERS}' compares each with the others."
        )
    if len(found.names) == 1:
        raise InputError(f"The labels in {where} are only controls: {there}. Check labels= and control=.")


def _without_strays(found: Perturbations, notes: Notes) -> Perturbations:
    """Among perturbations of many cells, one of a single cell is a stray, and so is a rare combination of targets."""
    sizes = np.bincount(found.group[found.group >= 0], minlength=len(found.names))
    usual = np.median(sizes[found.group[found.group > 0]])
    if found.carried is not None or usual < MANY_CELLS:
        return found
    several = np.array([len(found.targets.get(name, ())) > 1 for name in found.names])
    lonely, rare = sizes == 1, several & (sizes > 1) & (sizes < min(MANY_CELLS, usual / MANY_CELLS))
    lonely[0] = False
    for strays, why in ((lonely, "with only one cell"), (rare, "of several targets in a few cells")):
        if strays.any():
            notes.say(f"Left out {counted(strays.sum(), 'perturbation')} {why}: {listing(found.names[strays])}.")
    return replace(found, group=np.where(np.append(lonely | rare, False)[found.group], -1, found.group))


def _guides(
    samples: pd.DataFrame, label: pd.Categorical, labels: str, guide: str | None, found: Perturbations, notes: Notes
) -> tuple[str | None, Annotation | None]:
    """The column of guides, if any; and the guides, which the labels themselves may tell apart."""
    if guide is None and (guide := find_guides(samples, labels, found.group)):
        notes.say(f"Took '{guide}' as the guides. Set guide='{NONE}' to ignore them.")
    if guide not in (None, "") and (guide != NONE or NONE in samples):
        column = column_named(samples, str(guide), "guide")
        return str(column.name), annotation(str(column.name), column.astype(object), "guides")
    if n_pairs(found.group, label.codes) == len(np.unique(found.group)):
        return None, None
    cores = {value: wrapped.core for value, wrapped in unwrapped(label.categories, ()).items()}
    if np.bincount(label.codes[label.codes >= 0]).max() == 1:  # then a closing number or letter counts replicates
        cores = {value: _REPLICATE.sub("", without_number(core)) for value, core in cores.items()}
    return None, annotation(labels, pd.Series(label).map(cores).astype(object), "guides")
