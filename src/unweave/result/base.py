"""What all results have in common."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from unweave.messages import Notes


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """A finished job. Each field is a DataFrame, another result, a dict of arrays, or a value for JSON."""

    #: The options in force, guessed ones included.
    settings: dict[str, Any] = field(default_factory=dict)
    #: What was guessed, merged or left out.
    notes: tuple[str, ...] = ()
    #: Reasons to trust the answer less.
    warnings: tuple[str, ...] = ()
    #: The files that it was read from, which `save` will not replace.
    inputs: frozenset[Path] = field(default=frozenset(), metadata={"saved": False})

    def headline(self) -> str:
        """The answer in one sentence."""
        raise NotImplementedError

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that a result folder holds as text, by file name. A named index is written too."""
        raise NotImplementedError

    def with_notes(self, notes: Notes) -> Self:
        """A copy that also holds `notes`, each sentence once."""
        return replace(
            self,
            notes=tuple(dict.fromkeys([*notes.facts, *self.notes])),
            warnings=tuple(dict.fromkeys([*notes.warnings, *self.warnings])),
            inputs=self.inputs | notes.files,
        )

    def __repr__(self) -> str:
        lines = [f"Warning: {text}" for text in self.warnings] + [f"Note: {text}" for text in self.notes]
        return "\n".join([self.headline(), *lines])


def nonzero_edges(weights: pd.DataFrame, **evidence: pd.DataFrame | np.ndarray | None) -> pd.DataFrame:
    """Targets × sources as an edge list, by source and strongest first, with a column for each `evidence`."""
    values = weights.to_numpy()
    rows, columns = np.nonzero(values)
    order = np.lexsort((-np.abs(values[rows, columns]), columns))
    rows, columns = rows[order], columns[order]
    edges = pd.DataFrame({"source": weights.columns[columns], "target": weights.index[rows]})
    for name, table in {"weight": values, **evidence}.items():
        edges[name] = np.nan if table is None else np.asarray(table)[rows, columns]
    return edges
