"""How the regulators' activities reach the programs, and how far a program is only one driver's regulon."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from unweave.network.activities import Activities
from unweave.network.background import Background


@dataclass(frozen=True, kw_only=True)
class Driven:
    programs: np.ndarray  # programs × conditions: their activity, and its variance from the drives
    variance: np.ndarray
    onward: np.ndarray  # programs × regulators: the drive in conditions that do not perturb the regulator
    member_odds: np.ndarray  # for each program, a gene's prior log odds
    further_rate: np.ndarray  # for each regulator, the rate of edges that it takes over from programs


def drive_programs(background: Background, activities: Activities, n_parents: float) -> Driven:
    """A driver that is also a member passes nothing on to its program, which would then drive itself.

    A program of which one driver explains over half is that driver's regulon with a few free numbers. As far as that
    goes, the prior of its members passes to the driver's edges. `n_parents` is a gene's expected number.
    """
    gene, active, forced, drive = activities.responses.gene, activities.active, activities.forced, background.drive
    member = background.genes.probability[gene].T * (gene >= 0)
    passing = np.ascontiguousarray((1 - member) * np.float32(not background.is_dense))
    programs = np.ascontiguousarray(_reaching(drive, passing, active, forced))
    squares = active**2, forced**2
    variance = _reaching(background.drive_variance, passing**2, *squares)
    if background.is_dense:
        odds, rate = np.full(len(drive), np.inf), np.zeros(len(gene))
    else:
        overlap, own_overlap = (programs @ table.T for table in (active, forced))
        size, own_size = (table.sum(axis=1) for table in squares)

        def explained(share: np.ndarray | float) -> np.ndarray:
            """Beyond a half, with this `share` of each driver's activity where it is not perturbed."""
            sizes = (own_size + share**2 * (size - own_size)) * np.sum(programs**2, axis=1, keepdims=True) + 1e-30
            return np.clip(2 * (own_overlap + share * (overlap - own_overlap)) ** 2 / sizes - 1, 0, 1 - 1e-4)

        # A member follows its program anyway. That speaks for it only if the other drivers can be its parents.
        few = _as_parents(background.drivers.probability.sum(axis=0) - 1, n_parents, len(gene))[:, None]
        regulon = (few * explained(1.0) + (1 - few) * explained(passing)) * (background.drivers.probability.T > 0.5)
        odds = background.genes.log_odds + np.log1p(-regulon.max(axis=1))
        rate = background.genes.probability.mean(axis=0) @ regulon
    return Driven(programs=programs, variance=variance, onward=drive * passing, member_odds=odds, further_rate=rate)


def _reaching(drive: np.ndarray, passing: np.ndarray, active: sparse.csr_array, forced: sparse.csr_array) -> np.ndarray:
    return (drive * passing) @ active + (drive * (1 - passing)) @ forced


def _as_parents(count: np.ndarray, mean: float, most: int) -> np.ndarray:
    """The Bayes factor, up to 1, for a gene's parents, whose number is geometric, against drivers of any number."""
    return np.minimum(most / (1 + mean) * (mean / (1 + mean)) ** np.maximum(count, 0), 1)
