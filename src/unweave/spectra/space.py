"""The space that a given number of sources span, seen as a cloud of samples and as a cloud of points."""

from dataclasses import dataclass

import numpy as np

from unweave.spectra.baselines import without
from unweave.spectra.facets import Cloud
from unweave.spectra.mixtures import Mixtures
from unweave.spectra.model import NOTICEABLE, UNEVEN
from unweave.spectra.search import gather


@dataclass(frozen=True)
class Space:
    mixtures: Mixtures
    basis: np.ndarray  # orthonormal rows
    coordinates: np.ndarray  # of all samples
    cloud: Cloud
    rows: np.ndarray  # the samples in the cloud
    roughness: float  # the strongest component left out, beyond white noise, over the weakest kept

    @property
    def known(self) -> np.ndarray:
        """The coordinates of the known spectra."""
        return self.mixtures.known @ self.basis.T

    @property
    def scale(self) -> np.ndarray:
        """The length of each coordinate over the samples."""
        return np.sqrt(self.cloud.counts @ self.cloud.coordinates**2)

    def points(self, free: np.ndarray, rng: np.random.Generator) -> tuple[Cloud, np.ndarray]:
        """The cloud with points and samples in each other's place, and its points."""
        cloud, noise = self.cloud, (self.cloud.basis_noise, self.cloud.most_noise)
        return gather(cloud.basis.T * self.scale, (cloud.coordinates / self.scale).T, noise, free.T, rng)


def span(mixtures: Mixtures, k: int, rng: np.random.Generator) -> Space:
    """The space of the known spectra and of as many components as make k, which is at least one."""
    n_known = len(mixtures.known)
    basis = mixtures.unknown.right[: k - n_known]
    weakest, left_out = np.r_[mixtures.unknown.singular_values, 0][len(basis) - 1 : len(basis) + 1]
    if n_known:
        basis = np.r_[np.linalg.qr(without(mixtures.known, mixtures.background).T)[0].T, basis]
        coordinates = mixtures.values @ basis.T
        basis = np.linalg.eigh(coordinates.T @ coordinates)[1].T[::-1] @ basis
    coordinates = mixtures.values @ basis.T
    if n_known:  # in data without noise, a known compound that no sample holds would leave an empty dimension
        coordinates += NOTICEABLE * rng.standard_normal(coordinates.shape)
    # Noise within the space is taken to be at most twice that of the strongest component outside it.
    excess = np.sqrt(max(left_out**2 - mixtures.components.edge(k) ** 2, 0))
    by_sample, by_point = np.hypot(UNEVEN**3, 2 * excess / np.sqrt(mixtures.values.shape))
    free = ~np.eye(k, dtype=bool)
    free[:n_known] = False
    whole = np.linalg.pinv(coordinates) @ mixtures.values if len(mixtures.background) else basis
    cloud, rows = gather(coordinates, basis[:, :0] if mixtures.signed else whole, (by_sample, by_point), free, rng)
    return Space(mixtures, basis, coordinates, cloud, rows, excess / weakest)
