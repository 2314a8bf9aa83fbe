"""The amounts in new mixtures, from the spectra, the other answers and the standards of an earlier fit."""

from dataclasses import replace

import numpy as np

from unweave.sources.fit import Fit
from unweave.spectra.amounts import unmix
from unweave.spectra.bands import envelope
from unweave.spectra.baselines import without
from unweave.spectra.calibration import calibrate
from unweave.spectra.model import Experiment


def read_amounts(
    values: np.ndarray, signals: np.ndarray, noise: np.ndarray, readout: dict[str, np.ndarray], experiment: Experiment
) -> Fit:
    """`noise` is that of each point."""
    closure, axis, baseline = experiment.closure, experiment.axis, experiment.baseline
    fit = unmix(values, signals, closure=closure, point_noise=noise, axis=axis, baseline=baseline)
    weights, se = fit.weights.copy(), np.array(fit.weight_se)
    if "amounts" in readout:
        known, places = readout["amounts"], readout["places"]
        whole = np.where(np.isnan(values), fit.baseline[:, None] + weights @ signals, values)
        spectra = np.r_[readout["spectra"], without(whole / readout["columns"], readout["background"])]
        found = calibrate(spectra, np.r_[known, np.full((len(values), len(places)), np.nan)])
        weights[:, places], se[:, places] = found.amounts[len(known) :].clip(0), found.se[len(known) :]
    band = envelope(weights, se, readout.get("turns", np.eye(len(signals))[None]), 0)[0]
    return replace(fit, weights=weights, weight_band=band)
