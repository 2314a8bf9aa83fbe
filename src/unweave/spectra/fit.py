"""The default method for spectra, from the values to the fit, with what the user should know of it."""

from dataclasses import dataclass, replace

import numpy as np

from unweave.messages import InputError, Notes, counted
from unweave.sources.fit import Fit
from unweave.spectra.advice import advise, check, check_separable
from unweave.spectra.amounts import unmix
from unweave.spectra.bands import with_bands
from unweave.spectra.baselines import CURVED, under_peaks, without
from unweave.spectra.calibration import Calibration, calibrate
from unweave.spectra.cone import Resolution, resolve
from unweave.spectra.kinetics import Rates, Scheme, fit_reaction
from unweave.spectra.mixtures import Mixtures, cancels, featureless, filled, prepare
from unweave.spectra.model import CLIFF, Experiment
from unweave.spectra.number import compounds_among, number_to_fit, without_drift
from unweave.spectra.series import Series, as_series, image_width
from unweave.spectra.solution import solve
from unweave.spectra.space import Space, span

_SHOWN = 10  # components beyond the sources, in the evidence


@dataclass(frozen=True)
class Unmixed:
    fit: Fit
    levelled: np.ndarray  # the values less the part of their baselines that is no plain offset
    series: bool = False
    image_width: int | None = None  # if the samples were found to be the pixels of an image
    rates: Rates | None = None
    calibration: Calibration | None = None
    standards: dict[str, np.ndarray] | None = None  # what `calibrate` needs again for new samples


def fit_spectra(values: np.ndarray, experiment: Experiment, notes: Notes) -> Unmixed:
    """Factor mixtures × points into non-negative amounts with exact zeros, and pure spectra."""
    known = np.zeros((0, values.shape[1])) if experiment.known is None else experiment.known
    check(values, known, experiment)
    rng, asked = np.random.default_rng(experiment.seed), experiment.n_sources or 0
    axis = np.arange(values.shape[1], dtype=float) if experiment.axis is None else experiment.axis
    if not np.nanmax(np.abs(values)):
        if experiment.amounts is not None or experiment.steps is not None:
            raise InputError("The spectra are 0 throughout.")
        return _only_known(values, experiment, None)
    whole = filled(values, rng)
    if experiment.baseline:
        curves = under_peaks(whole, axis)
        values, whole = values - curves, whole - curves
    mixtures = prepare(whole, axis, known, asked)
    if experiment.baseline:
        levelled = (mixtures.with_baselines(degree) for degree in (CURVED, 2 * CURVED) if CLIFF * degree <= len(axis))
        mixtures = replace(min(levelled, key=lambda each: each.components.count), signed=False)
    elif experiment.baseline is None:
        mixtures = without_drift(mixtures, asked)

    experiment, count = experiment.ordered(len(values)), mixtures.components.count
    parts, width = mixtures.components, None
    if not experiment.image and experiment.steps is None:
        loadings = parts.right[:count] / parts.singular_values[:count, None] / mixtures.scales.columns
        width = image_width(whole @ loadings.T)
        experiment = replace(experiment, image=width is not None)
    series = _series(mixtures, count, experiment)
    mixtures = replace(mixtures, n_compounds=compounds_among(mixtures, count, series=series is not None))
    if mixtures.n_compounds < count and not asked:
        weak = counted(count - mixtures.n_compounds, "weak component")
        notes.say(f"Shifts of the axis or curvature explain {weak}, which did not count as compounds.")
    if experiment.steps is not None:
        scheme = Scheme(experiment.steps, np.asarray(experiment.times), np.asarray(experiment.runs))
        fit, rates = fit_reaction(values, mixtures, scheme, notes, rng)
        found = Unmixed(fit, values, series=True, rates=rates)
    else:
        found = _fit_cone(values, whole, mixtures, series, experiment, notes, rng)
    if len(found.fit.signals) < asked:
        notes.warn(
            f"Asked for {counted(asked, 'source')}, but the data hold only {len(found.fit.signals)} above the noise. "
            "Compounds that always come in the same ratio count as one."
        )
    if mixtures.signed and len(found.fit.signals):
        notes.say("The data are below 0 over part of the axis, so the pure spectra may be too.")
    if len(mixtures.background):
        found = _levelled(found, whole, mixtures)
        if not experiment.baseline:
            notes.say("The baseline drifts, so each spectrum was given an offset and a slope of its own.")
    strengths = mixtures.components.singular_values[: len(found.fit.signals) + _SHOWN]
    edges, odd = mixtures.components.edge(np.arange(len(strengths))), mixtures.scales.outlying_columns
    fit = replace(found.fit, strengths=strengths, noise_strengths=edges, outlying_points=odd)
    return replace(found, fit=fit, image_width=width)


