"""Simulated experiments of the kinds that chemists do, with every setting drawn at random."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter


@dataclass
class Case:
    data: pd.DataFrame
    amounts: np.ndarray | None
    spectra: np.ndarray | None
    n_compounds: int
    about: str = ""


def bands(rng, k, axis):
    """Three broad bands a compound, as in the ultraviolet."""
    centre, width = rng.uniform(0.05, 0.8, (k, 3, 1)), rng.uniform(0.06, 0.175, (k, 3, 1))
    return (rng.uniform(0.3, 1, (k, 3, 1)) * np.exp(-0.5 * ((axis - centre) / width) ** 2)).sum(axis=1)


def lines(rng, k, axis):
    """Eight narrow lines a compound, as in the infrared."""
    centre, width = rng.uniform(0, 1, (k, 8, 1)), rng.uniform(0.005, 0.02, (k, 8, 1))
    return (rng.uniform(0.1, 1, (k, 8, 1)) / (1 + ((axis - centre) / width) ** 2)).sum(axis=1)


def consecutive(first, second, times):
    a = np.exp(-first * times)
    b = first / (second - first) * (a - np.exp(-second * times))
    return np.c_[a, b, 1 - a - b]


def titrated(pkas, ph):
    species = 10 ** np.cumsum(np.c_[0 * ph, ph[:, None] - pkas], axis=1)
    return species / species.sum(axis=1, keepdims=True)


def peaks(times, centres, widths):
    return np.exp(-0.5 * ((times[:, None] - np.array(centres)) / widths) ** 2)


def bound(guest, constant):
    total = 1 + guest + constant
    complex_ = (total - np.sqrt(total**2 - 4 * guest)) / 2
    return np.c_[1 - complex_, guest - complex_, complex_]


def designed(rng):
    k = rng.integers(2, 7)
    n = rng.integers(6 * k, 15 * k)
    present = rng.random((n, k)).argsort(axis=1) < rng.integers(1, max(k // 2 + 2, 3), (n, 1))
    return present * rng.uniform(0.2, 1, (n, k))


def without_zeros(rng):
    return rng.uniform(rng.choice([0, 0.1, 0.3]), 1, (rng.integers(15, 120), rng.integers(2, 5)))


def fractions(rng):
    """They sum to one, and only some compounds were measured pure."""
    k = rng.integers(2, 5)
    return np.r_[
        np.eye(k)[: rng.integers(1, k + 1)], rng.dirichlet(np.full(k, rng.uniform(1, 3)), rng.integers(15, 50))
    ]


def dilutions(rng):
    levels = np.linspace(0, 1, rng.integers(4, 7))
    return np.array([(a, b) for a in levels for b in levels])[1:]


def reaction(rng):
    return consecutive(*rng.uniform(2, 20, 2), np.linspace(0, 1, rng.integers(30, 300)))


def titration(rng):
    pkas = 4.5 + np.r_[0, np.cumsum(rng.uniform(0.8, 3, rng.integers(1, 3)))]
    return titrated(pkas, np.linspace(rng.uniform(1.5, 4), pkas[-1] + rng.uniform(0.5, 3), rng.integers(25, 100)))


def binding(rng):
    return bound(np.linspace(0, rng.uniform(2, 6), rng.integers(20, 80)), rng.uniform(0.02, 0.5))


def elution(rng):
    k = rng.integers(2, 5)
    centres = 0.25 + np.r_[0, np.cumsum(rng.uniform(0.04, 0.16, k - 1))]
    times = np.linspace(0, 1.3, rng.integers(60, 250))
    profiles = peaks(times, centres, rng.uniform(0.04, 0.07, k)) * rng.uniform(0.2, 1, k)
    memory = np.exp(-times[1] / rng.uniform(0.02, 0.08)) * rng.integers(2)  # half of the runs tail
    return lfilter([1 - memory], [1, -memory], profiles, axis=0)


def scene(rng):
    return rng.dirichlet(np.full(rng.integers(3, 6), rng.uniform(0.1, 0.5)), rng.integers(400, 1500))


DESIGNS = (designed, without_zeros, fractions, dilutions, reaction, titration, binding, elution, scene)
NUISANCES = ("none", "smooth noise", "proportional noise", "drift", "shifts", "curvature", "solvent", "non-ideal")


def drawn(seed):
    """One experiment. Designs and nuisances take turns, so that 72 seeds in a row hold every pair."""
    rng = np.random.default_rng([seed, 15])
    design, nuisance = DESIGNS[seed % len(DESIGNS)], NUISANCES[seed % len(NUISANCES)]
    amounts, shape = design(rng), rng.choice([bands, lines])
    (n, k), axis = amounts.shape, np.linspace(0, 1, rng.integers(100, 400))
    spectra = shape(rng, k, axis)
    values = amounts @ spectra
    top, level = values.max(), 10 ** rng.uniform(-3.5, -2.3)
    if design is scene:  # a material varies from pixel to pixel
        waves = gaussian_filter1d(rng.normal(size=(k, 4, len(axis))), len(axis) / 15)
        waves *= spectra[:, None] / waves.std() / np.arange(1, 5)[:, None]
        values += rng.uniform(0, 0.04) * np.einsum("ij,ijw,jwp->ip", amounts, rng.normal(size=(n, k, 4)), waves)
    if nuisance == "smooth noise":
        waves = gaussian_filter1d(rng.normal(size=values.shape), len(axis) / 40)
        values += level * top * waves / waves.std()
    elif nuisance == "proportional noise":
        values *= rng.normal(1, 4 * level, values.shape)
    elif nuisance == "drift":
        values += rng.uniform(0.002, 0.02) * top * rng.normal(size=(n, 2)) @ np.array([axis**0, axis - 0.5])
    elif nuisance == "shifts":
        values += rng.normal(0, 0.001 if shape is lines else 0.003, (n, 1)) * np.gradient(values, axis, axis=1)
    elif nuisance == "curvature":
        values -= rng.uniform(0.02, 0.1) * values**2 / top
    elif nuisance == "non-ideal":  # two compounds change each other's bands
        change = np.gradient(spectra[0]) * rng.normal() + np.gradient(spectra[1]) * rng.normal()
        product = amounts[:, 0] * amounts[:, 1]
        values += rng.uniform(0.01, 0.04) * top * np.outer(product / product.max(), change / np.abs(change).max())
    elif nuisance == "solvent" and np.ptp(amounts.sum(axis=1)) > 0.01:
        solvent, share = 10 * top * np.exp(-axis / 0.75), rng.normal(1, 0.02, n)
        values, amounts, spectra = values + np.outer(share, solvent), np.c_[amounts, share], np.r_[spectra, [solvent]]
    values += level * top * rng.normal(size=values.shape)
    about = f"{design.__name__}, {shape.__name__}, {nuisance}"
    return Case(pd.DataFrame(values, columns=200 + 400 * axis), amounts, spectra, len(spectra), about)


def tailing(seed):
    """Two to four peaks about a width apart, with tails of up to five widths: shared, or each its own."""
    rng, times = np.random.default_rng([seed, 17]), np.linspace(0, 1.5, 150)
    k = rng.integers(2, 5)
    profiles = peaks(times, 0.25 + np.r_[0, np.cumsum(rng.uniform(0.03, 0.08, k - 1))], rng.uniform(0.03, 0.06, k))
    memories = np.exp(-times[1] / rng.uniform(0.05, 0.15) / rng.uniform(1 - seed % 2 * 0.3, 1, k))
    amounts = [lfilter([1 - memory], [1, -memory], one) for memory, one in zip(memories, profiles.T, strict=True)]
    return textbook(np.transpose(amounts) * rng.uniform(0.3, 1, k), seed, rng.choice([bands, lines]))


def impure(seed, shape):
    """A design with zeros, made from stocks that may hold up to 30% of each other compound."""
    rng = np.random.default_rng([seed, 18])
    amounts = designed(rng)
    k = amounts.shape[1]
    return textbook(amounts @ (np.eye(k) + rng.uniform(0, 0.3, (k, k)) * (rng.random((k, k)) < 0.4)), seed, shape)


_TIMES = np.linspace(0, 1, 60)
TEXTBOOK = {
    "A → B → C to the end": consecutive(12, 8, _TIMES),
    "A → B → C stopped early": consecutive(6, 2, _TIMES),
    "A → B to 70%": np.c_[np.exp(-1.2 * _TIMES), 1 - np.exp(-1.2 * _TIMES)],
    "titration, separate steps": titrated(np.array([5, 7]), 2 + 8 * _TIMES),
    "titration, close steps": titrated(np.array([5.5, 6.3]), 2 + 8 * _TIMES),
    "host and guest": bound(5 * _TIMES, 0.2),
    "overlapping elutions": peaks(_TIMES, [0.4, 0.5, 0.6], 0.07),
    "embedded impurity": peaks(_TIMES, [0.5, 0.52], np.array([0.12, 0.04])) * [1, 0.3],
    "elutions on an eluent": np.c_[peaks(_TIMES, [0.4, 0.55], 0.06), np.full(60, 0.3)],
}


def textbook(amounts, seed, shape=bands):
    """Spectra in these amounts, with white noise at 0.2% of the largest value."""
    rng, axis = np.random.default_rng([seed, 16]), np.linspace(0, 1, 100 if shape is bands else 300)
    spectra = shape(rng, amounts.shape[1], axis)
    values = amounts @ spectra
    values += 0.002 * values.max() * rng.normal(size=values.shape)
    return Case(pd.DataFrame(values, columns=220 + 200 * axis), amounts, spectra, len(spectra))
