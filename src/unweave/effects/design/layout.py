"""The design as matrices: which samples form a unit, and which units a level of a term or a perturbation."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from unweave.effects.sums.products import Product
from unweave.messages import InputError
from unweave.screen.annotations import Annotation, crossed, first_places
from unweave.screen.design import check_size

#: The names of the terms that no column names.
GUIDE, SAMPLE = "(guide)", "(sample)"
MOST_JOINT = 10_000  # targets and control guides that are fitted together


@dataclass(kw_only=True, eq=False)
class Design:
    """The columns that enter the model."""

    #: Whether each sample is a unit of its own, as in bulk data.
    bulk: bool = False
    covariates: list[Annotation] = field(default_factory=list)
    #: The terms with a variance of their own, the guides among them.
    terms: dict[str, Annotation] = field(default_factory=dict)
    #: The column that gives each sample's depth, if any does.
    library: Annotation | None = None

    def __eq__(self, other: object) -> bool:
        def names(one: Design) -> tuple[object, ...]:
            return one.bulk, {c.name for c in one.covariates}, set(one.terms), one.library and one.library.name

        return isinstance(other, Design) and names(self) == names(other)


@dataclass(frozen=True, kw_only=True)
class Layout:
    bulk: bool
    #: For each sample its unit, or -1; and samples × the columns of the covariates.
    unit: np.ndarray
    covariates: sparse.csr_array
    #: For each unit: its group, where 0 is the controls, and one of its samples.
    group: np.ndarray
    example: np.ndarray
    n_groups: int
    #: For each term, from the finest to the coarsest, the level of each unit. A level lies within one group.
    terms: dict[str, np.ndarray]
    #: Where cells have many guides: samples × groups, of which the first is empty. All samples then have the unit 0.
    carried: sparse.csr_array | None = None

    @cached_property
    def members(self) -> sparse.csr_array:
        """Samples × units."""
        return indicator(self.unit)

    def products(self, counts: bool) -> list[Product]:
        """The units' totals and the covariates'; and for cells the units' squares, and cubes unless they are counts."""
        columns = self.covariates if self.carried is None else sparse.hstack([self.covariates, self.carried], "csr")
        powers = () if self.bulk else (2,) if counts else (2, 3)
        return [Product(self.members), Product(columns), *(Product(self.members, power) for power in powers)]


def indicator(codes: np.ndarray, width: int | None = None) -> sparse.csr_array:
    """A row for each code, with 1 in its column. The code -1 gives an empty row."""
    kept = codes >= 0
    shape = len(codes), int(codes.max(initial=-1)) + 1 if width is None else width
    return sparse.csr_array((np.ones(kept.sum()), codes[kept], np.r_[0, np.cumsum(kept)]), shape)


def gathering(codes: np.ndarray, n_rows: int | None = None) -> sparse.csr_array:
    """The matrix that adds up the rows of each code, in the precision that they have."""
    return indicator(codes, n_rows).T.tocsr().astype(np.float32)


def side_by_side(n_rows: int, blocks: list[sparse.csr_array]) -> sparse.csr_array:
    return sparse.hstack([sparse.csr_array((n_rows, 0)), *blocks], "csr")


def basis(column: Annotation, bulk: bool) -> sparse.csr_array:
    """A covariate's columns: its levels but the first; or a straight line in bulk data, and three pieces in cells."""
    if not column.numeric:
        return indicator(column.values - 1)
    values = column.values.copy()
    known = ~np.isnan(values)
    values[~known] = np.median(values[known]) if known.any() else 0
    if column.kind == "depth" and values.min() > 0:
        values = np.log(values)
    knots = np.unique(np.quantile(values, [0.001, 1 / 3, 2 / 3, 0.999]))
    if bulk or len(knots) < 3:
        return sparse.csr_array((values - values.mean())[:, None] / (values.std() or 1))
    return sparse.csr_array(np.column_stack([np.interp(values, knots, peak) for peak in np.eye(len(knots))[1:]]))


def lay_out(
    group: np.ndarray, n_groups: int, design: Design, n_genes: int, carried: sparse.csr_array | None = None
) -> Layout:
    """`group` is that of each sample, or -1."""
    kept = np.flatnonzero(group >= 0)
    only_kept = sparse.diags_array(1.0 * (group >= 0), format="csr")
    covariates = side_by_side(len(group), [basis(column, design.bulk) for column in design.covariates])
    covariates, unit = only_kept @ covariates, np.full(len(group), -1)
    if carried is not None:
        if carried.shape[1] > MOST_JOINT:
            raise InputError(
                f"The cells carry {carried.shape[1]:,} targets, and at most {MOST_JOINT:,} can be fitted together. "
                "If these are guides, give their targets with targets= or in a sheet."
            )
        unit[kept], every = 0, np.arange(carried.shape[1])
        return Layout(
            bulk=False,
            unit=unit,
            covariates=covariates,
            group=every,
            example=0 * every,
            n_groups=len(every),
            terms={},
            carried=only_kept @ carried,
        )

    levels = {name: crossed(group[kept], column.values[kept]) for name, column in design.terms.items()}
    if design.bulk:
        levels[SAMPLE] = crossed(group[kept], kept)
    units = crossed(group[kept], *levels.values())
    # A covariate that goes with the labels hardly splits the units. It is fitted between them, where factors multiply.
    most = 2 * (units.max() + 1)
    for column in sorted(design.covariates, key=lambda column: column.name):
        if not column.numeric and (finer := crossed(units, column.values[kept])).max() < most:
            units = finer
    check_size(units.max() + 1, n_genes, "guides or replicates")
    unit[kept], first_of = units, first_places(units)
    order = sorted(levels, key=lambda name: (-levels[name].max(), name != SAMPLE))
    return Layout(
        bulk=design.bulk,
        unit=unit,
        covariates=covariates,
        group=group[kept][first_of],
        example=kept[first_of],
        n_groups=n_groups,
        terms={name: levels[name][first_of] for name in order},
    )
