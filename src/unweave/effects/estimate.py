"""The steps of a run: survey the matrix, choose the design, sum, fit, and test."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from unweave.effects.design.layout import indicator
from unweave.effects.design.regressions import Regression, Regressions, needed_regressions
from unweave.effects.design.roles import Roles
from unweave.effects.direction import find_direction, turned
from unweave.effects.fit.regression import Fit, fit_model
from unweave.effects.fit.variances import Noise
from unweave.effects.fit.within import fit_units
from unweave.effects.inference.checks import calibration, control_pvalues, warn_of_hidden_causes
from unweave.effects.inference.comparisons import differences, interactions
from unweave.effects.inference.discoveries import listed
from unweave.effects.inference.outliers import find_outliers
from unweave.effects.inference.readout import read_out
from unweave.effects.model import AMPLE_DF, ENOUGH_GROUPS, Counts, Values
from unweave.effects.sums.products import Pass, Sums
from unweave.effects.sums.samples import Ruler, Sizes, is_small
from unweave.effects.sums.survey import Survey, draw, glimpse
from unweave.messages import InputError, Notes, counted, listing
from unweave.result import Effects
from unweave.screen.annotations import Annotation
from unweave.screen.blocks import InMemory
from unweave.screen.design import check_size
from unweave.screen.scale import Scale
from unweave.screen.screen import Screen


def total_effects(screen: Screen, notes: Notes, *, direction: str | None = None, fdr: float = 0.05) -> Effects:
    effects = compare(screen, notes, fdr)
    notes.say(f"Each effect is a {screen.scale.unit}.")
    return turned(effects, find_direction(effects.perturbations, screen.perturbations.stated, direction, fdr, notes))


def compare(screen: Screen, notes: Notes, fdr: float) -> Effects:
    """All but the direction."""
    survey, roles, needed, sums = _design_and_sums(screen, notes)
    design, constant, minimum, missing = roles.design, survey.constant, survey.minimum, np.hstack(sums.missing)
    depth = survey.sizes.depth if design.library is None else np.nan_to_num(design.library.values)
    axes, zeros = roles.finish(), survey.zeros()
    del survey
    _check_samples(screen, depth, missing, notes)
    tables = {one: [sums.tables.pop(0) for _ in one.layout.products(screen.scale.counts)] for one in needed}
    relative = screen.scale.relative or (screen.scale.name == "z-scores" and len(screen.genes) >= AMPLE_DF)

    def fitted(one: Regression, noise: Noise | None = None) -> Fit:
        units = fit_units(one.layout, Counts() if screen.scale.counts else Values(), tables.pop(one), depth, missing)
        shifts = relative and design.library is None and one is not needed.dealt
        fit = fit_model(units, one.screen.against, constant, minimum if shifts else None, noise)
        return replace(fit, zeros=zeros)

    fit = fitted(needed.main)
    varying = fit.noise.variances
    settings, states = _settings(screen, roles.covariates, roles.replicates(varying), fdr), roles.states(varying)

    def result(fit: Fit, one: Regression) -> Effects:
        found = replace(read_out(fit, one.screen, design, axes), settings=settings)
        return found if one.layout.carried is not None else replace(found, interactions=interactions(found, fdr))

    effects, shared = result(fit, needed.main), fitted(needed.noise).noise if needed.noise else None
    _say_fit(fit, screen, notes)
    if len(screen.targets) and fit.noise.replicated:
        warn_of_hidden_causes(effects, axes, not fit.units.layout.terms and screen.named.replicate is None, notes)
    by = {level: result(fitted(one, shared), one) for level, one in needed.levels.items()}
    dealt = fitted(needed.dealt) if needed.dealt else None
    return replace(
        effects,
        calibration=calibration(control_pvalues(fit, len(screen.perturbations.names), dealt), notes),
        labels=screen.perturbations.table,
        design=roles.described(varying),
        by=by,
        differences=differences(effects, by) if by else None,
        interactions=(result(fitted(needed.pairs), needed.pairs) if needed.pairs else effects).interactions,
        composition=_composition(needed.main, states, fdr, notes) if states else None,
        outliers=find_outliers(fit, screen, notes) if design.bulk and fit.noise.replicated else None,
    )


def _design_and_sums(screen: Screen, notes: Notes) -> tuple[Survey, Roles, Regressions, Sums]:
    """One pass draws the pilot, which decides the design, and another sums.

    Many counts in rows are summed in the first pass, by a guess of the design. Only a wrong guess takes the second.
    """
    matrix, scale, drawn, guess = screen.values, screen.scale, draw(screen), None
    in_rows = not matrix.by_gene and screen.perturbations.carried is None
    if scale.counts and scale.relative and in_rows and not is_small(matrix.shape):
        guess = Roles(screen, glimpse(screen), Notes()).design
    needed = None if guess is None else needed_regressions(screen, guess, notes)
    sums = _summed(screen, list(needed or ()), drawn=drawn)
    survey = Survey(screen, drawn, sums)
    roles = Roles(screen, survey, notes)
    if needed is None or roles.design != guess:
        del sums
        needed = needed_regressions(screen, roles.design, notes)
        sums = _summed(screen, list(needed), sizes=survey.sizes)
    sums.drawn.clear()
    return survey, roles, needed, sums


def _summed(
    screen: Screen, regressions: list[Regression], sizes: Sizes | None = None, drawn: np.ndarray | None = None
) -> Sums:
    check_size(sum(len(one.layout.group) for one in regressions), len(screen.genes), "guides, replicates or conditions")
    products = [product for one in regressions for product in one.layout.products(screen.scale.counts)]
    library = regressions[0].design.library if regressions else None
    depth = None if library is None else np.nan_to_num(library.values)
    return Pass(Ruler(screen.scale, screen.values.shape), products, sizes, depth, drawn).over(screen.values)


def _composition(main: Regression, states: list[Annotation], fdr: float, notes: Notes) -> pd.DataFrame:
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
    others = [column for column in main.design.covariates if column.name not in {state.name for state in states}]
    one, ones = Regression(screen, replace(main.design, covariates=others, library=None)), np.ones(len(screen.group))
    sums = _summed(screen, [one], Sizes(ones, ones))
    units = fit_units(one.layout, Values(), sums.tables, ones, np.hstack(sums.missing))
    shifts = read_out(fit_model(units, screen.against, np.zeros(len(names), bool), None), screen, one.design)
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


def _check_samples(screen: Screen, depth: np.ndarray, missing: np.ndarray, notes: Notes) -> None:
    usable = (screen.group >= 0) & (depth > 0)
    if empty := int(np.sum(screen.group >= 0) - usable.sum()):
        notes.say(f"Left out {counted(empty, 'sample')} with no counts, or with one value for all genes.")
    present = np.unique(screen.group[usable])
    needs_controls = screen.against == "controls" and screen.perturbations.carried is None
    if not present.any() or (needs_controls and 0 not in present):
        which = "control" if present.any() else "perturbed"
        raise InputError(f"Every {which} sample is empty or constant. Check the matrix, or choose another layer=.")
    if len(present) < 2 and screen.against != "zero":
        raise InputError("Only one perturbation has usable samples, so there is nothing to compare it with.")
    if gaps := int(usable[missing[0]].sum()):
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
