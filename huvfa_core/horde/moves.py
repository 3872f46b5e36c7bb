"""From an environment's small steps to moves that a table can tell apart.

One step may barely change the state, and its action may be a vector of real numbers. So a *move*
is a run of steps, and its action is one of a few: a button, a push, or a direction to steer in.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box
from scipy.cluster.vq import vq

from huvfa_core.arrays import Array
from huvfa_core.environments.spaces import directions, listed_actions
from huvfa_core.horde.history import History
from huvfa_core.horde.places import (
    NEIGHBOURS,
    SAMPLE,
    Places,
    flat,
    prototype_budget,
    recurs,
    stride,
)
from huvfa_core.horde.signals import Signals, tabulate
from huvfa_core.options.shared import Goal

Controls = Callable[[Array], Array]
"""From an array of states to the environment's own action for each move at each."""

REPEATS = 1, 2, 3, 4, 6, 8, 12, 16, 24
MOST_MOVES = 250_000  # Any more, and every second or third is kept.

AHEAD = 3
"""Steering aims this many typical moves ahead, which takes about full strength."""

CELLS_PER_PROTOTYPE = 2
"""A cell is one stride wide. With more to a prototype, most moves would end where they began."""


@dataclass(frozen=True, eq=False)
class Response:
    """A linear model of one move: the change along the goal's axes, from the state and action.

    Attributes:
        axes: Those of the state that a goal is about.
        drift: The change under no action, from the state followed by a 1: (input, axis).
        gain: The change for each unit of the action: (action axis, axis).
        error: Its typical miss as a share of what the action does, on its worst axis.
    """

    axes: Array
    drift: Array
    gain: Array
    error: float

    @classmethod
    def of(cls, history: History, axes: Array) -> "Response":
        """Least squares, leaving out the moves that a wall stopped or a teleport threw."""
        some = history[:: 1 + len(history) // SAMPLE]
        before, after = flat(some.observations[some.states]), some.observations[some.next_states]
        inputs = np.column_stack([before, np.ones(len(some)), some.actions])
        split, weights, errors = before.shape[1] + 1, [], []
        for change in (flat(after) - before).T[axes]:
            rows = np.flatnonzero(np.abs(change) >= np.median(np.abs(change)))
            for _ in range(3):
                solution = np.linalg.lstsq(inputs[rows], change[rows], rcond=1e-6)[0]
                miss = np.abs(inputs[rows] @ solution - change[rows])
                rows = rows[miss <= np.quantile(miss, 0.8)]
            effect = np.abs(some.actions @ solution[split:]).mean()
            weights.append(solution)
            errors.append(np.median(miss) / effect if effect else np.inf)
        drift, gain = np.split(np.transpose(weights), [split])
        return cls(axes, drift, gain, max(errors))

    def coasting(self, states: Array) -> Array:
        """Where each state would be after a move with no action."""
        return states[:, self.axes] + states @ self.drift[:-1] + self.drift[-1]


def can_steer(history: History, axes: Array) -> bool:
    """Whether real-valued actions move each of several goal axes at will, as a straight line would.

    Along one axis there is nothing to steer round, and it may take a run-up to get anywhere.
    """
    if history.actions.ndim == 1 or not 2 <= len(axes) <= history.actions.shape[1]:
        return False
    response = Response.of(history, axes)
    return response.error < 0.5 and np.linalg.matrix_rank(response.gain, rtol=1e-3) == len(axes)


def steps_left(history: History, same_action: bool) -> Array:
    """How many transitions follow on unbroken from each, counting itself."""
    breaks = (history.next_states[:-1] != history.states[1:]) | history.terminated[:-1]
    if same_action:
        breaks |= history.actions[:-1] != history.actions[1:]
    ends, times = np.flatnonzero(np.append(breaks, True)), np.arange(len(history))
    return ends[ends.searchsorted(times)] - times + 1


def runs(history: History, repeat: int, steered: bool) -> History:
    """A transition for each run of `repeat` steps, or of fewer if they end the episode."""
    left = steps_left(history, same_action=not steered)
    last = np.arange(len(history)) + np.minimum(left, repeat) - 1
    first = np.flatnonzero((left >= repeat) | history.terminated[last])
    if not len(first):
        raise ValueError(f"repeat is {repeat}, but no action lasts that long in the history.")
    first = first[:: 1 + len(first) // MOST_MOVES]
    moves, last = history[first], last[first]
    if steered:
        total = np.cumsum(history.actions, axis=0, dtype=float)
        summed = total[last] - total[first] + moves.actions
        moves = replace(moves, actions=summed / (last - first + 1)[:, None])
    used, rows = np.unique([moves.states, history.next_states[last]], return_inverse=True)
    states, next_states = rows.reshape(2, -1)
    moves = replace(moves, states=states, next_states=next_states)
    return replace(
        moves, observations=history.observations[used], terminated=history.terminated[last]
    )


def along(unit: Array, axes: Array) -> Array:
    """A unit in which only these axes count."""
    return np.where(np.isin(np.arange(len(unit)), axes), unit, np.inf)


def breadth(history: History, unit: Array) -> float:
    """The standard deviation of the states in this unit, along the narrowest axis that varies."""
    spread = flat(history.observations).std(axis=0) / unit
    return float(spread[spread > 0].min(initial=np.inf))


def choose_repeat(history: History, unit: Array, actions: int, transitions: int) -> int:
    """The fewest steps to a move at which this many transitions fill a table of prototypes.

    Longer moves need fewer prototypes. None may be so long as to cross the whole world.
    """
    points = flat(history.observations[history.states[:: 1 + len(history) // SAMPLE]]) / unit
    longest = breadth(history, unit) / 3
    for repeat, longer in zip(REPEATS, REPEATS[1:], strict=False):
        cells = len(np.unique(points // repeat, axis=0))
        room = CELLS_PER_PROTOTYPE * prototype_budget(transitions // repeat, actions)
        if cells <= room or longer > longest:
            return repeat
    return REPEATS[-1]


class Moves(NamedTuple):
    """A history with few actions, and how it was made.

    Attributes:
        history: A transition for each move.
        repeat: The steps in a move.
        independent: How many moves the steps would make if none overlapped.
        response: What an action does, if the moves are directions to steer in.
    """

    history: History
    repeat: int
    independent: int
    response: Response | None = None

    @property
    def unit(self) -> Array:
        """How far a typical move goes. Steering takes care of the axes that no goal is about."""
        unit = stride(self.history)
        return unit if self.response is None else along(unit, self.response.axes)


def pushed(history: History, repeat: int | None) -> Moves:
    """Moves that each hold one action. A real-valued action counts as the nearest full push."""
    if isinstance(history.action_space, Box):
        pushes = listed_actions(history.action_space).astype(float)
        middle, width = pushes.mean(axis=0), np.ptp(pushes, axis=0)
        nearest, _ = vq((history.actions - middle) / width, (pushes - middle) / width)
        history = replace(history, actions=nearest.astype(int), n_actions=len(pushes))
    if repeat is None and not recurs(history):
        held = 2 * np.median(steps_left(history, same_action=True))
        repeat = choose_repeat(history, stride(history), history.n_actions, len(history))
        repeat = max(each for each in REPEATS if each <= min(repeat, max(held - 1, 1)))
    if repeat is None or repeat == 1:
        return Moves(history, 1, len(history))
    return Moves(runs(history, repeat, steered=False), repeat, len(history) // repeat)


def steered(history: History, repeat: int | None, axes: Array) -> Moves:
    """Moves that each head in one direction along the goal's axes, whatever actions that took.

    The direction is the one that the actions should have led in, not the one that they did, so
    that a wall or a teleport shows as an outcome.
    """
    compass, unit = directions(len(axes)), stride(history)
    if repeat is None:
        repeat = choose_repeat(history, along(unit, axes), len(compass), len(history))
        repeat = min(repeat, int(np.median(steps_left(history, same_action=False))))
    moves = runs(history, repeat, steered=True)
    response, states = Response.of(moves, axes), flat(moves.observations[moves.states])
    aims = response.coasting(states) + moves.actions @ response.gain
    headings = (aims - states[:, axes]) / unit[axes]
    direction = (headings @ compass.T / np.linalg.norm(compass, axis=1)).argmax(axis=1)
    # Dithering on the spot shows nothing about where a direction leads.
    lengths = np.linalg.norm(headings, axis=1)
    going = lengths >= np.quantile(lengths, 0.9) / 2
    moves = replace(moves, actions=direction, n_actions=len(compass))
    return Moves(moves[going], repeat, len(history) // repeat, response)


@dataclass(frozen=True, eq=False)
class Buttons:
    """Controls that are the same everywhere: the environment's own action for each move."""

    actions: Array

    def toward(self, goal: Goal) -> Controls:
        """The controls for one goal."""
        return self.at

    def at(self, states: Array) -> Array:
        """The action for each move, shaped (state, move, ...)."""
        return np.broadcast_to(self.actions, (len(states), *self.actions.shape))


@dataclass(frozen=True, eq=False)
class Steering:
    """Controls that aim a little way ahead in each move's direction, and at last at the goal.

    Attributes:
        places: The prototypes. The goal is in sight from those that reach it, or are nearest it.
        ahead: The change along the goal's axes that each move aims for: (move, goal axis).
        inverse: From a change that is wanted to an action, in half-widths of its box.
        middle, half: The centre and half the width of that box.
    """

    places: Places
    signals: Signals
    response: Response
    ahead: Array
    inverse: Array
    middle: Array
    half: Array

    @classmethod
    def of(cls, places: Places, signals: Signals, moves: Moves, box: Box) -> "Steering":
        """The controls that make these moves."""
        response, unit = moves.response, moves.unit
        assert response is not None
        compass = directions(len(response.axes))
        ahead = AHEAD * unit[response.axes] * compass / np.linalg.norm(compass, axis=1)[:, None]
        middle, half = (box.high + box.low) / 2, (box.high - box.low) / 2
        inverse = np.linalg.pinv(half[:, None] * response.gain)
        return cls(places, signals, response, ahead, inverse, middle, half)

    def toward(self, goal: Goal) -> Controls:
        """The controls for one goal. One that is no place is never in sight."""
        axes, prototypes = self.response.axes, self.places.observations
        there, in_sight = np.zeros(prototypes[0].size), np.zeros(len(prototypes), bool)
        if np.ndim(goal) == 1 and len(goal) > axes.max():
            there[axes] = np.asarray(goal)[axes]
            in_sight = tabulate(self.signals, prototypes, [goal]).arrived[:, 0]
            in_sight[self.places.nearest(there[None], NEIGHBOURS)] = True
        return partial(self.at, goal=there[axes], in_sight=in_sight)

    def at(self, states: Array, goal: Array, in_sight: Array) -> Array:
        """The action for each move, shaped (state, move, action axis)."""
        states = states.reshape(len(states), -1)
        rows = self.places.nearest(states, NEIGHBOURS)
        # Aiming from the prototypes draws the agent back to where it has experience.
        among = self.places.observations[rows].mean(axis=1).reshape(states.shape)
        aims = among[:, None, self.response.axes] + self.ahead
        aims[in_sight[rows].any(axis=1)] = goal
        coasting = self.response.coasting(states) + self.middle @ self.response.gain
        wanted = (aims - coasting[:, None]) @ self.inverse
        excess = np.abs(wanted).max(axis=-1, keepdims=True, initial=1)
        return (self.middle + self.half * wanted / excess).astype(self.middle.dtype)