def _fit_cone(
    values: np.ndarray,
    whole: np.ndarray,
    mixtures: Mixtures,
    series: Series | None,
    experiment: Experiment,
    notes: Notes,
    rng: np.random.Generator,
) -> Unmixed:
    n_known, calibration, standards = len(mixtures.known), None, None
    if experiment.amounts is not None:
        columns, used = mixtures.scales.columns, np.isfinite(experiment.amounts).any(axis=1)
        scaled = without(whole / columns, mixtures.background)
        calibration = calibrate(scaled, experiment.amounts)
        standards = {"spectra": scaled[used], "amounts": experiment.amounts[used]}
        standards |= {"columns": columns, "background": mixtures.background}
        standards["places"] = n_known + np.arange(experiment.amounts.shape[1])
    elif featureless(whole, mixtures):
        if cancels(whole) and mixtures.components.above_white > 1:
            notes.warn(
                "The spectra cancel on average, as noise or centred data do and mixtures do not. "
                "Give them uncentred, or set kind='expression' for signed amounts."
            )
        return _only_known(values, experiment, mixtures)

    def attempt(k: int) -> tuple[Space, Resolution]:
        space = span(mixtures, k, rng)
        amounts = values[:, :0] if calibration is None else calibration.amounts
        given = np.linalg.lstsq(space.coordinates, amounts[mixtures.kept] / mixtures.noise)[0]
        return space, resolve(space, series, given, rng)

    k, unaided = number_to_fit(mixtures, experiment)
    if calibration is not None:
        check_separable(calibration.amounts, mixtures)
    if k <= n_known:
        return _only_known(values, experiment, mixtures)
    space, cone = attempt(k)
    free_to_grow = not (experiment.n_sources or n_known or series or cone.resting.all())
    if free_to_grow and k == mixtures.components.count < mixtures.components.plausible:
        larger = attempt(mixtures.components.plausible)
        space, cone = larger if larger[1].resting.all() else (space, cone)
    fit = solve(values, space, cone, calibration, notes, closure=experiment.closure, rng=rng)
    used = fit.weights.any(axis=0) & fit.signals.any(axis=1)
    fit = fit.take(np.flatnonzero(used | (np.arange(len(fit.signals)) < experiment.n_given)))
    if len(fit.signals) >= min(mixtures.components.shape) - 1:
        notes.warn("There are hardly more mixtures or points than sources, so further sources would go unseen.")
    elif unaided > k:
        notes.warn(f"The data have {unaided} components above the noise. Set n_sources={unaided} to fit them all.")
    advise(fit, cone, series, notes, calibrated=calibration is not None)
    return Unmixed(fit, values, series is not None, calibration=calibration, standards=standards)


def _series(mixtures: Mixtures, k: int, experiment: Experiment) -> Series | None:
    if experiment.image or experiment.times is None or experiment.runs is None or not k:
        return None
    parts, kept = mixtures.components, mixtures.kept
    scores = parts.left[:, :k] * parts.singular_values[:k]
    return as_series(scores, mixtures.noise, experiment.times[kept], experiment.runs[kept])


def _only_known(values: np.ndarray, experiment: Experiment, mixtures: Mixtures | None) -> Unmixed:
    known, n = experiment.known, len(values)
    noise, odd = (None, None) if mixtures is None else (mixtures.scales.columns, mixtures.scales.outlying_rows)
    if known is None or not len(known):
        fit = Fit(weights=values[:, :0], signals=values[:0], baseline=np.zeros(n), noise=np.nanstd(values, axis=1))
        return Unmixed(replace(fit, outlying_outputs=odd), values)
    fit = unmix(
        values, known, closure=experiment.closure, point_noise=noise, axis=experiment.axis, baseline=experiment.baseline
    )
    return Unmixed(with_bands(fit, np.eye(len(known))[None], closure=False), values)


def _levelled(found: Unmixed, whole: np.ndarray, mixtures: Mixtures) -> Unmixed:
    columns, background = mixtures.scales.columns, mixtures.background
    curves = (whole - found.fit.weights @ found.fit.signals) / columns @ background.T @ background * columns
    offsets = curves.mean(axis=1)
    return replace(found, fit=replace(found.fit, baseline=offsets), levelled=found.levelled - curves + offsets[:, None])
