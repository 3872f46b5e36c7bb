"""Two bounds on the steps to a goal, and the rule that turns them into values at both levels.

Seek the goal by lowering the lower bound. Where that gets stuck, run the option to the landmark
that gives the upper bound. With sure moves this always arrives, as chapter 4 proves.
"""

from typing import NamedTuple

import numpy as np

from huvfa_core.arrays import Array
from huvfa_core.distance.embedding import Embedding, Outlook
from huvfa_core.distance.landmarks import steps_to_go
from huvfa_core.values.planning import DELIBERATION_COST

# All in steps. They were chosen with the top-left room held out, and on maps that no table scores.
TIE = 0.05
"""Actions as close as this are equally good, so that chance and not rounding picks one."""

UNDERFOOT = 0.5
"""A landmark nearer than this has been reached."""

TRUST = 2
"""Where the bounds meet, how much more the way by the landmark counts than the lower bound."""


def lower_bound(state: Embedding, goal: Embedding, delay: float = 0.0) -> Array:
    """The steps that each state is from the goal at the very least: (state,).

    A landmark l gives d(s, g) ≥ d(s, l) - d(g, l) and d(s, g) ≥ d(l, g) - d(l, s). The
    coordinates give the Manhattan distance. NaN, an unknown distance, gives nothing.

    Args:
        goal: Each state at which it is reached.
        delay: The steps that slip adds to each move along the straight line.
    """
    with np.errstate(invalid="ignore"):  # Infinity less infinity is unknown too.
        beyond_goal = np.fmax.reduce(state.steps_to - goal.steps_to.max(axis=0), axis=-1)
        behind_state = np.fmax.reduce(goal.steps_from.min(axis=0) - state.steps_from, axis=-1)
    by_landmarks = np.fmax(beyond_goal, behind_state)
    nearest = state.coordinates.clip(goal.coordinates.min(axis=0), goal.coordinates.max(axis=0))
    offset = state.coordinates - nearest
    by_coordinates = np.abs(offset).sum(axis=-1) + delay * np.linalg.norm(offset, axis=-1)
    return np.fmax(by_landmarks, by_coordinates)


def onward_steps(goal: Embedding) -> Array:
    """d(l, g), so that each landmark l gives the upper bound d(s, g) ≤ d(s, l) + d(l, g).

    If the goal is a landmark, no other can offer a better way. Failing that, a wide goal may
    take some landmarks in. Then only those count.
    """
    onward = np.fmin(goal.steps_from.min(axis=0), np.inf)
    for at_goal in goal.steps_to.max(axis=0) < UNDERFOOT, onward < UNDERFOOT:
        if at_goal.any():
            return np.where(at_goal, 0, np.inf)
    return onward


class Ways(NamedTuple):
    """The ways from some states to the landmarks, which are the same for every goal.

    Attributes:
        values: Each landmark's option's own, shaped (state, landmark, action).
        lengths: The steps that it takes: (state, landmark). Infinite if it has nowhere to go.
        underfoot: Whether the landmark has been reached, shaped alike.
    """

    outlook: Outlook
    gamma: float
    values: Array
    lengths: Array
    underfoot: Array

    @classmethod
    def of(cls, outlook: Outlook, gamma: float) -> "Ways":
        """Look one action ahead."""
        steps = outlook.places.steps_to
        values = outlook.expected(np.nan_to_num(gamma ** steps.clip(min=0)))
        underfoot = steps[outlook.here] < UNDERFOOT
        lengths = np.where(underfoot, np.inf, steps_to_go(values.max(axis=-1), gamma))
        return cls(outlook, gamma, values, lengths, underfoot)


def seeker_steps(
    ways: Ways, bound: Array, onward: Array, delay: float, progress: float, noisy: bool
) -> Array:
    """The goal seeker's steps to the goal, if each action is taken first: (state, action).

    They are fewer than any option's just where the rule seeks, so the agent can be greedy.

    Args:
        bound: The lower bound at each place in the outlook.
        onward: From `onward_steps`.
        progress: The seeker is stuck unless some action lowers the lower bound by this many steps.
        noisy: Whether the distances have errors enough to make it seem stuck when it is not.
    """
    lower, uppers = bound[ways.outlook.here], ways.lengths + onward
    states, by = np.arange(len(lower)), uppers.argmin(axis=1)
    upper = uppers[states, by]

    # Averaging values, not steps, puts a price on the chance of lava.
    seeking = steps_to_go(ways.outlook.expected(ways.gamma**bound), ways.gamma)
    stuck = (seeking.min(axis=-1) - 1 > lower - progress) & (lower > 0)
    own = onward == 0
    has_own_option = own.any() & ~ways.underfoot[:, own].any(axis=1)
    needs_option = (stuck | has_own_option) & np.isfinite(upper)

    # The seeker is worth its lower bound, unless it would waste a step and then need an option.
    # One that may only seem stuck could go to the landmark and back for ever. So it ties with the
    # option, and chance decides.
    wasted = np.where(noisy & ~has_own_option, DELIBERATION_COST, 1)
    best = np.where(needs_option, upper + wasted, np.minimum(lower, upper))

    # Where the bounds meet, by a landmark nearer the goal, its option shows the seeker the way.
    close = (1 + delay / 2) * lower + TIE  # Slip blurs both bounds.
    astray = (upper < close) & (onward[by] >= lower)  # The next best landmark may do.
    by[astray] = np.where(onward < lower[astray, None], uppers[astray], np.inf).argmin(axis=1)
    met = (uppers[states, by] < close) & (onward[by] < lower)
    guide = steps_to_go(ways.values[states, by], ways.gamma) + onward[by, None]
    seeking[met] += TRUST * guide[met]
    return best.clip(min=1)[:, None] + detours(seeking)


def detours(steps: Array) -> Array:
    """How much worse each action is than the best, with near ties made exact."""
    best = steps.min(axis=-1, keepdims=True)
    with np.errstate(invalid="ignore"):
        return np.where(steps <= best + TIE, 0, steps - best)
