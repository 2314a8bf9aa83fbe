"""What would be read from some files, with nothing fitted."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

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
from unweave.result import Result
from unweave.screen.assay import Assay
from unweave.screen.scale import guess_scale

Kind = Literal["screen", "expression", "spectra", "contrasts", "network", "sheet"]
_OF_SAMPLES = "describes the samples"
_OF_THE_FIT = ("direction", "jobs", "scheduler")


@dataclass(frozen=True, repr=False, eq=False)
class Inspection(Result):
    kind: Kind
    #: Genes × samples, spectra × points, genes × contrasts, regulators × targets, or a sheet's rows × columns.
    shape: tuple[int, int]
    #: Lines to read, by topic: the names on each side, the scale, the labels.
    facts: dict[str, str]
    #: The `role` of each column that holds no values, and its `examples`.
    columns: pd.DataFrame

    def headline(self) -> str:
        lines = [f"{topic.capitalize()}: {text}" for topic, text in ({"kind": self.kind} | self.facts).items()]
        columns = (f"Column {listing([name])}: {role} ({some})" for name, role, some in self.columns.itertuples())
        return "\n".join([*lines, *columns])


def inspect(data: Any, *, kind: Kind | None = None, **options: Any) -> Inspection:
    """Read `data` as an analysis would, and say what was found: shape, orientation, scale, labels and columns.

    `kind` is found when left out; only a network in the form of a matrix needs it. The `options` are those of
    `estimate_effects` that say how to read: `samples`, `layer`, `transpose`, `labels`, `control` and so on.
    """
    check_choice("kind", kind, (None, *get_args(Kind)))
    inputs, given = as_inputs(data), {name: value for name, value in options.items() if value is not None}
    reading = {name: given.pop(name, None) for name in ("samples", "layer", "transpose")}
    labelling = {name: value for name, value in given.items() if name not in _OF_THE_FIT}
    if kind == "screen" or (labelling and not kind):
        return _noted(_screen, inputs, reading, labelling)
    if kind in (None, "contrasts") and (contrasts := _noted(_contrasts, inputs)):
        return contrasts
    if kind == "contrasts":
        raise InputError("The data are no contrasts. Leave kind= out.")
    if (kind := kind or _evident_kind(inputs)) in ("network", "sheet"):
        return _noted(_network if kind == "network" else _sheet, inputs)
    if kind:
        return _noted(_matrix, inputs, kind, reading)
    matrix = None
    with suppress(InputError):  # it may still be a screen
        if (matrix := _noted(_matrix, inputs, None, reading)).kind == "spectra":
            return matrix
    try:
        return _noted(_screen, inputs, reading, {})
    except InputError as error:
        matrix = matrix or _noted(_matrix, inputs, None, reading)
        return replace(matrix, facts=matrix.facts | {"as a screen": str(error)})


def _noted(read: Callable[..., Any], *arguments: Any) -> Inspection:
    with Notes() as notes:
        found = read(*arguments, notes)
    return found and found.with_notes(notes)


def _evident_kind(inputs: list[Any]) -> Kind | None:
    first = inputs[0]
    with suppress(InputError):  # the readers will say what is wrong
        first = read_page(first, Notes()) if isinstance(first, Path) and not is_container(first) else first
    if isinstance(first, Page) and is_jcamp(first):
        return "spectra"
    is_lone_sheet = isinstance(first, Page) and len(inputs) == 1 and is_sheet(first) and len(first.lines) > 1
    return "network" if is_network(first) else "sheet" if is_lone_sheet else None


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


def _sheet(inputs: list[Any], notes: Notes) -> Inspection:
    sheet = read_sheet(inputs[0], notes)
    return Inspection("sheet", sheet.shape, {"rows": _names(sheet.iloc[:, 0])}, _columns(sheet, _OF_SAMPLES))


def _matrix(inputs: list[Any], kind: str | None, reading: dict[str, Any], notes: Notes) -> Inspection:
    samples, layer = reading["samples"], reading["layer"]
    # Cells stay in their files, which may be too large to load.
    if kind == "spectra" or (assay := open_cells(inputs, notes, samples=samples, layer=layer)) is None:
        matrix = cleaned(read_whole(inputs, notes, layer=layer, transpose=reading["transpose"]), notes)
        values, axis = matrix.values, matrix.values.columns
        if (kind or guess_kind(values, notes)) == "spectra":
            facts = {"spectra": _names(values.index), "points": f"{len(axis):,}, from {axis[0]} to {axis[-1]}"}
            facts["axis"] = str(axis.name or "not named")
            facts["values"] = f"{np.nanmin(values):.4g} to {np.nanmax(values):.4g}"
            return Inspection("spectra", values.shape, facts, _columns(matrix.outputs, "describes the spectra"))
        assay = with_sheets(Assay(values.to_numpy().T, matrix.points, matrix.outputs), samples, notes)
    return _of_assay("expression", assay, {"scale": guess_scale(assay.matrix)}, {})


def _screen(inputs: list[Any], reading: dict[str, Any], labelling: dict[str, Any], notes: Notes) -> Inspection:
    from unweave.api.screens import open_screen

    screen = open_screen(inputs, notes, **reading, **labelling)
    settings = ((role, np.ravel(names).tolist()) for role, names in screen.settings.items() if role != "control")
    roles = {name: role for role, names in settings for name in names if isinstance(name, str)}
    assay = read_screen(inputs, Notes(), annotations=list(roles), **reading)
    kinds = {name: f"{_OF_SAMPLES}: {one.kind}" for name, one in screen.annotations.items() if one.kind != "unknown"}
    names, labels = screen.perturbations.names, screen.perturbations.table
    left_out, controls, *sizes = np.bincount(np.maximum(screen.group, -1) + 1, minlength=len(names) + 1).tolist()
    against = f"none, so effects are measured against {'the ' * (screen.against != 'zero')}{screen.against}"
    facts = {
        "scale": screen.scale.name,
        "perturbations": f"{_names(names[1:])}; the largest in {counted(max(sizes, default=0), 'sample')}",
        "controls": counted(controls, "sample") if screen.against == "controls" else against,
        "left out": counted(left_out, "sample"),
    }
    if labels is not None and len(changed := labels[labels["label"] != labels["perturbation"]][:6]):
        pairs = changed[["label", "perturbation"]].fillna("").to_numpy()
        facts["labels"] = ", ".join(f"{listing([a])} is {listing([b]) if b else 'left out'}" for a, b in pairs)
    return _of_assay("screen", assay, facts, kinds | roles)


def _of_assay(kind: Kind, assay: Assay, facts: dict[str, str], roles: dict[str, str]) -> Inspection:
    columns = _columns(assay.samples, [roles.get(name, _OF_SAMPLES) for name in assay.samples.columns])
    facts = {"genes": _names(assay.genes.index), "samples": _names(assay.samples.index)} | facts
    columns = pd.concat([columns, _columns(assay.genes, "describes the genes")])
    return Inspection(kind, (len(assay.genes), len(assay.samples)), facts, columns)


def _names(names: Any) -> str:
    return f"{len(names):,} ({listing(names[:4], 4)}{', …' if len(names) > 4 else ''})"


def _columns(about: pd.DataFrame, role: str | list[str]) -> pd.DataFrame:
    some = [as_names(column.dropna().drop_duplicates()) for _, column in about.items()]
    examples = [shortened(f"{len(cells):,} distinct: {listing(cells[:3])}", 80) for cells in some]
    return pd.DataFrame({"role": role, "examples": examples}, about.columns.astype(str).rename("column"))
