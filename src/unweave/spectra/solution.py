"""From a cone to the amounts of all samples and the pure spectra, with their bands."""

from dataclasses import replace

import numpy as np

from unweave.messages import Notes
from unweave.sources.fit import Fit
from unweave.spectra.amounts import Estimates, least_squares, sparse_amounts, without_spikes
from unweave.spectra.bands import feasible_turns, non_negative, with_bands
from unweave.spectra.baselines import CURVED, under_peaks
from unweave.spectra.calibration import Calibration
from unweave.spectra.cone import Resolution
from unweave.spectra.mixtures import Mixtures
from unweave.spectra.model import CLEAR, DISTINCT, NOTICEABLE, OUTLYING, WIDEST, WINGS, Z95
from unweave.spectra.noise import error_covariance
from unweave.spectra.selection import refine
from unweave.spectra.signals import mean_spectra, pure_spectra, without_dips
from unweave.spectra.space import Space


def solve(
    values: np.ndarray,
    space: Space,
    cone: Resolution,
    calibration: Calibration | None,
    notes: Notes,
    *,
    closure: bool,
    rng: np.random.Generator,
) -> Fit:
    mixtures, cloud, unmixing = space.mixtures, space.cloud, cone.unmixing
    columns, n_known = mixtures.scales.columns, len(mixtures.known)
    good, unit, scaled = ~mixtures.scales.outlying_rows, np.ones(len(unmixing)), values / columns
    spectra = np.linalg.solve(unmixing, space.basis)
    estimates = _estimates(scaled, mixtures, spectra, _covariance(space, cone))
    on_zeros = cone.free & cone.resting & (cone.tails is None)
    turn = refine(*estimates.standardised(mixtures.kept[space.rows]), cloud.counts, on_zeros)
    estimates, spectra, unmixing = estimates.times(turn), np.linalg.solve(turn, spectra), unmixing @ turn

    unit[:n_known] = (spectra[:n_known] ** 2).sum(axis=1) / (spectra[:n_known] * mixtures.known).sum(axis=1)
    n_given = n_known + (0 if calibration is None else calibration.amounts.shape[1])
    if calibration is not None:
        own = estimates.amounts[good, n_known:n_given]
        unit[n_known:n_given] = (own * calibration.amounts[good]).sum(axis=0) / (own**2).sum(axis=0)
    if closure and n_given < len(unit):
        amounts = estimates.amounts[good]
        unit[n_given:] = _closing(amounts[:, n_given:], 1 - amounts[:, :n_given] @ unit[:n_given], notes)
    weights, variance, probability, misfit = sparse_amounts(estimates.times(np.diag(unit)), closure=closure)
    if calibration is not None:
        for whole, part in zip((weights, variance, probability), calibration.columns(), strict=True):
            whole[:, n_known:n_given] = part

    if cone.purest is None:
        if cone.resting.all():  # or the fault may be the cone's
            good &= ~_outside(estimates.amounts, weights / unit, spectra, misfit)
        rows, rest = mixtures.scales.rows[good, None], scaled[good]
        if n_known:
            rest -= weights[good, :n_known] @ mixtures.known
        rest /= rows
        signals, signal_variance = pure_spectra(rest, weights[good, n_known:] / rows, columns)
    else:
        own, samples = (cloud.coordinates @ unmixing * unit).T, mixtures.values[space.rows] * columns
        signals, signal_variance = mean_spectra(samples, own[n_known:], cone.purest[n_known:])
    if len(mixtures.background) > CURVED:
        # A pure spectrum has fewer peaks, and shows its baseline better. A second degree gives the error.
        curves, others = (under_peaks(signals, mixtures.axis, degree) for degree in (CURVED, CURVED // 2))
        signals = signals - curves
        signal_variance = signal_variance + np.mean(curves**2 + (curves - others) ** 2, axis=1, keepdims=True)
    if not mixtures.signed:
        signals = without_dips(signals, signal_variance)
        if len(mixtures.background):  # the baselines take up any offset
            signals -= signals.min(axis=1, keepdims=True).clip(max=0)
    fit = Fit(
        weights=weights,
        signals=np.r_[mixtures.known * columns, signals],
        baseline=np.zeros(len(values)),
        noise=estimates.scale * np.sqrt(np.mean(columns**2)),
        probability=probability,
        weight_se=np.sqrt(variance.clip(0)),
        signal_se=np.sqrt(np.r_[np.zeros_like(mixtures.known), signal_variance].clip(0)),
        outlying_outputs=~good,
    )
    turns = turns_of(space, replace(cone, unmixing=unmixing), rng) * unit / unit[:, None]
    # Where only noise lets the facets move, the walks end half way to the corners of a box of CLEAR standard errors.
    sigmas = CLEAR * np.sqrt(len(unit) / 2) if cone.resting.all() and cone.tails is None else Z95
    return with_bands(fit, turns, closure=closure, in_units=n_given, sigmas=sigmas)


def turns_of(space: Space, cone: Resolution, rng: np.random.Generator) -> np.ndarray:
    """The other answers. Zeros that scatter more than white noise may all be off in one direction."""
    cloud, white = space.cloud, np.linalg.norm(cone.unmixing, axis=0)
    sd = np.maximum(cone.sd, white)
    amounts = non_negative(cloud.coordinates @ cone.unmixing, sd, cone.zeros, np.sqrt((sd**2 - white**2) / 2))
    if cone.tails is not None:
        room = cone.zeros * cone.tails
        amounts = replace(amounts, high=amounts.high + room, low=amounts.low - room)
    spectra = np.linalg.solve(cone.unmixing, cloud.basis).T
    sd = np.linalg.norm(np.linalg.pinv(space.coordinates @ cone.unmixing), axis=1) * cloud.basis_noise
    size = np.sqrt((spectra**2).sum(axis=0) / max(len(spectra), 1))
    limits = non_negative(spectra, sd, cone.spectral_zeros, WINGS * size)
    turns = feasible_turns(amounts, limits, cone.free, len(space.coordinates), rng)
    rivals = np.linalg.solve(cone.unmixing, np.reshape(cone.rivals, (-1, *turns.shape[1:])))
    return np.r_[turns, rivals / np.einsum("rjj->rj", rivals)[:, None]]


def _estimates(scaled: np.ndarray, mixtures: Mixtures, spectra: np.ndarray, covariance: np.ndarray) -> Estimates:
    """An outlier whose fault is a few spikes is fitted without them, and is then as precise as other samples."""
    terms, k = np.r_[spectra, mixtures.background], len(spectra)
    noise, odd = mixtures.scales.rows.copy(), mixtures.scales.outlying_rows
    if odd.any():
        scaled, usual = scaled.copy(), np.median(noise)
        scaled[odd], calm = without_spikes(scaled[odd], terms)
        noise[odd] = np.where(calm < 2 * usual, np.maximum(calm, usual), noise[odd])
    amounts, gaps = least_squares(scaled, terms)
    return Estimates(amounts[:, :k], covariance, noise, None if gaps is None else gaps[:, :k, :k])


def _outside(estimate: np.ndarray, amounts: np.ndarray, spectra: np.ndarray, misfit: np.ndarray) -> np.ndarray:
    """The samples that only clearly negative amounts would fit."""
    lost, whole = ((part @ (spectra @ spectra.T) * part).sum(axis=1) for part in (estimate - amounts, estimate))
    return (misfit > OUTLYING**2 * max(CLEAR + 1, np.median(misfit))) & (lost > NOTICEABLE**2 * whole)


def _covariance(space: Space, cone: Resolution) -> np.ndarray:
    """Of the amounts' errors: as the residuals suggest, but within chance of the scatter that the zeros show."""
    terms, k = np.r_[space.basis, space.mixtures.background], len(space.basis)
    sample, unmixing = space.mixtures.values[space.rows], cone.unmixing
    covariance = unmixing.T @ error_covariance(sample - sample @ terms.T @ terms, terms)[:k, :k] @ unmixing
    error, chance = np.sqrt(np.diag(covariance)), np.exp(CLEAR / 2 / np.sqrt(cone.zeros.sum(axis=0) + 0.5))
    factor = np.clip(error, cone.sd / chance, cone.sd * chance) / error
    # Smooth noise differs in size between samples, and so has long tails.
    factor *= 1 + DISTINCT * np.maximum(1 - (unmixing**2).sum(axis=0) / (factor * error) ** 2, 0)
    return covariance * np.outer(factor, factor)


def _closing(amounts: np.ndarray, totals: np.ndarray, notes: Notes) -> np.ndarray:
    """The positive unit for each source that brings the amounts' sums nearest to `totals`."""
    unit = np.linalg.lstsq(amounts, totals)[0]
    unit = np.maximum(unit, NOTICEABLE * np.abs(unit).max())
    if (off := np.sqrt(np.mean((amounts @ unit - totals) ** 2))) > WIDEST:
        notes.warn(
            f"Left to themselves, the amounts miss a sum of one by {off:.0%}, so forcing it distorts the fit. "
            "Leave closure= out unless the samples differ in composition only."
        )
    return unit
