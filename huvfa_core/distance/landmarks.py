"""Choosing landmarks, and reading each state's steps to and from them off the value tables."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from huvfa_core.arrays import Array
from huvfa_core.environments.grid import GAMMA, Cell, GridWorld
from huvfa_core.options.shared import Goal
from huvfa_core.options.subgoals import REACH, bottlenecks, open_moves, spread_out
from huvfa_core.values.tables import ValueTables

MOST_LANDMARKS = 256
MOST_ENTRIES = 1_000_000
"""States times landmarks. A large world gets fewer landmarks, so that a fit stays quick."""

IN_THE_OPEN = 48
"""Open floor gets no more landmarks once there are this many: coordinates show the way there."""

NEAR_A_CORNER = 6
"""The longest round trip, in moves, from where routes bend to a landmark."""

MOST_PARTS = 1000
"""The most parts that a map may fall into, where a part has a way from each cell to each other."""

MOVES_PER_STEP = 0.5
"""About how far a step gets where there is slip, which is the only place where a move is risky."""

ALIKE = 2
"""A move can be undone if the way back costs no more than this many times as much."""


def landmark_budget(states: int) -> int:
    """How many landmarks to choose in a world of this many states."""
    return int(np.clip(MOST_ENTRIES // states, MOST_LANDMARKS // 8, MOST_LANDMARKS))


def corners(world: GridWorld) -> Array:
    """The states at which a route can bend round a wall, or round lava."""
    open_to = open_moves(world)
    diagonal_blocked = ~open_to[world.neighbours[:, :2], 2:]  # Up or down, and then left or right.
    bends = open_to[:, :2, None] & open_to[:, None, 2:] & diagonal_blocked
    return np.flatnonzero(bends.any(axis=(1, 2)))


def find_landmarks(world: GridWorld) -> list[Cell]:
    """The map's subgoals, and then one near each corner and one in each separate part.

    With a landmark in the goal's part, the agent can tell which moves would cut it off.
    """
    budget, graph = landmark_budget(world.n_states), world.graph.astype(float)
    chosen = spread_out(graph, [], bottlenecks(world), budget)
    chosen = spread_out(graph, chosen, world.starts(None), min(budget, IN_THE_OPEN), REACH)
    chosen = spread_out(graph, sorted(chosen), corners(world), budget, NEAR_A_CORNER)
    _, part = connected_components(world.graph, connection="strong")
    here, there = world.graph.nonzero()
    entered = np.unique(there[(here != there) & ~world.deadly[there]])
    parts, first = np.unique(part[entered], return_index=True)
    if len(parts) > MOST_PARTS:
        raise ValueError(
            f"Walls and one-way moves cut the map into {len(parts):,} parts, and each needs a "
            f"landmark. The limit is {MOST_PARTS:,}."
        )
    bare = entered[first[~np.isin(parts, part[chosen])]]
    cells = world.cells
    return [cells[state] for state in [*chosen, *bare]]


def dead_ends(transitions: sparse.csr_array) -> Array:
    """True for each state in which every action was tried, and stays put."""
    states = transitions.shape[1]
    pairs = np.arange(transitions.shape[0])
    staying = transitions[pairs, pairs * states // len(pairs)]
    return np.isclose(staying, 1).reshape(states, -1).all(axis=1)


def steps_to_go(values: Array, gamma: float) -> Array:
    """Read a value as a distance: a goal d steps away is worth γ^(d - 1), so d = 1 + log_γ Q.

    A value of 0 is infinitely far.

    Args:
        values: Values for reaching a goal, in any shape.
        gamma: The discount that they were made with.

    Returns:
        Steps, shaped like `values`.
    """
    with np.errstate(divide="ignore"):
        return 1 + np.log(np.maximum(values, 0), dtype=float) / np.log(gamma)


class Landmarks(NamedTuple):
    """What the tables say about each subgoal and training goal, from most to least worth keeping.

    Attributes:
        goals: The goal that each landmark is.
        by_action: The steps to each if an action is taken first: (state, landmark, action).
        steps: The steps to each, shaped (state, landmark). NaN at a state never observed.
    """

    goals: tuple[Goal, ...]
    by_action: Array
    steps: Array


def read_landmarks(tables: ValueTables, most: int | None = None) -> Landmarks:
    """Read at most `most` landmarks off the options' own values and the goal seekers' Q_U."""
    options = tables.options
    if options is None or tables.arrived is None:
        raise ValueError(
            "The distance method needs options=, the options behind the tables, and tables whose "
            "`arrived` marks each goal's state."
        )
    seekers = np.s_[:, :, len(options.subgoals) :]
    seen = np.broadcast_to(True if tables.mask is None else tables.mask, tables.q_u.shape)
    seeking = tables.q_u[seekers].max(axis=2, initial=0, where=seen[seekers])
    by_action = np.concatenate(
        [steps_to_go(options.values, options.gamma), steps_to_go(seeking, tables.gamma)], axis=1
    )
    steps = by_action.min(axis=-1)
    if np.isinf(steps).all():
        raise ValueError(
            "No value is above zero, so no goal or subgoal was ever reached. The distance method "
            "needs signals that pay for arriving, and experience that arrives."
        )
    if (steps < 1 - 1e-6).any():
        raise ValueError("A value is above 1, but the distance method needs 1 for arriving.")
    arrived = np.concatenate([options.arrived, tables.arrived], axis=1)
    steps[~seen.any(axis=(1, 2, 3))] = np.nan
    steps[arrived] = 0

    order = farthest_first(steps, arrived)[:most]
    goals = [*options.subgoals, *tables.goals]
    return Landmarks(tuple(goals[n] for n in order), by_action[:, order], steps[:, order])


def farthest_first(steps: Array, arrived: Array) -> list[int]:
    """Order the landmarks so that each has the longest round trip to any before it.

    One that is nowhere, or that repeats another, is left out.
    """
    between = np.array([steps[there].max(axis=0, initial=0) for there in arrived.T])
    trips = np.nan_to_num(between + between.T, nan=np.inf, posinf=np.inf)
    gap, order = np.where(arrived.any(axis=0), np.inf, 0), []
    while gap.max() > 0:
        order.append(int(gap.argmax()))
        gap = np.minimum(gap, trips[order[-1]])
    return order


def moves_from(graph: sparse.csr_array, regions: Sequence[Array] | Array) -> Array:
    """The least cost from each region, a mask of states, to each state: (state, region)."""
    found = [dijkstra(graph, indices=np.flatnonzero(each), min_only=True) for each in regions]
    return np.transpose(found)


def move_graph(transitions: sparse.csr_array, gamma: float = GAMMA) -> sparse.csr_array:
    """The least cost of getting from a state to each next state.

    A sure move costs 1. One with chance p costs 1 / √p: it takes 1 / p tries, but the tries that
    miss are seldom wasted. A move costs more again if trying for it risks a dead end.
    """
    actions, dead = transitions.shape[0] // transitions.shape[1], dead_ends(transitions)
    moves = transitions.tocoo()
    risk = (transitions @ dead)[moves.row] - moves.data * dead[moves.col]
    steps_lost = steps_to_go(1 - risk, gamma) - 1
    cost = moves.data**-0.5 * (1 + MOVES_PER_STEP * steps_lost)
    # A sparse array's missing entries are 0, so the least cost is found as the greatest ease.
    ease = np.where(moves.row // actions == moves.col, 0, 1 / cost)
    by_action = sparse.csr_array((ease, (moves.row, moves.col)), moves.shape)
    graph = reduce(sparse.csr_array.maximum, (by_action[a::actions] for a in range(actions)))
    graph.eliminate_zeros()
    graph.data = 1 / graph.data
    return graph


def spread_landmarks(transitions: sparse.csr_array) -> list[int]:
    """Landmarks where there is no map: states that can be left, as far apart as may be."""
    states = transitions.shape[1]
    tried = transitions.sum(axis=1).reshape(states, -1).any(axis=1)
    left = np.flatnonzero(tried & ~dead_ends(transitions))
    return spread_out(move_graph(transitions), [], left, landmark_budget(max(len(left), 1)))


def steps_back(steps: Array, graph: sparse.csr_array) -> tuple[Array, float]:
    """The steps *from* each landmark to each state, and the steps that a move typically takes.

    Where every move can be undone, the way back is as long as the way there. Elsewhere it is
    the cheapest way back, at the steps for each unit of cost that the ways there take.
    """
    regions = (steps == 0).T
    there = moves_from(graph.T.tocsr(), regions)
    measured = (steps > 0) & np.isfinite(steps) & np.isfinite(there)
    pace = float(np.median(steps[measured] / there[measured])) if measured.any() else 1.0
    cheapest = graph.min(axis=1, explicit=True).data  # Of each state's moves.
    per_move = pace * float(np.median(cheapest)) if len(cheapest) else 1.0
    if (graph > ALIKE * graph.T).nnz == 0:
        return steps, per_move
    back = pace * moves_from(graph, regions)
    back[np.isnan(steps) & np.isinf(back)] = np.nan  # Never seen is not the same as cut off.
    return back, per_move
