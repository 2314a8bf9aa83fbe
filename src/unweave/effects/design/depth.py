"""Where a sample's depth comes from, if not simply from the total of its counts."""

import numpy as np

from unweave.effects.model import AMPLE_DF
from unweave.effects.sums.survey import Survey
from unweave.screen.annotations import Annotation
from unweave.screen.screen import Screen

_MOST_IN_PANEL = 2_000  # genes


def library_column(screen: Screen, survey: Survey) -> Annotation | None:
    """For a panel of counts, a column that holds the size of the whole library."""
    named = screen.named.covariates
    if not screen.scale.counts or (named is None and len(screen.genes) > _MOST_IN_PANEL):
        return None

    def fits(column: Annotation) -> bool:
        if not column.numeric or not np.all(column.values[screen.group >= 0] > 0):
            return False
        given, own = np.log(column.values[survey.rows]), np.log(np.maximum(survey.total, 1))
        larger = np.mean(given >= own) > 0.99 and np.median(given - own) > np.log(2)
        return bool(larger and (column.kind == "depth" or np.std(given - own) < np.std(own)))

    columns = [c for name, c in screen.annotations.items() if (c.kind == "depth" if named is None else name in named)]
    return max(filter(fits, columns), key=lambda column: float(np.nanmedian(column.values)), default=None)


def depth_covariate(screen: Screen, survey: Survey, library: Annotation | None) -> Annotation | None:
    """The depth of cells as a covariate, where dividing by it is not enough.

    Deeper cells show more guides; and sparse values other than counts rise with the number of genes detected.
    """
    if screen.named.covariates == [] or len(screen.genes) < AMPLE_DF:
        return None
    if screen.scale.counts and screen.perturbations.carried is not None:
        return Annotation("total count", "depth", library.values if library else survey.sizes.depth + 1, None)
    if not screen.scale.counts and survey.sparse and screen.scale.name != "linear":
        return Annotation("number of detected genes", "depth", survey.detected() + 1, None)
    return None
