"""What `fit_env` decides about a history before it learns: its moves, and its table's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from gymnasium.spaces import Box
from scipy.spatial import KDTree

from huvfa_core.arrays import Array
from huvfa_core.environments.spaces import listed_actions
from huvfa_core.horde.history import History, whole_numbers
from huvfa_core.horde.moves import Buttons, Moves, Steering, can_steer, pushed, steered
from huvfa_core.horde.places import Places, as_prototypes, as_table, prototype_budget, recurs
from huvfa_core.horde.signals import Near, Signals, tabulate
from huvfa_core.options.shared import Goal

MEMORIES = "table", "prototypes", "network"

MOST_AXES = 64
"""Prototypes cannot cover more numbers than this, nor come near doing so."""

PROBES = 100

THROW = 5
"""A move this many times as long as a typical one was a throw, as by a teleport."""

POOL = 12
"""How many tries it takes to show where a throw may land."""

POOL_RADIUS = 15
"""In typical moves. Throws that began any farther apart are taken to have different causes."""


def without_own_goal(history: History, signals: Signals) -> History:
    """A goal environment's episode may end at its own goal, but that ends nothing for the rest."""
    if history.desired is None:
        return history
    terminated = history.terminated.copy()
    for time in np.flatnonzero(terminated):
        _, discount = signals(
            history.observations[[history.next_states[time]]], history.desired[time]
        )
        terminated[time] = discount[0] > 0
    return replace(history, terminated=terminated)


def goal_axes(history: History, goals: Sequence[Goal], signals: Signals | None) -> Array:
    """The axes of a state that a goal is about: changing one can undo an arrival."""
    seen = history.observations
    every = np.arange(seen[0].size)
    if history.desired is not None:
        return every[: history.desired.shape[1]]
    if signals is None or seen.ndim != 2:
        return every
    goal = goals[0] if goals else seen[0]
    there = seen[tabulate(signals, seen, [goal]).arrived.argmax()]
    others = seen[np.linspace(0, len(seen) - 1, PROBES).astype(int)]
    changed = [np.where(every == axis, others, there) for axis in every]
    return every[[not tabulate(signals, each, [goal]).arrived.all() for each in changed]]


def as_moves(history: History, axes: Array, repeat: int | None, steer: bool | None) -> Moves:
    """Steer if that is asked for or would work, and otherwise hold each action."""
    if steer and (history.actions.ndim == 1 or len(axes) > history.actions.shape[1]):
        raise ValueError(
            f"Steering needs a real-valued action for each of a goal's {len(axes)} axes."
        )
    if can_steer(history, axes) if steer is None else steer:
        return steered(history, repeat, axes)
    return pushed(history, repeat)


def as_rows(moves: Moves, memory: str | None, reached: Array, seed: int) -> tuple[History, bool]:
    """The moves among few enough states for a table, and whether those are the states themselves.

    Args:
        reached: For each training goal, the row of an observation at which it is reached.
    """
    history = moves.history
    if whole_numbers(history.observations):
        if memory not in (None, "table"):
            raise ValueError(f'Numbered states need memory="table", not {memory!r}.')
        return history, True
    if memory == "table" or (memory != "prototypes" and recurs(history)):
        table = as_table(history)
        if memory == "table" or table.visits.size <= len(history):
            return table, True
    if memory is None and history.observations[0].size > MOST_AXES:
        raise ValueError(
            f"The observations hold {history.observations[0].size:,} numbers and seldom repeat. "
            f"Prototypes suit a few, and the limit is {MOST_AXES}. Wrap the environment to give a "
            'short state, or set memory="network" and pass your own state_features.'
        )
    count = prototype_budget(moves.independent, history.n_actions)
    return as_prototypes(history, count, moves.unit, reached, seed), False


def with_more_tries(history: History, times: Array, next_states: Array) -> History:
    """The history, and then its tries at these times again, with outcomes that end nothing."""
    longer = history[np.append(np.arange(len(history)), times)]
    terminated = np.append(history.terminated, np.zeros(len(times), bool))
    next_states = np.append(history.next_states, next_states).astype(int)
    return replace(longer, next_states=next_states, terminated=terminated)


def pooled(history: History, moves: Moves) -> History:
    """These moves among prototypes, with more tries of each action that ever threw the agent.

    They land wherever the throws that began nearby did. Without them, some action would have been
    lucky in its few, and would seem a safe way through a teleport that may lead to a trap.
    """
    places = Places(moves.history.observations, history.unit).coordinates
    before, after = places[moves.history.states], places[moves.history.next_states]
    throws = np.flatnonzero((np.abs(after - before).max(axis=1) > THROW) & ~history.terminated)
    _, first = np.unique(history.pairs[throws], return_index=True)
    starts, landings = KDTree(before[throws]), []
    for time in throws[first]:
        nearby = throws[starts.query_ball_point(before[time], POOL_RADIUS)]
        evenly = np.linspace(0, len(nearby) - 1, POOL).round().astype(int)
        landings.append(np.sort(history.next_states[nearby])[evenly])
    return with_more_tries(history, throws[first].repeat(POOL), np.ravel(landings))


def cautious(history: History, repeat: int) -> History:
    """The history with one more try of each action that was tried, in which it goes nowhere.

    Without that, an action that was tried once, from a lucky spot, looks better than the rest.
    Runs of steps overlap, so one try is `repeat` transitions.
    """
    _, first = np.unique(history.pairs, return_index=True)
    times = first.repeat(repeat)
    return with_more_tries(history, times, history.states[times])


@dataclass(frozen=True, eq=False)
class Experience:
    """A history, ready for Algorithm 1.

    Attributes:
        moves: The history as moves.
        prototypes: The same among the rows of a table.
        exact: Whether each state has a row of its own.
        signals: The reader's, or else those for coming near.
        controls: From states to the environment's action for each move.
    """

    moves: Moves
    prototypes: History
    exact: bool
    signals: Signals
    controls: Buttons | Steering | None

    @classmethod
    def of(
        cls,
        history: History,
        goals: Sequence[Goal],
        signals: Signals | None,
        memory: str | None,
        repeat: int | None,
        steer: bool | None,
        seed: int,
    ) -> "Experience":
        """Make each choice that is None. The arguments are those of `fit_env`."""
        if signals:
            history = without_own_goal(history, signals)
        axes = goal_axes(history, goals, signals) if history.actions.ndim > 1 else np.arange(0)
        moves = as_moves(history, axes, repeat, steer)
        # A prototype inside each training goal lets a table see that it was reached.
        reached = np.arange(0)
        if signals and goals:
            reached = tabulate(signals, moves.history.observations, goals).arrived.argmax(axis=0)
        prototypes, exact = as_rows(moves, memory, reached, seed)
        signals = signals or Near(prototypes.unit)
        space = history.action_space
        controls: Buttons | Steering | None = None
        if isinstance(space, Box) and moves.response:
            controls = Steering.of(Places.of(prototypes), signals, moves, space)
        elif space is not None:
            controls = Buttons(listed_actions(space))
        if not exact:
            prototypes = cautious(pooled(prototypes, moves), moves.repeat)
        return cls(moves, prototypes, exact, signals, controls)

    @cached_property
    def places(self) -> Places:
        """The rows of the table."""
        return Places.of(self.prototypes)

    @property
    def possible_goals(self) -> list[Goal]:
        """Each row that was entered, as a goal."""
        history = self.prototypes
        entered = history.observations[np.unique(history.next_states)]
        if history.desired is not None:
            entered = np.unique(entered[:, : history.desired.shape[1]], axis=0)
        return list(entered)
