"""The distance H-UVFA: one stream embeds states and goals alike, and h is γ to the distance."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from huvfa_core.approximators.features import Features
from huvfa_core.approximators.streams import regress
from huvfa_core.arrays import Array, Rows
from huvfa_core.distance.embedding import (
    Embedding,
    NetworkStream,
    TableStream,
    as_targets,
    names_states,
)
from huvfa_core.distance.landmarks import Landmarks, move_graph, read_landmarks, steps_back
from huvfa_core.distance.rule import Ways, lower_bound, onward_steps, seeker_steps
from huvfa_core.networks import Training
from huvfa_core.options.shared import INTERRUPTION, Goal, Options
from huvfa_core.values.planning import DELIBERATION_COST
from huvfa_core.values.tables import ValueTables


class GoalValues(NamedTuple):
    """One goal's values, in parts that are small to keep.

    Attributes:
        onward: The discount for choosing each landmark's option and going on from there.
        seeking: The goal seeker's Q_U, shaped (state, action).
    """

    ways: Ways
    onward: Array
    seeking: Array

    def at(self, states: Array | slice) -> tuple[Array, Array]:
        """Q_Ω and Q_U at some of the states, with the goal seeker last."""
        onward = np.where(self.ways.underfoot[states], 0, self.onward)
        by_landmark = self.ways.values[states] * onward[..., None]
        q_u = np.concatenate([by_landmark, self.seeking[states, None]], axis=1)
        return q_u.max(axis=-1), q_u


@dataclass(frozen=True, eq=False, repr=False)
class DistanceModel:
    """Q_Ω and Q_U for any goal that can be described as a state.

    Attributes:
        landmarks: Each is the end of an option. They are the first of the stream's.
        delay: The steps that slip adds to a typical move.
    """

    stream: TableStream | NetworkStream
    landmarks: tuple[Goal, ...]
    gamma: float
    delay: float

    def at_rank(self, rank: int) -> "DistanceModel":
        """The same model with no more than this many landmarks."""
        return replace(self, landmarks=self.landmarks[:rank])

    def ways(self, states: Rows) -> Ways:
        """The ways from these states to the landmarks."""
        outlook = self.stream.outlook(states)
        kept = outlook.places.first(len(self.landmarks))
        return Ways.of(outlook._replace(places=kept), self.gamma)

    def options(self, ways: Ways) -> Options:
        """An option to each landmark, and the goal seeker."""
        steps = ways.outlook.places.steps_to[ways.outlook.here]
        ending = np.where(np.isfinite(steps), self.stream.interruption, INTERRUPTION)
        ending[ways.underfoot] = 1
        termination = np.column_stack([ending, np.ones(len(ending))])
        return Options(self.landmarks, ways.values, termination, self.gamma)

    def toward(self, ways: Ways, goal: Rows) -> GoalValues:
        """The values for one goal, at the states that these ways start from."""
        stream, outlook = self.stream, ways.outlook
        there = stream.goal(goal).first(len(self.landmarks))
        bound = lower_bound(outlook.places, there, self.delay)
        bound, onward = np.maximum(bound, stream.least(outlook.numbers, goal)), onward_steps(there)
        steps = seeker_steps(ways, bound, onward, self.delay, stream.progress, stream.noisy)
        # Where no way is known, seek at random rather than commit to an option at random.
        seeking = (self.gamma ** (steps - 1)).clip(min=np.finfo(float).tiny)
        return GoalValues(ways, self.gamma ** (onward + DELIBERATION_COST), seeking)

    def values(self, features: Features) -> tuple[Array, Array]:
        """Q_Ω and Q_U for every state and goal that `features` describes."""
        ways, goals = self.ways(features.states), range(features.goals.shape[0])
        each = [self.toward(ways, features.goals[[g]]).at(np.s_[:]) for g in goals]
        q_omega, q_u = (np.stack(level, axis=1) for level in zip(*each, strict=True))
        return q_omega, q_u


def in_moves(views: Array, graph: sparse.csr_array | None) -> Array:
    """Scale coordinates so that no move changes them by more than 1 in all."""
    if graph is None:
        changes = views[:, 1:] - views[:, :1]
    else:
        here, there = graph.nonzero()
        changes = views[there, 0] - views[here, 0]
    return views / (np.abs(changes).sum(axis=-1).max(initial=0) or 1)


def landmark_views(
    landmarks: Landmarks, steps_from: Array, transitions: sparse.csr_array | None
) -> Array:
    """The steps to the landmarks, and then any other steps from them: (state, view, component).

    A network cannot learn infinity, so no way at all counts as the longest way seen.
    """
    far = landmarks.by_action.max(where=np.isfinite(landmarks.by_action), initial=1)
    now, after = np.fmin(landmarks.steps, far), landmarks.by_action - 1
    views = np.dstack([now, np.where(np.isfinite(after), after, now[..., None] + 1)]).swapaxes(1, 2)
    if transitions is None or steps_from is landmarks.steps:
        return views
    back = np.fmin(steps_from, far)
    change = transitions @ back - transitions.sum(axis=1)[:, None] * back.repeat(after.shape[-1], 0)
    change = np.pad(change.reshape(len(back), -1, back.shape[1]), [(0, 0), (1, 0), (0, 0)])
    return np.concatenate([views, back[:, None] + change], axis=-1)


def distance_model(
    tables: ValueTables,
    features: Features,
    rank: int | None = None,
    training: Training | None = None,
    seed: int = 0,
    device: str = "cpu",
    coordinates: Array | None = None,
) -> DistanceModel:
    """Read the landmarks off the tables, and keep their distances in a table or teach a network.

    It is a table if the features only name each state, and the tables say what actions do.
    """
    states, actions = len(tables.q_u), tables.q_u.shape[-1]
    if features.states.shape[0] != states or features.states.shape[1:] != features.goals.shape[1:]:
        raise ValueError(
            f"The distance method needs features for each of the {states} states, and the same "
            f"kind for goals, but got shapes {features.states.shape} and {features.goals.shape}."
        )
    landmarks, transitions = read_landmarks(tables, rank), tables.transitions
    graph = None if transitions is None else move_graph(transitions, tables.gamma)
    steps_from, pace = (landmarks.steps, 1) if graph is None else steps_back(landmarks.steps, graph)
    if coordinates is None:
        coordinates = np.empty((states, 1 + actions, 0))
    coordinates = in_moves(coordinates, graph)

    stream: TableStream | NetworkStream
    if transitions is not None and names_states(features.states):
        embedding = Embedding(landmarks.steps, steps_from, coordinates[:, 0])
        noisy = tables.mask is not None and not np.isclose(pace, 1)
        stream = TableStream(embedding, transitions, noisy)
    else:
        views = landmark_views(landmarks, steps_from, transitions)
        targets = as_targets(np.concatenate([views, coordinates], axis=-1))
        known = np.flatnonzero(np.isfinite(landmarks.by_action).any(axis=(1, 2)))
        rng, training = np.random.default_rng(seed), training or Training()
        network = regress(features.states[known], targets[known], training, rng, device)
        reversible = steps_from is landmarks.steps
        stream = NetworkStream(network, 1 + actions, len(landmarks.goals), reversible)
    return DistanceModel(stream, landmarks.goals, tables.gamma, delay=max(pace - 1, 0.0))
