"""Distance models of formats 1 and 2, rebuilt as tables.

They had few landmarks, and a learned head to guess the rest. The rule needs more landmarks in its
place, and for those it needs to know where each action leads. An agent's file has its map. An
actor's has only values, but those give the moves away.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from huvfa_core.approximators.features import Features
from huvfa_core.arrays import Array
from huvfa_core.distance.embedding import NetworkStream, coordinate_views
from huvfa_core.distance.landmarks import (
    find_landmarks,
    landmark_budget,
    move_graph,
    spread_landmarks,
    steps_to_go,
)
from huvfa_core.distance.model import DistanceModel, distance_model
from huvfa_core.environments.grid import Cell, GridWorld
from huvfa_core.horde.demons import UNTIL_SETTLED, Horde, backup, by_column, learn_horde
from huvfa_core.horde.history import History
from huvfa_core.horde.memories import Table
from huvfa_core.horde.places import (
    RADIAL_CENTRES,
    SAMPLE,
    Places,
    Radial,
    cluster,
    flat,
)
from huvfa_core.horde.signals import Regions, Visit, WithVisits
from huvfa_core.options.shared import Options
from huvfa_core.options.subgoals import spread_out
from huvfa_core.values.planning import DELIBERATION_COST, plan, shared_options

TRIES = 200
"""The moves that are imagined for each place and action."""

PROTOTYPES = 3000
"""For real-valued states. With no need to visit them, there can be more than a fit would have."""

SCATTER = 0.35
"""How far they lie from a radial feature's centre, in its widths."""

UNIT = 0.25
"""In steps: the length in which their nearness is measured, and about how close they may lie."""

JOINED = 0.95
"""The share of them that the imagined moves must join both ways, if they are to be trusted."""

HOPELESS = 1000
"""Steps must be finite, so a value of 0 counts as this many times less than the least other."""

DECIMALS = 6
"""Two states look alike if their steps agree to this many places."""


class Search(NamedTuple):
    """Among how many places to look for an action's outcomes, and how much to favour near ones."""

    candidates: int
    nearness: float


IN_A_TABLE = Search(32, 1e-4)  # Its values are exact, so nearness only settles ties.
IN_A_NETWORK = Search(8, 0.3)


def on_its_map(
    world: GridWorld, options: Options, homes: list[Cell], features: Features
) -> DistanceModel:
    """A table of the steps to an agent's subgoals, as its options have them, and to its goals.

    The file's steps to its training goals included the cost of deliberating, which no bound may,
    so they are measured again.
    """
    cells = world.cells
    chosen = world.states([*options.subgoals, *homes, *find_landmarks(world)]).tolist()
    most = len(set(chosen)) + landmark_budget(world.n_states)
    chosen = spread_out(world.graph, list(dict.fromkeys(chosen)), world.starts(None), most)
    goals = [cells[state] for state in chosen[len(options.subgoals) :] or chosen]
    tables = plan(world, goals, shared_options(world, []), options.gamma, cost=0)
    # Only the goal seeker's values are read, so they may stand for every option's.
    states, columns, _, actions = tables.q_u.shape
    q_u = np.broadcast_to(tables.q_u, (states, columns, len(options.names), actions))
    tables = replace(tables, q_omega=q_u[..., 0], q_u=q_u, options=options)
    views = coordinate_views(world.coordinates, world.expected)
    return distance_model(tables, features, coordinates=views)


def imagined(places: Places, now: Array, after: Array, gamma: float, search: Search) -> History:
    """Moves that would explain some values, since an action's are the mean of its outcomes'.

    Args:
        now: Each place's values, as steps: (place, column).
        after: Each action's, shaped (place, action, column). NaN if it was never tried.
    """
    actions, after = after.shape[1], after.reshape(-1, after.shape[-1])
    tried = np.flatnonzero(~np.isnan(after[:, 0]))
    ranks = range(1, min(search.candidates, len(now)) + 1)
    tree, outcomes = KDTree(now), []
    for steps in after[tried]:
        gaps, near = tree.query(steps, ranks)
        misses = (gamma ** (now[near] - steps) - 1) / np.log(gamma)
        # Weighted by their chances, the misses and the gaps should add up to 0, and the ones to 1.
        terms = np.vstack([misses.T, search.nearness * gaps**2, np.ones(len(near))])
        chances, _ = nnls(terms, np.append(np.zeros(len(terms) - 1), 1))
        evenly = (np.arange(TRIES) + 0.5) / TRIES * chances.sum()
        outcomes.append(near[chances.cumsum().searchsorted(evenly)])
    states, taken = np.divmod(tried.repeat(TRIES), actions)
    entered = np.concatenate(outcomes)
    columns = states, np.zeros_like(states), taken, entered, ~np.isin(entered, states)
    return History(places.observations, *columns, actions, places.unit)


