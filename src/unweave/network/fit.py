"""The whole fit: activities, programs, each gene's parents and the priors, in turn until the probabilities settle."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from unweave.core.cluster import map_on_cluster
from unweave.core.parallel import map_tasks, progress
from unweave.messages import InputError, Notes
from unweave.network import model
from unweave.network.activities import Activities, Expectations, Readings
from unweave.network.background import Background
from unweave.network.driving import drive_programs
from unweave.network.misfit import learned_misfit
from unweave.network.parents import TERM, Genes, Predictors, fit_parents
from unweave.network.prior import EdgePrior, clear_pairs
from unweave.network.responses import Responses, arrange_responses, by_size
from unweave.network.rows import Rows
from unweave.network.strengths import knockout_factor, with_feedback
from unweave.result import Effects

MOST_PERTURBATIONS = 20_000  # the activities are regulators × perturbations

_N_DATA = Genes._fields.index("terms")  # the fields of `Genes` that a sweep does not change


class Fit:
    """The state of the fit. Tables are genes × conditions, and weights are changes for a full perturbation."""

    def __init__(self, responses: Responses) -> None:
        n_genes, n = len(responses.effect), len(responses.gene)
        self.activities, self.prior = Activities(responses), EdgePrior.first(responses)
        self.background, self.misfit = Background(n_genes, n), model.USUAL_MISFIT
        self.schedule = model.THOROUGH if responses.effect.size <= model.FEW_EFFECTS else model.QUICK
        self.terms = np.zeros((n_genes, model.MOST_TERMS), TERM)
        self.terms["regulator"] = -1
        self.expected, self.uncertainty = np.zeros((2, *responses.effect.shape), np.float32)
        self.baseline, self.offset = np.zeros(n_genes, np.float32), np.zeros(responses.effect.shape[1], np.float32)
        #: Genes × regulators: each pair's weight by its regulator's own conditions alone.
        self.own, self.own_variance = np.zeros((2, n_genes, n), np.float32)
        self.programs = self.background.drive @ self.activities.mean
        self.readings = Readings(*np.zeros((2, *responses.share.shape), np.float32))

    @property
    def responses(self) -> Responses:
        return self.activities.responses

    def table(self, values: np.ndarray) -> sparse.csr_array:
        """Values that are laid out like `terms`, as genes × regulators."""
        used = self.terms["regulator"] >= 0
        starts = np.r_[0, np.cumsum(used.sum(axis=1))]
        return sparse.csr_array((values[used], self.terms["regulator"][used], starts), self.own.shape)

    def residual(self, genes: slice | np.ndarray = slice(None)) -> np.ndarray:
        """What paths and programs leave of the effects: the perturbed genes' own edges, and error."""
        return self.responses.effect[genes] - self.offset - self.baseline[genes, None] - self.expected[genes]

    def shared(self, gene: np.ndarray, condition: np.ndarray) -> np.ndarray:
        """The programs' part of these entries of `expected`."""
        return np.einsum("ip,pi->i", self.background.genes.mean[gene], self.programs[:, condition])

    def sweep(self, number: int) -> float:
        """Returns how far the edges' probabilities moved, as a share of their sum."""
        learns = model.FIRST_SWEEPS <= number < self.schedule.learning
        step = model.STEP * min(1, self.schedule.learning / number) ** 3 if number else 1.0
        self._update_activities(min(step, 0.5) if number else 1.0)
        if number == model.FIRST_SWEEPS:
            self._search_programs()
        elif learns:
            self.background.update(self.own, self.own_variance, self.misfit, step)
        before = self.table(self.terms["probability"])
        self._update_parents(model.USUAL_MISFIT * 0.5**number, step)
        self.activities.responses = with_feedback(self.activities, self.terms, step)
        self._read_targets()
        if learns:
            self.prior = self.prior.learned(self.own, self.own_variance, self.responses.blocks(len(self.own)))
            self.activities.learn_curve(self.readings, self.misfit)
            self._update_misfit()
            if self.responses.knockout_fall:
                self._update_knockouts()
        return float(abs(self.table(self.terms["probability"]) - before).sum() / (before.sum() + 10))

    def reorder(self, order: np.ndarray) -> None:
        """Put the genes in another order."""
        self.activities.responses = self.responses.of_genes(order)
        for table in self._by_gene():
            table[:] = table[order]

    def _by_gene(self) -> list[np.ndarray]:
        """The state that has a row for each gene, as `Genes` lists it."""
        members = self.background.genes
        programs = [members.mean, members.square, members.probability]
        return [self.terms, self.baseline, *programs, self.expected, self.uncertainty, self.own, self.own_variance]

    def _update_activities(self, step: float) -> None:
        responses = self.responses
        genes = responses.gene[self.activities.measured]
        parents = Expectations(
            measured=responses.effect[genes] - self.offset - self.baseline[genes, None],
            expected=self.expected[genes],
            uncertainty=self.uncertainty[genes],
            edge_probability=(self.table(self.terms["probability"])[genes] @ (responses.share != 0)).toarray(),
        )
        self.activities.update(parents, self.readings, self.prior.rate, self.prior.slab.square, self.misfit, step)

    def _search_programs(self) -> None:
        self.background.search(self.own, self.own_variance, self.misfit)
        if self.background.drivers.probability.sum(axis=1).mean() > model.DENSE:
            sources, effect = self.activities.by_source(), self.responses.effect - self.offset - self.baseline[:, None]
            self.background.search(effect @ sources.T, self.responses.noise @ sources.power(2).T, self.misfit)
            self.background.is_dense = True

    def _update_parents(self, first_misfit: float, step: float) -> None:
        responses, activities, background = self.responses, self.activities, self.background
        driven = drive_programs(background, activities, self.prior.rate.sum())
        self.programs, further = driven.programs, driven.further_rate
        sizes = background.genes.slab[:, None] * (self.programs / np.median(responses.strength)) ** 2
        stray = (self.misfit**2 + model.SATURATION**2 * sizes) * self.programs**2
        program_error = np.ascontiguousarray(driven.variance + stray, np.float32)
        rate, rate_without = (np.minimum(rate + further, 0.5) for rate in (self.prior.rate, self.prior.rate_without))
        predictors = Predictors(
            Rows.of(sparse.vstack([activities.active, activities.untested], format="csr")),
            self.programs,
            driven.onward,
            activities.error,
            program_error,
            Rows.of(activities.forced),
            Rows.of(activities.passed),
            np.r_[logit(rate), driven.member_odds],
            logit(rate_without),
            background.genes.slab,
            self.prior.slab,
            first_misfit,
            step,
        )
        itself = np.full(len(self.terms), -1)
        itself[responses.gene[activities.measured]] = activities.measured
        state = self._by_gene()

        def block(genes: slice) -> Genes:
            """A regulator's own row is read from its targets as well as its mRNA."""
            effect, noise = responses.effect[genes] - self.offset, responses.noise[genes].copy()
            (rows,) = np.nonzero(itself[genes] >= 0)
            read = np.searchsorted(activities.measured, itself[genes][rows])
            effect[rows] = activities.reading[read] + self.baseline[genes][rows, None]
            noise[rows] = activities.noise[read]
            return Genes(effect, noise, *(table[genes] for table in (itself, responses.baseline_variance, *state)))

        parts = responses.blocks(len(itself))
        answers = map_on_cluster(partial(_fit_block, predictors), [block(genes) for genes in parts])
        for answer, genes in zip(answers, parts, strict=True):
            for table, values in zip(state, answer, strict=True):
                table[genes] = values

    def _update_knockouts(self) -> None:
        factor = np.float32(knockout_factor(self.activities, self.readings, self.misfit))
        self.activities.responses = replace(self.responses, strength=self.responses.strength * factor)
        self.activities.level /= factor

    def _read_targets(self) -> None:
        """What each regulator's targets say of its activity, and all genes of each condition's offset.

        A target counts as far as the regulator's own conditions show it, or activity and edges would confirm each
        other. The perturbed gene's own edges are outweighed, not subtracted: they would hide the paths that they mimic.
        """
        responses, forced, terms = self.responses, self.activities.forced, self.terms
        trust = np.minimum(expit(terms["own_odds"]) / (terms["probability"] + 1e-9), 1)
        weights, trusted = self.table(terms["weight"]), self.table(terms["weight"] * trust)
        weaker = (forced - forced.multiply(responses.defining)).tocsr()
        precision, score = np.empty((2, *self.expected.shape), np.float32)

        def weigh(genes: slice) -> np.ndarray:
            residual = self.residual(genes) - (weights[genes] @ weaker).toarray()
            precision[genes] = 1 / (responses.noise[genes] + self.uncertainty[genes] + residual**2 / 12)
            score[genes] = precision[genes] * residual
            return np.array(
                [part.sum(axis=0) for part in (score[genes], precision[genes], responses.effect[genes] ** 2)]
            )

        total, information, squares = np.sum(list(map_tasks(weigh, responses.blocks(len(terms)))), axis=0)
        self.readings = Readings(trusted.T @ score, trusted.multiply(weights).T @ precision)
        if responses.scale.is_log:
            prior = len(terms) / (model.OFFSET_SD**2 * squares + 1e-9)
            self.offset += (total - prior * self.offset) / (information + prior)

    def _update_misfit(self) -> None:
        """Edges are chosen and weighed by their own conditions alone, so that no misfit is fitted or selected away.
        The weights are posterior means: those that were chosen for being clear are too large."""
        activities, responses = self.activities, self.responses
        place = clear_pairs(self.own, self.own_variance, model.CLEAR)
        link = self.prior.slab.posterior(self.own[place], self.own_variance[place], self.prior.rate[place[1]])
        moments = link.chance * link.mean, link.chance * (link.variance + (1 - link.chance) * link.mean**2)
        own, variance = (sparse.csr_array((x, place), self.own.shape) for x in moments)
        passed = activities.passed.multiply(activities.clear).tocsr()
        squares = (own.power(2) @ passed.power(2)).tocoo()
        if not squares.nnz:
            return
        errors, (gene, condition) = passed.copy(), (at := squares.coords)
        errors.data = np.maximum(activities.error[passed.tocoo().coords] - (self.misfit * passed.data) ** 2, 0)
        residual = responses.effect[at] - self.offset[condition] - self.baseline[gene] - self.expected[at]
        residual += ((self.table(self.terms["weight"]).multiply(own != 0) - own) @ passed)[at]
        noise = (variance @ passed.power(2) + own.power(2) @ errors)[at] + responses.noise[at]
        noise += (self.misfit * self.shared(gene, condition)) ** 2
        rate = np.minimum(self.prior.rate @ (responses.share != 0), 0.5)[condition]
        self.misfit = learned_misfit(self.misfit, residual, noise, squares.data, rate, self.prior.slab.square)


