"""The role of each column of the annotations, from its name and from what it does to the pilot."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from unweave.effects.design.columns import depth_covariate, library_column, overlaps, why_useless
from unweave.effects.design.layout import GUIDE, Design, basis
from unweave.effects.design.modifiers import changed_effects
from unweave.effects.design.pilot import Pilot, on_link_scale
from unweave.effects.inference.axes import Axes, find_axes
from unweave.effects.model import ALPHA, AMPLE_DF, ENOUGH_GROUPS
from unweave.effects.sums.survey import Survey
from unweave.messages import InputError, Notes, counted, listing
from unweave.screen.annotations import Annotation, crossed
from unweave.screen.columns import n_pairs
from unweave.screen.design import CONDITION_IN_LABEL, LIBRARY, MOST_LEVELS
from unweave.screen.screen import Screen

_MOST_BULK = 1_000  # samples with many replicates that are still units of their own
_LEAST_GAIN = 0.2  # by which F must exceed 1 for a covariate to matter
_LEVEL = 0.05  # of its test, since a covariate too many costs little
_NOT_NAMED, _NO_DIFFERENCE = ("ignored", "not named"), ("ignored", "makes no difference")


class Roles:
    """Decides on all columns when it is made. The fit then says which of the replicates have a variance."""

    def __init__(self, screen: Screen, survey: Survey, notes: Notes) -> None:
        sizes, named = np.bincount(screen.group[screen.group >= 0]), screen.named
        few = np.median(sizes[sizes > 0]) < ENOUGH_GROUPS or (sizes.sum() <= _MOST_BULK and not survey.sparse)
        self.design = Design(bulk=bool(few) and screen.perturbations.carried is None)
        self._screen, self._survey, self._notes, self._bulk = screen, survey, notes, self.design.bulk
        self._roles = {screen.settings["labels"]: ("labels", "holds the perturbations")}
        if screen.guide is not None:
            self.design.terms[GUIDE] = screen.guide
            self._roles.setdefault(screen.guide.name, ("guide", "tells apart the guides of a target"))
        self._find_depth()
        for name in [*filter(None, [named.by]), *(named.batch or []), *(named.covariates or [])]:
            if name not in self._roles:
                self._adjust(screen.annotations[name], "condition" if name == named.by else "covariate", "named")
        if CONDITION_IN_LABEL in screen.annotations:
            self._adjust(screen.annotations[CONDITION_IN_LABEL], "condition", "each has controls of its own")
        self._find_covariates([column for column in screen.annotations.values() if self._is_open(column)])
        self._find_replicates()

    def finish(self) -> Axes | None:
        """Say what the columns outside the design do, and let go of the pilot but for the axes of its noise."""
        self._say_dependence()
        self._say_modifiers()
        controls = self._screen.group[self._survey.rows] == 0
        axes = find_axes(self._pilot.residuals, self._pilot.df, self._survey.genes, controls)
        del self._pilot, self._survey
        return axes

    @property
    def covariates(self) -> list[Annotation]:
        """Those that are columns of the annotations."""
        return [column for column in self.design.covariates if column.name in self._screen.annotations]

    def replicates(self, varying: Collection[str]) -> list[str]:
        """Those that were named, or are among the terms that have a variance."""
        named = self._screen.named.replicate or []
        return [name for name in self.design.terms if name != GUIDE and (name in varying or name in named)]

    def states(self, varying: Collection[str]) -> list[Annotation]:
        """The covariates that a perturbation may change."""
        columns = [column for column in self.covariates if column.kind in ("state", "unknown", "derived")]
        return [column for column in columns if not self._bulk and column.name not in self.replicates(varying)]

    def described(self, varying: Collection[str]) -> pd.DataFrame:
        """`column`, `role`, `reason`; and the same in the notes."""
        say, replicates = self._notes.say, self.replicates(varying)
        roles = self._roles | {
            name: ("replicate", "its levels differ by more than their samples" if name in varying else "named")
            for name in replicates
        }
        if names := [column.name for column in self.covariates]:
            say(f"Adjusted for {listing(names)}. Set covariates= to name other columns, or to 'none'.")
        if replicates:
            say(
                f"Took {listing(replicates)} as the units of replication, and tested effects against the variance "
                "between them. Set replicate= to name other columns, or to 'none'."
            )
        if unused := [name for name, role in roles.items() if role == _NO_DIFFERENCE]:
            say(f"Did not adjust for {listing(unused)}, which made no difference.")
        return pd.DataFrame([(name, *role) for name, role in roles.items()], columns=["column", "role", "reason"])

    @property
    def _depth(self) -> np.ndarray:
        """Of the pilot's samples."""
        return (self.design.library.values if self.design.library else self._survey.sizes.depth)[self._survey.rows]

    @cached_property
    def _pilot(self) -> Pilot:
        """Made when first needed, since a guess of the design may need none."""
        survey, scale = self._survey, self._screen.scale
        pilot = Pilot(on_link_scale(survey.values, self._depth, scale, self._bulk), self._screen.group[survey.rows])
        columns = [self._columns(column) for column in self.design.covariates]
        if scale.counts and not self._bulk:  # the logarithm of few counts follows their depth
            columns.append(basis(Annotation("", "depth", self._depth, None), bulk=False))
        return pilot.adjusted(*columns)

    def _columns(self, column: Annotation) -> sparse.csr_array:
        return basis(replace(column, values=column.values[self._survey.rows]), self._bulk)

    def _adjust(self, column: Annotation, role: str, reason: str) -> None:
        if np.isnan(column.values[self._screen.group >= 0]).all():
            raise InputError(f"'{column.name}' has no values, so it cannot be adjusted for.")
        self._roles[column.name] = role, reason
        self.design.covariates.append(column)
        if "_pilot" in vars(self):
            self._pilot = self._pilot.adjusted(self._columns(column))

    def _find_depth(self) -> None:
        if library := library_column(self._screen, self._survey):
            self._roles[library.name] = "depth", "the size of the whole library, of which the genes are a panel"
            self._notes.say(f"Took '{library.name}' as the depth, since the genes are only a part of the library.")
            self.design.library = library
        if not self._bulk and (column := depth_covariate(self._screen, self._survey, library)):
            self._adjust(column, "depth", "computed from the values")
            self._notes.say(f"Adjusted for each cell's depth, by its {column.name}.")

    def _is_open(self, column: Annotation) -> bool:
        """Whether the pilot is to decide on a column as a covariate. If not, it gets its role."""
        screen, named = self._screen, self._screen.named
        if column.name in self._roles:
            return False
        like_batch = not column.numeric and (named.batch == [] or (named.batch is not None and column.kind == "batch"))
        if reason := why_useless(column, screen, self._bulk):
            self._roles[column.name] = "ignored", reason
        elif column.kind == "derived":
            self._roles[column.name] = "derived", "named like something computed from the expression"
        elif not overlaps(column, screen, self._bulk):
            derived = column.kind == "state" or column.numeric or (column.kind == "unknown" and not self._bulk)
            self._roles[column.name] = "derived" if derived else "ignored", "cannot be told from the labels"
        elif screen.against == "zero" or (
            (like_batch or named.covariates is not None) and column.name not in (named.replicate or [])
        ):
            self._roles[column.name] = _NOT_NAMED
        return column.name not in self._roles

    def _find_covariates(self, columns: list[Annotation]) -> None:
        """The strongest first, each judged beside those before it."""
        fixed = [c.name for c in columns if c.kind in ("batch", "condition")] + (self._screen.named.replicate or [])
        if not self._bulk and not self._survey.whole:  # a part of the cells could miss a thin batch
            for column in (column for column in columns if column.name in fixed):
                self._adjust(column, "covariate", "named like something fixed before the perturbation")
            columns = [column for column in columns if column.name not in fixed]
        if len(columns) > 1:
            columns.sort(key=lambda column: -self._pilot.as_covariate(self._columns(column), strict=False).f)
        for column in columns:
            found = self._pilot.as_covariate(self._columns(column), strict=self._bulk and column.name not in fixed)
            # Among very few samples, any measurement may line up with their noise.
            spare = self._pilot.df - ENOUGH_GROUPS if column.numeric else 2 * self._pilot.df / 3
            surely = "batch" in column.name.lower()
            matters = found.f > 1 + _LEAST_GAIN and found.pvalue < _LEVEL
            matters |= found.gene_pvalue < ALPHA / 10 and self._pilot.df >= AMPLE_DF
            if surely and found.rank >= max(self._pilot.df, 1):
                self._adjust(column, "covariate", "named as a batch")
            elif matters and (surely or found.rank <= spare):
                self._adjust(column, "covariate", "changes the expression")
            else:
                self._roles[column.name] = _NO_DIFFERENCE

    def _find_replicates(self) -> None:
        """The coarsest first. The bar is low for cells, since the fit drops a term that has no variance."""
        screen, named = self._screen, self._screen.named
        if screen.perturbations.carried is not None:
            if named.replicate:
                self._notes.say(f"With many guides a cell, {listing(named.replicate)} can only be a covariate.")
            return
        if named.replicate is not None:
            self.design.terms.update({name: screen.annotations[name] for name in named.replicate})
            return
        kinds = ("batch", "unknown") if self._bulk else ("batch", "unknown", "condition")
        columns = [
            column
            for name, column in screen.annotations.items()
            if not column.numeric and column.kind in kinds and self._roles[name][0] != "condition"
            if not why_useless(column, screen, self._bulk)
        ]
        for column in sorted(columns, key=lambda column: n_pairs(screen.group, column.values)):
            unnamed = self._roles[column.name] == _NOT_NAMED
            if unnamed and [] in (named.batch, named.covariates):
                continue
            if column.name == LIBRARY or self._varies(column, unnamed):
                self.design.terms[column.name] = column
                if unnamed and screen.against != "zero":
                    self._adjust(column, "covariate", "has replicates as its levels")

    def _varies(self, column: Annotation, unnamed: bool) -> bool:
        """Whether the levels differ within the perturbations, and within the terms that they lie in."""
        group, values = self._screen.group, column.values
        terms = [term.values for term in self.design.terms.values()]
        own, rows = crossed(group, values), self._survey.rows
        outer = [term[rows] for term in terms if n_pairs(own, term) == own.max() + 1]
        if any(n_pairs(crossed(group, term), values) == n_pairs(group, term) > own.max() + 1 for term in terms):
            return False  # it only gathers the guides, whose variance it would claim
        pilot = self._pilot.adjusted(self._columns(column)) if unnamed else self._pilot
        adjusted = unnamed or any(column is other for other in self.design.covariates)
        coarse, used = crossed(group[rows], *outer), (len(np.unique(values[rows])) - 1) * adjusted
        few = self._bulk and len(rows) < AMPLE_DF * (coarse.max() + 1)
        found = pilot.as_replicate(coarse, crossed(coarse, values[rows]), used, strict=few)
        if few:
            return found.f > 2 and found.pvalue < ALPHA
        return found.f > 1 + _LEAST_GAIN / 4 * self._survey.coverage and found.pvalue < 10 * ALPHA

    def _say_dependence(self) -> None:
        """How much of the result rests on what may follow from the response."""
        for name, column in self._screen.annotations.items():
            role, reason = self._roles[name]
            too_many = column.levels is not None and len(column.levels) > MOST_LEVELS
            if role != "derived" or name in self.design.terms or too_many:
                continue
            clear, lost = self._pilot.lost_effects(self._columns(column))
            share = f"adjusting for it would halve {lost:,} of {counted(clear, 'clear effect')}"
            share += "" if self._survey.whole else " in a part of the cells"
            self._roles[name] = role, f"{reason}; {share}"
            self._notes.say(f"Did not adjust for '{name}', which may follow from the perturbations; {share}.")

    def _say_modifiers(self) -> None:
        screen, rows = self._screen, self._survey.rows
        if screen.named.by is not None or not (screen.group[rows] == 0).any():
            return
        for name, column in screen.annotations.items():
            role = self._roles[name]
            if column.levels is None or len(column.levels) > AMPLE_DF:
                continue
            if role[0] != "covariate" and role not in (_NOT_NAMED, _NO_DIFFERENCE):
                continue
            depth = self._depth if screen.scale.counts else None
            if n := changed_effects(self._survey.values, depth, crossed(screen.group[rows]), column.values[rows]):
                self._notes.warn(
                    f"At least {counted(n, 'effect')} {'differs' if n == 1 else 'differ'} between the levels of "
                    f"'{name}', and the result is their average. Set by='{name}' to see each."
                )
