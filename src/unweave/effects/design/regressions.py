"""The regressions that a result needs. They share one pass over the matrix."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from unweave.effects.design.layout import Design, Layout, lay_out
from unweave.messages import InputError, Notes, listing, natural
from unweave.screen.annotations import MISSING, crossed
from unweave.screen.screen import Screen

MOST_PARTS = 20  # into which the controls are dealt
_MOST_CONDITIONS = 200


@dataclass(frozen=True, eq=False)
class Regression:
    screen: Screen
    design: Design

    @cached_property
    def layout(self) -> Layout:
        found = self.screen.perturbations
        return lay_out(found.group, len(found.names), self.design, len(self.screen.genes), found.carried)

    def of_samples(self, wanted: np.ndarray) -> "Regression":
        found = replace(self.screen.perturbations, group=np.where(wanted, self.screen.group, -1))
        return replace(self, screen=replace(self.screen, perturbations=found))

    def regrouped(self, group: np.ndarray) -> "Regression":
        """With other groups, numbered from 1, none of which is a control."""
        found = replace(self.screen.perturbations, group=group, names=pd.RangeIndex(group.max() + 1))
        against = self.screen.against if self.screen.against == "zero" else "rest"
        return replace(self, screen=replace(self.screen, perturbations=found, against=against))


@dataclass(frozen=True)
class Regressions:
    main: Regression
    #: Within each level of `by`; and in bulk data one of all levels' groups, which measure their noise better together.
    levels: dict[str, Regression]
    noise: Regression | None
    #: With many guides a cell: of the cells with one target, or with one of the common pairs.
    pairs: Regression | None
    #: Of the controls in parts, if no guide or replicate tells them apart.
    dealt: Regression | None

    def __iter__(self) -> Iterator[Regression]:
        return filter(None, [self.main, *self.levels.values(), self.noise, self.pairs, self.dealt])


def needed_regressions(screen: Screen, design: Design, notes: Notes) -> Regressions:
    main, noise, pairs, dealt = Regression(screen, design), None, None, None
    levels = {} if screen.named.by is None else _levels(main, screen.named.by, notes)
    if levels and design.bulk:
        level, group = screen.annotations[str(screen.named.by)].values, screen.group.copy()
        group[group >= 0] = crossed(level[group >= 0], group[group >= 0]) + 1
        noise = main.regrouped(group)
    if (exact := screen.perturbations.exact) is not None:
        exact = replace(exact, group=np.where(screen.group >= 0, exact.group, -1))
        pairs = Regression(replace(screen, perturbations=exact), design)
    controls = screen.group == 0
    split = design.bulk or any(np.ptp(term.values[controls]) for term in design.terms.values() if controls.any())
    if not split and screen.perturbations.carried is None and controls.sum() >= 2 * 3:
        dealt = Regression(screen, Design(library=design.library)).regrouped(_dealt_controls(screen))
    return Regressions(main, levels, noise, pairs, dealt)


def _levels(main: Regression, name: str, notes: Notes) -> dict[str, Regression]:
    """Those that have both perturbed samples and something to compare them with."""
    screen = main.screen
    column, found, unusable = screen.annotations[name], {}, []
    levels = pd.Index([]) if column.levels is None else column.levels
    if len(levels) > _MOST_CONDITIONS:
        raise InputError(f"by='{name}' has {len(levels):,} levels, and the limit is {_MOST_CONDITIONS}.")
    for code in sorted(np.unique(column.values[screen.group >= 0]), key=lambda code: natural(levels[code])):
        present = np.unique(screen.group[(column.values == code) & (screen.group >= 0)])
        controlled = screen.against != "controls" or screen.perturbations.carried is not None or 0 in present
        if controlled and len(present) > (screen.against != "zero") and levels[code] != MISSING:
            found[str(levels[code])] = main.of_samples(column.values == code)
        else:
            unusable.append(levels[code])
    if len(found) < 2:
        raise InputError(
            f"by='{name}' needs two levels that each have controls and perturbed samples, and has {len(found)}."
        )
    if unusable:
        notes.warn(
            f"Gave no effects within {listing(unusable)} of '{name}': "
            "a level needs a name, controls and perturbed samples."
        )
    return found


def _dealt_controls(screen: Screen) -> np.ndarray:
    """For each control cell, one of several parts about as large as a perturbation, numbered from 1; else -1.

    They serve only a check, so the effects do not depend on how the cells are dealt.
    """
    sizes, part = np.bincount(screen.group[screen.group > 0]), np.full(len(screen.group), -1)
    controls = screen.shuffled(screen.group == 0)
    n_parts = int(np.clip(len(controls) / np.median(sizes[sizes > 0]), 3, MOST_PARTS))
    part[controls] = 1 + np.arange(len(controls)) % n_parts
    return part
