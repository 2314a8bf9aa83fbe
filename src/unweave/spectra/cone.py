"""One cone for the answer, and the zeros that constrain all others.

The facet likelihood of the samples gives the inner cone, and that of the points the outer one. A facet that rests on
zeros stays where they put it. Any other lies between the two, and is put at its posterior mean.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from unweave.spectra.facets import Cloud, Cones, begin, descend
from unweave.spectra.kinetics import first_order_vertices
from unweave.spectra.laws import peak_vertices
from unweave.spectra.model import CLEAR, NOTICEABLE, PURE, STILL, TRACES, WIDEST
from unweave.spectra.outer import between, outer_cone, purified, room, without_negative_spectra
from unweave.spectra.search import best_cone
from unweave.spectra.series import Series
from unweave.spectra.solvent import solvent_cone
from unweave.spectra.space import Space
from unweave.spectra.windows import binned, dips, find_windows, tails, through_windows, with_single_peak
from unweave.spectra.zeros import evident_zeros, zeros_of_pure_samples

_MANY_SAMPLES = 200

Ground = Literal["chain", "peaks", "series", "solvent", "pure samples", "zeros of spectra", "scene", "impurity"]


@dataclass(frozen=True)
class Resolution:
    unmixing: np.ndarray
    sd: np.ndarray  # of each source's amounts where they are 0
    zeros: np.ndarray  # samples of the cloud × sources
    free: np.ndarray  # at [l, j], whether spectrum l may take in some of spectrum j
    grounds: tuple[Ground, ...] = ()  # what it rests on beside the zeros of the amounts
    rivals: tuple[np.ndarray, ...] = ()  # other cones that some evidence points to, which the bands must hold
    tails: np.ndarray | None = None  # if the zeros are windows: how far each amount there may be off
    spectral_zeros: np.ndarray | None = None  # points × sources
    purest: np.ndarray | None = None  # sources × samples of the cloud: weights, if the spectra are to be their means

    @property
    def resting(self) -> np.ndarray:
        """The facets that rest on zeros or windows."""
        return self.zeros.sum(axis=0) > 0


def resolve(space: Space, series: Series | None, given: np.ndarray, rng: np.random.Generator) -> Resolution:
    """`given` are facets that known amounts fix, as columns. They follow the known spectra."""
    cloud, n_known = space.cloud, len(space.known)
    if series and not n_known and not given.size and (found := _by_law(space, series, rng)):
        return found
    cloud, cone = _through_facets(cloud, best_cone(cloud, space.known, rng), given, n_known)
    if not given.size and not series and (purest := _purest_of_varying(space, cone)) is not None:
        return replace(_at(cloud, np.r_[space.known, (purest @ cloud.coordinates)[n_known:]], "scene"), purest=purest)
    found = _with_zeros(space, cloud, cone, series)
    if (loose := cloud.free & ~found.resting).any():
        if not n_known and given.shape[1] < len(given) and (start := solvent_cone(space, rng)) is not None:
            last = space.cloud.free & (np.arange(len(start)) == len(start) - 1)
            solutes = replace(cloud, free=space.cloud.free & ~last)
            cone = descend(solutes, begin(solutes, outer_cone(space, start, last, rng).unmixing[None]), walled=True)
            solutes, cone = _through_facets(solutes, cone, given, n_known)
            found = _with_zeros(space, solutes, cone, series)
            found = replace(found, free=cloud.free, grounds=(*found.grounds, "solvent"))
            loose = solutes.free & ~found.resting
        outer = outer_cone(space, found.unmixing, loose, rng)
        found = replace(found, unmixing=between(space, found.unmixing, found.sd, outer, loose))
        if outer.zeros.any():
            found = replace(found, spectral_zeros=outer.zeros, grounds=(*found.grounds, "zeros of spectra"))
    if not series and (rival := purified(space, found.unmixing, cloud.free & found.resting)) is not None:
        found = replace(found, rivals=(rival,), grounds=(*found.grounds, "impurity"))
    if (raised := without_negative_spectra(cloud, found.unmixing)) is not None:
        found = replace(found, unmixing=raised, rivals=(*found.rivals, found.unmixing))
    return found


def _at(cloud: Cloud, vertices: np.ndarray, ground: Ground) -> Resolution:
    cone = _fixed(cloud, np.linalg.inv(vertices))
    return Resolution(cone.unmixing[0], cone.sd[0, 0], np.zeros(cloud.coordinates.shape, bool), cloud.free, (ground,))


def _by_law(space: Space, series: Series, rng: np.random.Generator) -> Resolution | None:
    """The cone of a law that the series follows. An exponential never reaches 0, so a chain has no windows."""
    if (vertices := first_order_vertices(space, series, rng)) is not None:
        return _at(space.cloud, vertices, "chain")
    if (peaks := peak_vertices(space, series)) is None:
        return None
    found = _at(space.cloud, peaks[0], "peaks")
    amounts = space.coordinates @ found.unmixing
    windows = find_windows(series, amounts, found.sd) | find_windows(series, amounts, CLEAR * found.sd)
    hidden = 0 * amounts if peaks[1] else tails(series, amounts, windows)
    return replace(found, zeros=windows[space.rows], tails=hidden[space.rows])


def _with_zeros(space: Space, cloud: Cloud, cone: Cones, series: Series | None) -> Resolution:
    if series:
        return _in_series(space, cloud, cone, series)
    zeros = evident_zeros(cloud, cone)
    more = zeros & False if zeros.any(axis=0).all() else zeros_of_pure_samples(cloud, cone)
    return Resolution(
        cone.unmixing[0], cone.sd[0, 0], zeros | more, cloud.free, ("pure samples",) if more.any() else ()
    )


def _in_series(space: Space, cloud: Cloud, cone: Cones, series: Series) -> Resolution:
    """Windows in place of single zeros. A facet that cuts a valley into a profile moves out until that is gone."""
    unmixing, sd, k = cone.unmixing[0].copy(), cone.sd[0, 0], len(cloud.free)
    windows, profiles = find_windows(series, space.coordinates @ unmixing, sd), binned(series, space.coordinates)
    deep = (dips([run @ unmixing for run in profiles]) > 2 * CLEAR * sd) & cloud.free.any(axis=0)
    for j in np.flatnonzero(deep).tolist():
        most = np.where(cloud.free[:, j], room(np.linalg.solve(unmixing, cloud.basis))[:, j], 0)
        rows = np.flatnonzero(windows[:, j])
        absent = space.coordinates[rows[:: len(rows) // _MANY_SAMPLES + 1]] @ unmixing
        if (blend := with_single_peak([run @ unmixing for run in profiles], j, sd[j], absent, most)) is not None:
            unmixing[:, j] = unmixing @ np.where(cloud.free[:, j], blend, np.arange(k) == j)
    if (unmixing != cone.unmixing[0]).any():
        cone = _fixed(cloud, unmixing)
        unmixing, sd = cone.unmixing[0], cone.sd[0, 0]
        windows = find_windows(series, space.coordinates @ unmixing, sd)
    amounts = space.coordinates @ unmixing
    hidden = tails(series, amounts, windows)
    turn = through_windows(amounts, sd, windows, hidden / 2, cloud.free)
    slack = hidden / 2 + np.abs(amounts @ turn - amounts)
    return Resolution(unmixing @ turn, sd, windows[space.rows], cloud.free, ("series",), tails=slack[space.rows])


def _through_facets(cloud: Cloud, cone: Cones, given: np.ndarray, n_known: int) -> tuple[Cloud, Cones]:
    """The likeliest cone with each of the `given` facets in place of one that could move."""
    for j, facet in enumerate(given.T, start=n_known):
        places = [i for i in range(j, len(facet)) if i == j or cloud.free[:, i].any()]
        starts = np.repeat(cone.unmixing, len(places), axis=0)
        starts[np.arange(len(places)), :, places] = cone.unmixing[0, :, j]
        starts[:, :, j] = facet
        conditions = np.linalg.cond(starts / np.linalg.norm(starts, axis=1, keepdims=True))
        cloud = replace(cloud, free=cloud.free & (np.arange(len(facet)) != j))
        cone = descend(cloud, begin(cloud, starts[conditions < conditions.min() / NOTICEABLE]), walled=True).best()
    return cloud, cone


def _fixed(cloud: Cloud, unmixing: np.ndarray) -> Cones:
    """This cone, with the scatter and share of its zeros."""
    still = replace(cloud, free=np.zeros_like(cloud.free))
    return descend(still, begin(still, unmixing[None]))


def _purest_of_varying(space: Space, cone: Cones) -> np.ndarray | None:
    """Weights that average each source's purest samples, if many are nearly pure but the facets are blurred.

    A material that varies makes a cloud around its vertex, and a cone that holds that cloud overshoots it.
    """
    cloud, unmixing = space.cloud, cone.unmixing[0]
    if space.roughness < STILL or cone.sd.max() < PURE * WIDEST or len(space.rows) < _MANY_SAMPLES:
        return None
    amounts = cloud.coordinates @ unmixing
    parts = amounts * (amounts > CLEAR * cone.sd[0]) * np.linalg.norm(np.linalg.inv(unmixing), axis=1)
    shares = parts / np.maximum(parts.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    if np.average(shares.max(axis=1) > PURE, weights=cloud.counts) < len(unmixing) * TRACES:
        return None
    least = np.maximum(np.quantile(shares, 1 - TRACES, axis=0), shares.max(axis=0) / 2)
    return (shares >= least).T * cloud.counts * space.mixtures.noise[space.rows, 0]