def fit_network(effects: Effects, notes: Notes) -> Fit:
    if len(effects.effect) > MOST_PERTURBATIONS:
        raise InputError(
            f"There are {len(effects.effect):,} perturbations, and the limit for a network is {MOST_PERTURBATIONS:,}. "
            "Keep those that have an effect."
        )
    responses = arrange_responses(effects, notes)
    order = by_size(responses.effect)
    fit = Fit(responses.of_genes(order))
    del responses
    usual, most = fit.schedule.learning + 4, 3 * fit.schedule.learning
    for number in range(most):
        moved = fit.sweep(number)
        if number >= model.FEWEST_SWEEPS and moved < fit.schedule.tolerance:
            break
        progress.get()("Fitting edges", min(number + 1, usual - 1), usual)
    else:
        notes.warn(f"The edges' probabilities still moved by {moved:.1%} after {most} sweeps of the fit.")
    progress.get()("Fitting edges", usual, usual)
    fit.reorder(np.argsort(order))
    return fit


def _fit_block(predictors: Predictors, genes: Genes) -> list[np.ndarray]:
    state = [np.require(table, requirements="W") for table in genes[_N_DATA:]]  # a cluster's are read-only
    fit_parents(predictors, Genes(*genes[:_N_DATA], *state))
    return state
