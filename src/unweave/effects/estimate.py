"""Total effects: choose the design, read the matrix once, fit, and test."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from unweave.effects.design.layout import Design, Layout, indicator, lay_out
from unweave.effects.design.roles import Roles
from unweave.effects.direction import find_direction, turned
from unweave.effects.fit.regression import Fit, fit_model
from unweave.effects.fit.variances import Noise
from unweave.effects.fit.within import fit_units
from unweave.effects.inference.checks import calibration, control_pvalues, dealt_controls
from unweave.effects.inference.comparisons import differences, interactions
from unweave.effects.inference.discoveries import listed
from unweave.effects.inference.outliers import find_outliers
from unweave.effects.inference.readout import read_out
from unweave.effects.model import AMPLE_DF, ENOUGH_GROUPS, Counts, Values
from unweave.effects.sums.products import Sums, add_up
from unweave.effects.sums.samples import Sizes
from unweave.effects.sums.survey import survey
from unweave.messages import InputError, Notes, counted, listing, natural
from unweave.result import Effects
from unweave.screen.annotations import MISSING, Annotation, crossed
from unweave.screen.blocks import InMemory
from unweave.screen.design import check_size
from unweave.screen.scale import Scale
from unweave.screen.screen import Screen

_MOST_CONDITIONS = 200


@dataclass(frozen=True)
class _Part:
    """One of the regressions that share a pass over the matrix."""

    screen: Screen
    design: Design

    def layout(self) -> Layout:
        found = self.screen.perturbations
        return lay_out(found.group, len(found.names), self.design, len(self.screen.genes), found.carried)

    def of_samples(self, wanted: np.ndarray) -> "_Part":
        found = replace(self.screen.perturbations, group=np.where(wanted, self.screen.group, -1))
        return replace(self, screen=replace(self.screen, perturbations=found))

    def regrouped(self, group: np.ndarray) -> "_Part":
        """With other groups, numbered from 1, none of which is a control."""
        found = replace(self.screen.perturbations, group=group, names=pd.RangeIndex(group.max() + 1))
        against = self.screen.against if self.screen.against == "zero" else "rest"
        return replace(self, screen=replace(self.screen, perturbations=found, against=against))


def total_effects(screen: Screen, notes: Notes, *, direction: str | None = None, fdr: float = 0.05) -> Effects:
    effects = compare(screen, notes, fdr)
    notes.say(f"Each effect is a {screen.scale.unit}.")
    return turned(effects, find_direction(effects.perturbations, screen.perturbations.stated, direction, fdr, notes))


def compare(screen: Screen, notes: Notes, fdr: float) -> Effects:
    """All but the direction."""
    seen = survey(screen)
    roles = Roles(screen, seen, notes)
    main, constant, sizes = _Part(screen, roles.design), seen.constant, seen.sizes
    floor = seen.minimum
    relative = screen.scale.relative or (screen.scale.name == "z-scores" and len(screen.genes) >= AMPLE_DF)
    del seen
    levels = _levels(main, notes)
    parts = {"main": main} | _helpers(main, bool(levels))
    read = _read([*parts.values(), *levels.values()], sizes, roles.depth)

    def fitted(part: _Part, noise: Noise | None = None) -> Fit:
        layout, sums = next(read)
        if part is main:
            _check_samples(screen, sums, notes)
        units = fit_units(layout, Counts() if screen.scale.counts else Values(), sums)
        shifts = relative and roles.depth is None and part is not parts.get("dealt")
        return fit_model(units, part.screen.against, constant, floor if shifts else None, noise)

    fits = {name: fitted(part) for name, part in parts.items()}
    varying = fits["main"].noise.variances
    settings, states = _settings(screen, roles.covariates, roles.replicates(varying), fdr), roles.states(varying)

    def result(fit: Fit, part: _Part) -> Effects:
        found = replace(read_out(fit, part.screen, part.design), settings=settings)
        return found if fit.units.layout.carried is not None else replace(found, interactions=interactions(found, fdr))

    fit = fits["main"]
    effects = result(fit, main)
    _say_fit(fit, screen, notes)
    shared = fits["noise"].noise if "noise" in fits else None
    by = {level: result(fitted(part, shared), part) for level, part in levels.items()}
    return replace(
        effects,
        calibration=calibration(control_pvalues(fit, len(screen.perturbations.names), fits.get("dealt")), notes),
        labels=screen.perturbations.table,
        design=roles.described(varying),
        by=by,
        differences=differences(effects, by) if by else None,
        interactions=result(fits["pairs"], parts["pairs"]).interactions if "pairs" in fits else effects.interactions,
        composition=_composition(main, states, fdr, notes) if states else None,
        outliers=find_outliers(fit, screen, notes) if roles.design.bulk and fit.noise.replicated else None,
    )


def _read(parts: list[_Part], sizes: Sizes | None, depth: np.ndarray | None) -> Iterator[tuple[Layout, Sums]]:
    """One pass for all parts. Each then gets its own sums."""
    screen, layouts = parts[0].screen, [part.layout() for part in parts]
    check_size(sum(len(layout.group) for layout in layouts), len(screen.genes), "guides, replicates or conditions")
    products = [layout.products(screen.scale.counts) for layout in layouts]
    sums = add_up(screen.values, screen.scale, sizes, depth, [product for some in products for product in some])
    for layout, some in zip(layouts, products, strict=True):
        yield layout, replace(sums, tables=[sums.tables.pop(0) for _ in some])


def _levels(main: _Part, notes: Notes) -> dict[str, _Part]:
    """The part within each level of `by` that has both perturbed samples and something to compare them with."""
    screen = main.screen
    if (name := screen.named.by) is None:
        return {}
    column, parts, unusable = screen.annotations[name], {}, []
    levels = pd.Index([]) if column.levels is None else column.levels
    if len(levels) > _MOST_CONDITIONS:
        raise InputError(f"by='{name}' has {len(levels):,} levels, and the limit is {_MOST_CONDITIONS}.")
    for code in sorted(np.unique(column.values[screen.group >= 0]), key=lambda code: natural(levels[code])):
        present = np.unique(screen.group[(column.values == code) & (screen.group >= 0)])
        controlled = screen.against != "controls" or screen.perturbations.carried is not None or 0 in present
        if controlled and len(present) > (screen.against != "zero") and levels[code] != MISSING:
            parts[str(levels[code])] = main.of_samples(column.values == code)
        else:
            unusable.append(levels[code])
    if len(parts) < 2:
        raise InputError(
            f"by='{name}' needs two levels that each have controls and perturbed samples, and has {len(parts)}."
        )
    if unusable:
        notes.warn(
            f"Gave no effects within {listing(unusable)} of '{name}': "
            "a level needs a name, controls and perturbed samples."
        )
    return parts


def _helpers(main: _Part, has_levels: bool) -> dict[str, _Part]:
    """The further regressions that the result needs."""
    screen, design, found = main.screen, main.design, {}
    if (exact := screen.perturbations.exact) is not None:
        exact = replace(exact, group=np.where(screen.group >= 0, exact.group, -1))
        found["pairs"] = _Part(replace(screen, perturbations=exact), design)
    if has_levels and design.bulk:  # few samples in each level measure their noise better together
        level, group = screen.annotations[str(screen.named.by)].values, screen.group.copy()
        group[group >= 0] = crossed(level[group >= 0], group[group >= 0]) + 1
        found["noise"] = main.regrouped(group)
    controls = screen.group == 0
    split = design.bulk or any(len(np.unique(term.values[controls])) > 1 for term in design.terms.values())
    if not split and screen.perturbations.carried is None and controls.sum() >= 2 * 3:
        found["dealt"] = _Part(screen, Design()).regrouped(dealt_controls(screen))
    return found


def _composition(main: _Part, states: list[Annotation], fdr: float, notes: Notes) -> pd.DataFrame:
    """The same model, with each level of a state as a gene that is 1 or 0."""
    columns = [
        sparse.csr_array(c.values[:, None]) if c.levels is None else indicator(c.values, len(c.levels)) for c in states
    ]
    names = [(c.name, str(level)) for c in states for level in ([""] if c.levels is None else c.levels)]
    screen = replace(
        main.screen,
        values=InMemory(sparse.hstack(columns, "csr")),
        scale=Scale("linear"),
        genes=pd.RangeIndex(len(names)),
    )
    others = [column for column in main.design.covariates if all(column is not state for state in states)]
    part, ones = _Part(screen, replace(main.design, covariates=others)), np.ones(len(screen.group))
    layout, sums = next(_read([part], Sizes(ones, ones, ones), None))
    units = fit_units(layout, Values(), sums)
    shifts = read_out(fit_model(units, screen.against, np.zeros(len(names), bool), None), screen, part.design)
    usual = np.broadcast_to(shifts.genes["baseline"].to_numpy(), shifts.effect.shape)
    table = listed(shifts.pvalue, share=usual + shifts.effect.to_numpy(), control_share=usual)
    named = pd.DataFrame(names, columns=["column", "level"]).iloc[table.pop("gene")].reset_index(drop=True)
    table = pd.concat([table[["perturbation"]], named, table.iloc[:, 1:]], axis=1)
    for column, found in table[table["qvalue"] <= fdr].groupby("column"):
        who = found["perturbation"].unique()
        notes.warn(
            f"{counted(len(who), 'perturbation')} {'differs' if len(who) == 1 else 'differ'} from the controls in "
            f"'{column}': {listing(who, 4)}. The effects are those at equal '{column}', and the shifts are in "
            "`composition`. If the perturbations cause them, leave it out of covariates= to count them as effects."
        )
    return table


def _settings(screen: Screen, covariates: list[Annotation], replicates: list[str], fdr: float) -> dict[str, object]:
    return screen.settings | {
        "batch": [column.name for column in covariates if not column.numeric],
        "covariates": [column.name for column in covariates],
        "replicate": replicates,
        "by": screen.named.by,
        "scale": screen.scale.name,
        "unit": screen.scale.unit,
        "fdr": fdr,
    }


def _check_samples(screen: Screen, sums: Sums, notes: Notes) -> None:
    usable = (screen.group >= 0) & (sums.depth > 0)
    if empty := int(np.sum(screen.group >= 0) - usable.sum()):
        notes.say(f"Left out {counted(empty, 'sample')} with no counts, or with one value for all genes.")
    present = np.unique(screen.group[usable])
    needs_controls = screen.against == "controls" and screen.perturbations.carried is None
    if not present.any() or (needs_controls and 0 not in present):
        which = "control" if present.any() else "perturbed"
        raise InputError(f"Every {which} sample is empty or constant. Check the matrix, or choose another layer=.")
    if len(present) < 2 and screen.against != "zero":
        raise InputError("Only one perturbation has usable samples, so there is nothing to compare it with.")
    if gaps := int(usable[sums.missing[0]].sum()):
        notes.say(f"Left out {counted(gaps, 'value')} that {'is' if gaps == 1 else 'are'} missing or infinite.")


def _say_fit(fit: Fit, screen: Screen, notes: Notes) -> None:
    names = screen.perturbations.names
    if lost := [k for k in np.unique(screen.group[screen.group > 0]) if not fit.n_samples[k]]:
        notes.say(f"Left out {listing(names[lost])}, with no usable sample.")
    if fit.constant.any():
        genes = screen.genes[fit.constant]
        notes.say(f"Gave no effect to {counted(len(genes), 'gene')} with one value in all samples: {listing(genes)}.")
    if fit.noise.replicated:
        return
    notes.say("There are too few replicates to measure noise, so it was taken from how the perturbations differ.")
    if (n_groups := int(np.count_nonzero(fit.n_samples))) <= ENOUGH_GROUPS + 2:
        notes.warn(
            f"With only {counted(n_groups, 'group')} and no replicates, the noise is poorly known, and only large "
            "effects can be found."
        )
