"""A screen whose labels are understood."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from unweave.screen.annotations import Annotation, comparable, crossed
from unweave.screen.blocks import Matrix, to_dense
from unweave.screen.perturbations import Perturbations
from unweave.screen.scale import Scale


@dataclass(frozen=True, kw_only=True)
class Named:
    """The columns that the user named. None leaves the choice to the data, and an empty list says none."""

    batch: list[str] | None = None
    covariates: list[str] | None = None
    replicate: list[str] | None = None
    by: str | None = None


@dataclass(frozen=True, kw_only=True)
class Screen:
    #: Samples × genes, as given.
    values: Matrix
    scale: Scale
    #: A distinct name for each column, and a name for each row.
    genes: pd.Index
    samples: pd.Index
    perturbations: Perturbations
    #: What a perturbation is compared with: the "controls"; "zero", for log ratios; the "others" that leave a gene
    #: alone; or the "rest" of the samples, whatever they do.
    against: Literal["controls", "zero", "others", "rest"] = "controls"
    guide: Annotation | None = None
    #: All other columns, by name.
    annotations: dict[str, Annotation] = field(default_factory=dict)
    named: Named = field(default_factory=Named)
    #: A row for each perturbation and target: `perturbation`, `target`, and its name in `genes` ("" if unmeasured).
    targets: pd.DataFrame
    #: The `labels`, `control` and `guide` in force, and the `batch` by name.
    settings: dict[str, Any]

    @property
    def group(self) -> np.ndarray:
        return self.perturbations.group

    @property
    def batch(self) -> np.ndarray:
        """The number of each sample's batch, for methods that take no other covariates."""
        return crossed(0 * self.group, *(self.annotations[name].values for name in self.settings["batch"]))

    def shuffled(self, wanted: np.ndarray) -> np.ndarray:
        """The places of the samples in a mask, in an order that only their names decide."""
        rows = np.flatnonzero(wanted)
        keys = pd.util.hash_array(self.samples[rows].astype(str).to_numpy(object), categorize=False)
        return rows[np.argsort(keys, kind="stable")]

    def in_memory(self) -> tuple[np.ndarray, np.ndarray]:
        """The samples that are not left out, as a dense array, and the perturbation of each ("" for several)."""
        kept, carried = self.group >= 0, self.perturbations.carried
        names = self.perturbations.names.to_numpy()[self.group]
        if carried is not None:
            names[carried[:, : len(self.perturbations.names)].sum(axis=1) > 1] = ""
        return to_dense(self.values)[kept], names[kept]


def batches_by_name(annotations: dict[str, Annotation], group: np.ndarray) -> list[str]:
    """Columns named like batches or conditions that, crossed, keep all comparable and leave most degrees of freedom."""
    chosen, batch = [], np.zeros(len(group), np.int64)
    spare = np.sum(group >= 0) - len(np.unique(group[group >= 0]))
    for name, column in annotations.items():
        if column.kind in ("batch", "condition") and not column.numeric:
            finer = crossed(batch, column.values)
            if batch.max() < finer.max() <= spare / 2 and comparable(group, finer)[group >= 0].all():
                chosen.append(name)
                batch = finer
    return chosen
