"""What the fit learns of the perturbations' strengths where the targets' own mRNA cannot show them."""

from dataclasses import replace

import numpy as np

from unweave.network.activities import Activities, Readings
from unweave.network.model import DEEPEST_FALL, GAIN_SD, STEP
from unweave.network.responses import Responses

_LOG_SD = 0.5  # of the knockouts' strength about its first guess


def with_feedback(activities: Activities, terms: np.ndarray, step: float) -> Responses:
    """Within its limits, a target falls as far as a typical knockdown and the feedback from its parents take it.
    Their levels count, not their activities, whose gains would grow with the fall and deepen it further."""
    responses, share = activities.responses, activities.responses.share.copy()
    regulator, condition = share.tocoo().coords
    parents = terms[responses.gene[regulator]]
    passed = parents["weight"] * activities.level[parents["regulator"], condition[:, None]]
    feedback = np.sum(passed, axis=1, where=parents["regulator"] >= 0) / responses.strength[regulator]
    share.data += step * (np.clip(feedback - 1, *responses.share_limits) - share.data)
    return replace(responses, share=share)


def knockout_factor(activities: Activities, targets: Readings, misfit: float) -> float:
    """One step for the strength that all knockouts share, as a factor. It is right if, for the typical regulator, a
    change in its mRNA moves its targets in the same proportion as its loss does."""
    first, now = activities.responses.knockout_fall, float(activities.responses.strength[0])
    place = activities.clear.multiply(activities.level).tocoo().coords
    level, information = activities.level[place], targets.information[place] + 1e-20
    seen = activities.mean[place] + targets.score[place] / information
    weight = level / (1 / information + (misfit * level) ** 2)
    size, shortfall = (np.bincount(place[0], weight * values) for values in (level, level - seen))
    say = 1 / (1 + GAIN_SD**2 * size)  # each regulator also has a gain of its own
    change = (say @ shortfall + np.log(first / now) / _LOG_SD**2) / (say @ size + 1 / _LOG_SD**2)
    return float(np.clip(np.exp(STEP * np.clip(change, -0.5, 0.5)), first / now, max(first, DEEPEST_FALL) / now))
