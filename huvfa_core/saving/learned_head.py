"""The model of a format 2 actor whose moves cannot be worked out.

On a few blurred landmarks the rule does worse than the head that was trained on that same blur.
So such an actor keeps its head. Nothing trains one.
"""

from dataclasses import dataclass

import numpy as np
from numpy.linalg import norm

from huvfa_core.approximators.features import Features
from huvfa_core.approximators.streams import embed
from huvfa_core.arrays import Array
from huvfa_core.distance.embedding import UNIT
from huvfa_core.distance.rule import UNDERFOOT
from huvfa_core.networks import Stream


def clues(steps: Array, place: Array, goal_steps: Array, goal_place: Array) -> Array:
    """Eight guesses at the distance, the lower bound first: (state, view, guess)."""
    gap, offset = steps - goal_steps, place - goal_place
    manhattan = np.abs(offset).sum(axis=-1)
    lower = np.maximum(np.abs(gap).max(axis=-1), manhattan)
    guesses = [lower, manhattan, norm(offset, axis=-1), gap.max(axis=-1), -gap.min(axis=-1)]
    guesses.append(norm(gap, axis=-1) / gap.shape[-1] ** 0.5)
    elsewhere = steps[:, :1] > UNDERFOOT
    for usable in elsewhere, elsewhere & (goal_steps <= lower[:, :1, None]):
        upper = np.where(usable, steps + goal_steps, np.inf).min(axis=-1)
        guesses.append(np.where(np.isfinite(upper), upper, lower))
    return np.stack(guesses, axis=-1)


@dataclass(frozen=True, eq=False, repr=False)
class LearnedHead:
    """A stream, and a network that weighs its clues.

    Attributes:
        kept: The landmarks that the head sees.
        ends: The stream's output at each subgoal. These are the first landmarks.
        views, landmarks: How many of each the stream gives.
        commitment: The deliberation that a step under a subgoal option saves, in steps.
    """

    stream: Stream
    head: Stream
    kept: Array
    ends: Array
    views: int
    landmarks: int
    gamma: float
    commitment: float

    def seeking(self, states: Array, goal: Array) -> Array:
        """The goal seeker's steps, shaped (state, action), from the states' and a goal's views."""
        steps, place = states[..., self.kept], states[..., self.landmarks :]
        guesses = clues(steps, place, goal[0, self.kept], goal[0, self.landmarks :])
        now, change = guesses[:, :1], guesses[:, 1:] - guesses[:, :1]
        context = np.arcsinh(np.dstack([now[..., :1], now[..., 1:] - now[..., :1]])) / 2
        shared = np.broadcast_arrays(change, change.min(axis=1, keepdims=True), context)
        inputs = np.dstack([*shared, np.abs(place[:, 1:] - place[:, :1]).sum(axis=-1)])
        outputs = embed(self.head, np.concatenate(inputs)).T.reshape(2, len(states), -1)
        detour, slack = outputs.astype(float)
        upper = (steps[:, 0] + goal[0, self.kept]).min(axis=-1)
        best = np.minimum(now[:, 0, 0] + slack.mean(axis=-1), upper).clip(min=1)
        return best[:, None] + detour - detour.min(axis=-1, keepdims=True)

    def values(self, features: Features) -> tuple[Array, Array]:
        """Q_Ω and Q_U for every state and goal that `features` describes."""
        count, subgoals = features.states.shape[0], len(self.ends)
        states, goals = (embed(self.stream, rows) for rows in (features.states, features.goals))
        outputs = np.vstack([states, self.ends, goals]).astype(float)
        outputs = outputs.reshape(len(outputs), self.views, -1)
        now = UNIT * outputs[:, :1]
        views = np.concatenate([now, now + outputs[:, 1:]], axis=1)
        places, each = views[: count + subgoals], views[count + subgoals :]
        seeking = np.stack([self.seeking(places, goal) for goal in each], axis=1)
        lengths = (1 - self.commitment) * (1 + views[:count, None, 1:, :subgoals].swapaxes(2, 3))
        committed = lengths + seeking[count:].min(axis=-1).T[..., None]
        steps = np.concatenate([committed, seeking[:count, :, None]], axis=2)
        q_u = self.gamma ** (steps - 1).clip(min=0)
        return q_u.max(axis=-1), q_u