def table_moves(horde: Horde, table: Table) -> History | None:
    """The moves behind a table.

    None if they are sure and two states have the same values, as a wrong guess would be a trap.
    """
    seen, subgoals = table.places.observations, len(horde.subgoals)
    signals = WithVisits(table.places, horde.signals, horde.gamma)
    reward, discount = by_column(signals, seen, horde.goals, horde.subgoals)
    entering = reward + backup(table(seen), discount, subgoals, horde.gamma**DELIBERATION_COST)
    hopeless = table.values.min(where=table.values > 0, initial=1) / HOPELESS
    now = steps_to_go(entering.clip(min=hopeless), horde.gamma)
    after = steps_to_go(table.values.clip(min=hopeless), horde.gamma)
    after[~table.tried] = np.nan
    moves = imagined(table.places, now, after, horde.gamma, IN_A_TABLE)
    left = now[table.tried.any(axis=1)].round(DECIMALS)
    look_alike = len(np.unique(left, axis=0)) < len(left)
    return None if look_alike and np.allclose(moves.transitions.data, 1) else moves


def has_every_state(radial: Radial) -> bool:
    """Whether the observations were so few that each is a centre."""
    return len(radial.centres) < RADIAL_CENTRES


def prototypes_for(radial: Radial, goals: Array) -> Array:
    """The states that radial features were made for: their centres, or places round those."""
    if has_every_state(radial):
        return radial.mean + radial.width * radial.centres
    centres = radial.centres.repeat(SAMPLE // RADIAL_CENTRES, axis=0)
    scattered = np.random.default_rng(0).normal(centres, SCATTER * (np.ptp(centres, axis=0) > 0))
    return np.vstack([flat(goals), radial.mean + radial.width * cluster(scattered, PROTOTYPES, 0)])


def network_moves(horde: Horde, stream: NetworkStream, radial: Radial) -> History | None:
    """The moves that a stream expects. None if it has no coordinates, or they join up poorly."""
    goals = np.array([*horde.subgoals, *horde.goals])
    points = prototypes_for(radial, goals)
    found = stream.embeddings(radial(points))
    if not found.coordinates.size:
        return None
    # All the landmarks together count as much as one coordinate.
    views = np.hstack([found.steps_to / stream.landmarks**0.5, found.coordinates])
    views = views.reshape(len(points), stream.views, -1)
    step = np.ptp(points, axis=0) / np.ptp(found.coordinates[:: stream.views], axis=0)
    step[np.ptp(radial.centres, axis=0) == 0] = 1
    # Where prototypes crowd, some would never be moved to.
    _, kept = np.unique(np.round(points / (UNIT * step)), axis=0, return_index=True)
    places = Places(points[kept].reshape(-1, *goals.shape[1:]), UNIT * step)
    moves = imagined(places, views[kept, 0], views[kept, 1:], horde.gamma, IN_A_NETWORK)
    _, part = connected_components(move_graph(moves.transitions), connection="strong")
    return moves if np.bincount(part).max() > JOINED * len(part) else None


def on_its_moves(horde: Horde, moves: History) -> dict[str, Any]:
    """An actor's fields for a table of the steps to its subgoals, its goals and more landmarks."""
    places = Places.of(moves)
    landmarks = [*horde.subgoals, *horde.goals, *map(Visit, spread_landmarks(moves.transitions))]
    signals = WithVisits(places, horde.signals, horde.gamma)
    demons = learn_horde(moves, landmarks, signals, updates=UNTIL_SETTLED, cost=0)
    tables, one_hot = demons.tables(places.observations), places(places.observations)
    views = coordinate_views(places.coordinates, moves.expected)
    return {
        "model": distance_model(tables, Features(one_hot, one_hot), coordinates=views),
        "state_features": places,
        "goal_features": Regions(places, horde.signals),
    }
