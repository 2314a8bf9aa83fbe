"""What the user is told: requests that cannot be met, what the answer rests on, and what would settle it."""

import numpy as np

from unweave.messages import InputError, Notes, counted
from unweave.sources.fit import Fit
from unweave.spectra.baselines import CURVED
from unweave.spectra.cone import Resolution
from unweave.spectra.mixtures import Mixtures
from unweave.spectra.model import CLIFF, MOST_SOURCES, NOTICEABLE, RESOLUTION, Experiment
from unweave.spectra.series import Series

_GROUNDS = {
    "chain": "The samples follow a chain of first-order steps, and the spectra given are those of that chain.",
    "peaks": "The samples follow Gaussian peaks, with or without tails, and the spectra given are those of the peaks.",
    "series": "The samples form a series, so a compound counts as absent only over a lasting stretch of it.",
    "solvent": "One source is strong and nearly constant, as a solvent is, so the other spectra were freed of it.",
    "pure samples": "Too few mixtures lack a compound, so the answer rests on the samples that are pure.",
    "zeros of spectra": "Too few mixtures lack a compound, so the answer rests on the stretches where a spectrum is 0.",
    "scene": "The spectra vary from sample to sample, as in an image, so each is the mean of its purest samples.",
    "impurity": "One spectrum holds all the lines of another, as an impure stock would. The bands allow for that.",
}


def check(values: np.ndarray, known: np.ndarray, experiment: Experiment) -> None:
    n_sources, n_given = experiment.n_sources, experiment.n_given
    if n_sources is not None and not max(n_given, 1) <= n_sources <= MOST_SOURCES:
        among = f", as it counts the {n_given} known compounds too" if n_given else ""
        raise InputError(f"n_sources must be from {max(n_given, 1)} to {MOST_SOURCES}{among}, not {n_sources}.")
    if n_given > MOST_SOURCES:
        raise InputError(f"There are {n_given} known compounds, and the limit is {MOST_SOURCES}. Give the likely ones.")
    if n_given and experiment.baseline and values.shape[1] <= n_given + 2 * CURVED:
        raise InputError(f"{values.shape[1]} points are too few for {n_given} compounds and a curved baseline.")
    if not len(known) and min(values.shape) < 2:
        raise InputError(
            f"Found {counted(len(values), 'spectrum', 'spectra')} of {counted(values.shape[1], 'point')}. "
            "Finding sources needs at least two of each; a single spectrum needs known= pure spectra."
        )
    if len(known) and (not np.isfinite(known).all() or np.linalg.matrix_rank(known) < len(known)):
        raise InputError(
            "The known spectra must have every value, and none may be 0 throughout or a blend of the others. "
            "Give each compound once."
        )
    if experiment.baseline and values.shape[1] < CLIFF * CURVED:
        raise InputError(f"A curved baseline needs {CLIFF * CURVED:.0f} points or more, not {values.shape[1]}.")


def check_separable(amounts: np.ndarray, mixtures: Mixtures) -> None:
    """Refuse calibrated amounts that are blends of each other, or more than the spectra can hold."""
    parts, wanted = mixtures.components, amounts.shape[1] + len(mixtures.known)
    sizes = np.linalg.svd(amounts / (np.linalg.norm(amounts, axis=0) + 1e-300), compute_uv=False)
    held = int((parts.singular_values > RESOLUTION * parts.singular_values[0]).sum())
    if wanted > min(held, len(mixtures.axis) - len(mixtures.background)) or sizes[-1] < NOTICEABLE**2:
        raise InputError(
            f"The standards cannot tell {counted(wanted, 'compound')} apart: they come in fixed ratios, or the spectra "
            "differ in fewer ways. Add standards in other ratios, or give the amounts of fewer compounds."
        )


def advise(fit: Fit, cone: Resolution, series: Series | None, notes: Notes, *, calibrated: bool) -> None:
    for ground in cone.grounds:
        notes.say(_GROUNDS[ground])
    if not np.any(fit.ambiguous):
        return
    if calibrated:
        notes.say("The calibrated amounts rest on the standards alone, and hold even if a spectrum is not determined.")
    elif "chain" in cone.grounds:
        scheme = "->".join(chr(ord("A") + j) for j in range(len(cone.sd)))
        notes.warn(f"Other schemes fit this series as well. If the reaction is {scheme}, set reaction='{scheme}'.")
    elif "impurity" in cone.grounds:
        notes.warn("The stocks may be impure. If they are not, give their spectra as known=.")
    elif "scene" in cone.grounds or (cone.resting.all() and not series):
        notes.warn("The spectra vary too much, or are too alike for the noise. Give known= spectra, or average scans.")
    elif series:
        notes.warn(
            "The series does not show every compound come and go. Start it earlier or follow it longer, add a run "
            "with other proportions, or give known= spectra."
        )
    else:
        notes.warn(
            "The design of the mixtures cannot separate all sources: too few of them lack a compound, so the spectra "
            "given may be blends of the true ones. Add mixtures that leave a compound out, or give known= spectra."
        )
