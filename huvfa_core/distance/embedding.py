"""The distance method's one stream, for states and goals alike: a table, or else a network."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from torch import nn

from huvfa_core.approximators.streams import embed
from huvfa_core.arrays import Array, Rows
from huvfa_core.distance.landmarks import dead_ends
from huvfa_core.options.shared import INTERRUPTION

UNIT = 10.0
"""A network gives distances in tens of steps, so that their changes weigh more in its loss."""

MAYBE_THERE = 0.01
"""The least steps to the goal for a network, which cannot tell it from a place that looks alike."""

WIDE_LANDMARK, MOST = 3, 0.75
"""A wide landmark is reached at over three times as many states as three in four are."""


@dataclass(frozen=True, eq=False)
class Embedding:
    """Some places, each described by its distances from the landmarks.

    Attributes:
        steps_to: From each place to each landmark, shaped (place, landmark).
        steps_from: From each landmark to each place, shaped alike.
        coordinates: In moves, shaped (place, axis). There may be no axes.
    """

    steps_to: Array
    steps_from: Array
    coordinates: Array

    def at(self, places: Array) -> "Embedding":
        """Only these places."""
        return Embedding(self.steps_to[places], self.steps_from[places], self.coordinates[places])

    def first(self, count: int) -> "Embedding":
        """Only the first landmarks."""
        return Embedding(self.steps_to[:, :count], self.steps_from[:, :count], self.coordinates)


class Outlook(NamedTuple):
    """Some states, and the places that one action may lead to from them.

    Attributes:
        places: The embedding of the states and of those places.
        numbers: Each place's, among all that the stream knows.
        here: Which place each state is.
        moves: The chance of each place, with a row for each (state, action).
    """

    places: Embedding
    numbers: Array
    here: Array
    moves: sparse.csr_array

    def expected(self, values: Array) -> Array:
        """Average `values`, shaped (place, ...), over what follows, to (state, ..., action)."""
        averaged = (self.moves @ values).reshape(len(self.here), -1, *values.shape[1:])
        return np.moveaxis(averaged, 1, -1)


def peaks(features: Rows) -> Array:
    """The columns at which each row of features is largest, row after row."""
    rows = sparse.csr_array(features)
    top = np.maximum.reduceat(rows.data, rows.indptr[:-1])
    return rows.indices[rows.data == top.repeat(np.diff(rows.indptr))]


def names_states(features: Rows) -> bool:
    """Whether these are sparse features with a column for each state, which peak at their own."""
    if not isinstance(features, sparse.csr_array) or not features.diagonal().all():
        return False
    states, columns = features.shape
    return states == columns and np.array_equal(peaks(features), np.arange(states))


@dataclass(frozen=True, eq=False)
class TableStream:
    """Looks embeddings up. A row of features peaks at its state, or at each state of its goal.

    Attributes:
        embedding: Every state's.
        transitions: What one action does, with a row for each (state, action).
        noisy: Whether both come from a sample of moves that slip.
    """

    embedding: Embedding
    transitions: sparse.csr_array
    noisy: bool = False

    interruption = 0.0  # Its options are sure of the way, so they run to their end.
    progress = 0.05  # Any more, and noise in counted chances makes the seeker seem stuck.

    @cached_property
    def dead(self) -> Array:
        """Whether each state is a dead end."""
        return dead_ends(self.transitions)

    @cached_property
    def sizes(self) -> Array:
        """At how many states each landmark is reached."""
        return (self.embedding.steps_to == 0).sum(axis=0)

    @cached_property
    def wide(self) -> Array:
        """Whether each landmark is a region, where the others are little more than points."""
        return self.sizes > WIDE_LANDMARK * np.quantile(self.sizes, MOST)

    def goal(self, features: Rows) -> Embedding:
        """The embedding of each state at which one goal is reached.

        Arriving at a region's edge says little about how far the goal still is. So a landmark is
        left unknown if it is wide, or holds the goal when another lies wholly inside the goal.
        """
        goal = self.embedding.at(peaks(features))
        shared = goal.steps_to == 0
        inside_goal, holds_goal = shared.sum(axis=0) == self.sizes, shared.all(axis=0)
        outdone = holds_goal & inside_goal.any()
        unknown = np.where((self.wide | outdone) & ~inside_goal, np.nan, 0)
        return Embedding(goal.steps_to + unknown, goal.steps_from + unknown, goal.coordinates)

    def least(self, places: Array, goal: Rows) -> Array:
        """A place that is not the goal is at least a step from it. A dead end never gets there."""
        least = np.where(self.dead[places], np.inf, 1.0)
        return np.where(np.isin(places, peaks(goal)), 0, least)

    def outlook(self, states: Rows) -> Outlook:
        """These states and their neighbours."""
        here, actions = peaks(states), self.transitions.shape[0] // self.transitions.shape[1]
        moves = self.transitions[(here[:, None] * actions + np.arange(actions)).ravel()]
        near = np.union1d(here, moves.indices)
        renumbered = moves.data, near.searchsorted(moves.indices), moves.indptr
        moves = sparse.csr_array(renumbered, (moves.shape[0], len(near)))
        return Outlook(self.embedding.at(near), near, near.searchsorted(here), moves)


def as_targets(views: Array) -> Array:
    """What a network learns of views shaped (state, view, component): the first, and changes."""
    now = views[:, :1]
    return np.concatenate([now / UNIT, views[:, 1:] - now], axis=1).reshape(len(views), -1)


@dataclass(frozen=True, eq=False)
class NetworkStream:
    """Computes embeddings from features, and so has one for a state that it never saw.

    A state has 1 + A views: as it stands, and as it is expected to be after each action.

    Attributes:
        network: From a state's features to its row of `as_targets`.
        views: How many there are.
        landmarks: How many. A view holds the steps to each, then the steps from each, and then
            any coordinates.
        reversible: Whether the steps from them are left out, being the same as the steps to them.
    """

    network: nn.Module
    views: int
    landmarks: int
    reversible: bool

    interruption = INTERRUPTION  # A network may miss that an option has arrived, or is going round.
    progress = 0.3  # Any less, and its errors make a step into a wall look like progress.
    noisy = False  # Its options are interrupted, which already leaves the choice to chance.

    def embeddings(self, features: Rows) -> Embedding:
        """Every view of each row of features, one row's after another's."""
        outputs = embed(self.network, features).astype(float)
        outputs = outputs.reshape(len(outputs), self.views, -1)
        now = UNIT * outputs[:, :1]
        views = np.concatenate([now, now + outputs[:, 1:]], axis=1).reshape(-1, now.shape[-1])
        count = self.landmarks
        end = count if self.reversible else 2 * count
        return Embedding(views[:, :count], views[:, end - count : end], views[:, end:])

    def goal(self, features: Rows) -> Embedding:
        """One goal's embedding, which is that of the state with the same features."""
        return self.embeddings(features).at(np.array([0]))

    def least(self, places: Array, goal: Rows) -> Array:
        """Any place may be the goal."""
        return np.full(len(places), MAYBE_THERE)

    def outlook(self, states: Rows) -> Outlook:
        """These states, with each action leading to its own view."""
        places = np.arange(states.shape[0] * self.views).reshape(-1, self.views)
        moves = sparse.eye_array(places.size, format="csr")[places[:, 1:].ravel()]
        return Outlook(self.embeddings(states), places.ravel(), places[:, 0], moves)


def coordinate_views(coordinates: Array, expected: Callable[[Array], Array]) -> Array:
    """Stack coordinates, shaped (state, axis), with where `expected` says each action leads.

    Args:
        coordinates: Where each state is.
        expected: A world's method of that name, or a history's.

    Returns:
        An array shaped (state, 1 + action, axis).
    """
    return np.dstack([coordinates, expected(coordinates.astype(float))]).swapaxes(1, 2)
