"""What would be read from some files, with nothing fitted."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from unweave.io.containers import is_container, open_cells
from unweave.io.contrasts import read_contrasts
from unweave.io.files import as_inputs
from unweave.io.jcampdx import is_jcamp
from unweave.io.matrices import read_whole
from unweave.io.networks import is_network, read_edges
from unweave.io.screens import read_screen
from unweave.io.sheets import is_sheet, read_sheet, with_sheets
from unweave.io.table.page import Page, read_page
from unweave.io.table.words import as_names
from unweave.matrix.kind import guess_kind
from unweave.matrix.matrix import cleaned
from unweave.messages import InputError, Notes, check_choice, counted, listing, shortened
from unweave.screen.assay import Assay
from unweave.screen.scale import guess_scale

Kind = Literal["screen", "expression", "spectra", "contrasts", "network", "sheet"]
_OF_THE_FIT = ("direction", "jobs", "scheduler")


@dataclass(frozen=True, repr=False, eq=False)
class Inspection:
    kind: Kind
    #: Genes × samples, spectra × points, genes × contrasts, regulators × targets, or a sheet's rows × columns.
    shape: tuple[int, int]
    #: Lines to read, by topic: the names on each side, the scale, the labels.
    facts: dict[str, str]
    #: The `role` of each column that holds no values, and its `examples`.
    columns: pd.DataFrame
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        lines = [f"{topic.capitalize()}: {text}" for topic, text in ({"kind": self.kind} | self.facts).items()]
        lines += [f"Column {listing([name])}: {role} ({some})" for name, role, some in self.columns.itertuples()]
        return "\n".join(lines + [f"Warning: {text}" for text in self.warnings] + [f"Note: {n}" for n in self.notes])


def inspect(
    data: Any,
    *,
    kind: Kind | None = None,
    samples: Any = None,
    layer: str | None = None,
    transpose: bool | None = None,
    labels: str | None = None,
    control: str | Sequence[str] | None = None,
    **screen: Any,
) -> Inspection:
    """Read `data` as an analysis would, and say what was found: shape, orientation, scale, labels and columns.

    `kind` is found when left out; only a network in the form of a matrix needs it. The other options, and any more
    that say how to read a screen, are those of `estimate_effects`.
    """
    inputs, reading = as_inputs(data), {"layer": layer, "transpose": transpose}
    screen |= {"labels": labels, "control": control}
    screen = {name: given for name, given in screen.items() if given is not None and name not in _OF_THE_FIT}
    kinds = [kind] if kind else ["screen"] if screen else _possible_kinds(inputs)
    readers: dict[str, Callable[[Notes], Inspection | None]] = {
        "contrasts": lambda notes: _contrasts(inputs, notes),
        "network": lambda notes: _network(inputs, notes),
        "sheet": lambda notes: _sheet(inputs[0], notes),
        "spectra": lambda notes: _matrix(inputs, notes, None if kinds[1:] else "spectra", None, reading, True),
        "screen": lambda notes: _screen(inputs, notes, samples, reading, screen),
        "expression": lambda notes: _matrix(inputs, notes, kind, samples, reading),
    }
    check_choice("kind", kind, (None, *readers))
    refusals: dict[str, InputError] = {}
    for name in kinds:
        try:
            with Notes() as notes:
                found = readers[name](notes)
        except InputError as error:
            if name in ("contrasts", "network"):  # these are known by their headings
                raise
            refusals[name] = error
            continue
        if found:
            why_not = {"as a screen": str(refusals["screen"])} if name == "expression" and "screen" in refusals else {}
            return replace(found, facts=found.facts | why_not, notes=tuple(notes.facts), warnings=tuple(notes.warnings))
    raise next(iter(refusals.values()), InputError(f"The data are no {kind}. Leave kind= out."))


def _possible_kinds(inputs: list[Any]) -> list[str]:
    """In the order in which they are tried."""
    first = inputs[0]
    with suppress(InputError):  # the readers will say what is wrong
        first = read_page(first, Notes()) if isinstance(first, Path) and not is_container(first) else first
    if isinstance(first, Page) and is_jcamp(first):
        return ["spectra"]
    sheet = isinstance(first, Page) and len(inputs) == 1 and is_sheet(first)
    return ["contrasts", *["network"] * is_network(first), *["sheet"] * sheet, "spectra", "screen", "expression"]


def _contrasts(inputs: list[Any], notes: Notes) -> Inspection | None:
    if (found := read_contrasts(inputs, notes)) is None:
        return None
    facts = {"genes": _names(found.effect.columns), "contrasts": _names(found.effect.index)}
    facts["scale"] = "log2 fold changes, with standard errors"
    return Inspection("contrasts", found.effect.T.shape, facts, _columns(found.genes, "describes the genes"))


def _network(inputs: list[Any], notes: Notes) -> Inspection:
    edges = read_edges(inputs, notes)
    sources, targets, weight = edges["source"].unique(), edges["target"].unique(), edges["weight"]
    signs = f"{(weight > 0).sum():,} activating, {(weight < 0).sum():,} repressing, {weight.isna().sum():,} unsigned"
    facts = {"edges": f"{len(edges):,}: {signs}", "regulators": _names(sources), "targets": _names(targets)}
    return Inspection("network", (len(sources), len(targets)), facts, _columns(edges.iloc[:, 3:], "grades the edges"))


def _matrix(
    inputs: list[Any], notes: Notes, kind: str | None, samples: Any, reading: dict[str, Any], only_spectra: bool = False
) -> Inspection | None:
    # Cells stay in their files, which may be too large to load.
    assay = open_cells(inputs, notes, samples=samples, layer=reading["layer"])
    if assay is None or kind == "spectra":
        matrix = cleaned(read_whole(inputs, notes, **reading), notes)
        if (kind or guess_kind(matrix.values, notes)) == "spectra":
            spectra, axis = matrix.values, matrix.values.columns
            facts = {"spectra": _names(spectra.index), "points": f"{len(axis):,}, from {axis[0]} to {axis[-1]}"}
            facts |= {
                "axis": str(axis.name or "not named"),
                "values": f"{np.nanmin(spectra):.4g} to {np.nanmax(spectra):.4g}",
            }
            return Inspection("spectra", spectra.shape, facts, _columns(matrix.outputs, "describes the spectra"))
        assay = with_sheets(Assay(matrix.values.to_numpy().T, matrix.points, matrix.outputs), samples, notes)
    return None if only_spectra else _expression(assay, {"scale": guess_scale(assay.matrix)}, {})


def _screen(
    inputs: list[Any], notes: Notes, samples: Any, reading: dict[str, Any], options: dict[str, Any]
) -> Inspection:
    from unweave.api.screens import open_screen

    screen = open_screen(inputs, notes, samples=samples, **reading, **options)
    roles = {
        name: role
        for role, names in screen.settings.items()
        for name in (names if isinstance(names, list | tuple) else [names])
        if isinstance(name, str) and role != "control"
    }
    assay = read_screen(inputs, Notes(), samples=samples, annotations=list(roles), **reading)
    roles = {
        name: f"describes the samples: {c.kind}" for name, c in screen.annotations.items() if c.kind != "unknown"
    } | roles
    names, labels = screen.perturbations.names, screen.perturbations.table
    sizes = np.bincount(screen.group[screen.group >= 0], minlength=len(names))
    facts = {
        "scale": screen.scale.name,
        "perturbations": f"{_names(names[1:])}; the largest in {counted(int(sizes[1:].max(initial=0)), 'sample')}",
        "controls": counted(int(sizes[0]), "sample")
        if screen.against == "controls"
        else f"none, so effects are measured against {'the ' * (screen.against != 'zero')}{screen.against}",
        "left out": counted(int((screen.group < 0).sum()), "sample"),
    }
    if labels is not None and len(changed := labels[labels["label"] != labels["perturbation"]]):
        pairs = zip(changed["label"][:6], changed["perturbation"].fillna(""), strict=False)
        facts["labels"] = ", ".join(
            f"{listing([label])} is {listing([name]) if name else 'left out'}" for label, name in pairs
        )
    return replace(_expression(assay, facts, roles), kind="screen")


def _expression(assay: Assay, facts: dict[str, str], roles: dict[str, str]) -> Inspection:
    columns = _columns(assay.samples, "describes the samples")
    columns["role"] = [roles.get(name, "describes the samples") for name in columns.index]
    facts = {"genes": _names(assay.genes.index), "samples": _names(assay.samples.index)} | facts
    columns = pd.concat([columns, _columns(assay.genes, "describes the genes")])
    return Inspection("expression", (len(assay.genes), len(assay.samples)), facts, columns)


def _sheet(source: Any, notes: Notes) -> Inspection | None:
    sheet = read_sheet(source, notes)
    facts = {"rows": _names(sheet.iloc[:, 0])}
    return Inspection("sheet", sheet.shape, facts, _columns(sheet, "describes the samples")) if len(sheet) else None


def _names(names: Any) -> str:
    return f"{len(names):,} ({listing(names[:4], 4)}{', …' if len(names) > 4 else ''})"


def _columns(about: pd.DataFrame, role: str) -> pd.DataFrame:
    some = [as_names(column.dropna().drop_duplicates()) for _, column in about.items()]
    examples = [shortened(f"{len(cells):,} distinct: {listing(cells[:3])}", 80) for cells in some]
    return pd.DataFrame({"role": role, "examples": examples}, about.columns.astype(str).rename("column"))
