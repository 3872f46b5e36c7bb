"""A quick check of each stage of a fit from experience, so that none fails in silence."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, cycle, islice
from typing import NamedTuple

import gymnasium
import numpy as np
import pandas as pd

from huvfa_core.actor import Actor
from huvfa_core.agent import Agent
from huvfa_core.arrays import Array
from huvfa_core.distance.landmarks import move_graph, moves_from
from huvfa_core.environments.grid import STEP_LIMIT
from huvfa_core.environments.grid_env import without_goal
from huvfa_core.evaluation.exact import AnyAgent, evaluate
from huvfa_core.evaluation.intervals import steps_ratio
from huvfa_core.evaluation.playing import Attempt, Player, following, until_arrival
from huvfa_core.evaluation.simulated import Simulated
from huvfa_core.horde.demons import Horde
from huvfa_core.horde.experience import Experience
from huvfa_core.horde.exploring import episode
from huvfa_core.horde.history import History
from huvfa_core.horde.signals import Regions, Signals, tabulate
from huvfa_core.options.policy import Policy, mixture
from huvfa_core.options.shared import Goal

MAP_GOALS = 10  # Scored exactly, for each check on a map.
FEWEST_EPISODES, EPISODES = 8, 40  # Played for each check in an environment.
CLEARLY_AHEAD, CLEARLY_BEHIND = 1.1, 4  # It stops at this many arrivals more or fewer than needed.
PATIENCE = 10  # The steps that an episode is given for each move of the longest way to its goal.

ENOUGH = 0.85
"""The share of actions that must have been tried, and of episodes that must arrive."""

ENOUGH_REVISITS = 0.9
"""Among prototypes, the share of moves that must have ended at a place visited more than once."""

STRETCHES = 10
"""Visits are counted by episode, and the history is also cut into this many stretches."""

ENOUGH_SPEED = 2 / 3
"""On a map, the optimal policy's steps as a share of the agent's."""

ENOUGH_AT_RISK = 0.4
"""The share of episodes where bad luck can end one, so that even the best policy may fail."""

ADVICE = {
    "experience": "Collect more transitions, raise persistence, or count a wider region as "
    "arriving.",
    "demons": "Collect more transitions, give the Horde more updates, or use a gamma nearer 1 "
    "if the goals are far away.",
    "agent": 'Use method="distance" with its own features and landmarks, or else raise the rank, '
    "the streams' updates or the transitions.",
}


class Check(NamedTuple):
    """One row of a report."""

    stage: str
    measure: str
    value: float
    needed: float


def some(goals: Sequence[Goal], count: int, seed: int) -> list[Goal]:
    """A sample of goals."""
    return [goals[n] for n in np.random.default_rng(seed).permutation(len(goals))[:count]]


def goals_reached(history: History, goals: Sequence[Goal], signals: Signals) -> Check:
    """Whether the history reached the training goals."""
    entered = history.observations[np.unique(history.next_states)]
    reached = np.array([column.any() for column in tabulate(signals, entered, goals).arrived.T])
    missed = [goal for goal, found in zip(goals, reached, strict=True) if not found]
    measure = "training goals reached" + (f" (it never reached {missed})" if missed else "")
    return Check("experience", measure, reached.mean(), 1.0)


def actions_tried(history: History) -> Check:
    """Whether the history tried the actions at the states that it left."""
    tried = history.visits[np.unique(history.states)] > 0
    return Check("experience", "actions tried where it went", tried.mean(), ENOUGH)


def acting_checks(what: str, demons: float, old: float, new: float, needed: float) -> list[Check]:
    """The rows for how the demons do, and how the agent does on old and on new goals."""
    return [
        Check("demons", f"{what} training goals", demons, needed),
        Check("agent", f"{what} training goals", old, needed),
        Check("agent", f"{what} new goals", new, needed),
    ]


def conclude(checks: list[Check]) -> pd.DataFrame:
    """The report, and a warning about the first stage that failed. NaN was not measured."""
    failed = [check for check in checks if check.value < check.needed]
    if failed:
        stage, measure, value, needed = failed[0]
        warnings.warn(
            f"The fit failed at its {stage} stage. Its share of {measure} is {value:.0%}, and "
            f"{needed:.0%} is needed. {ADVICE[stage]} `.report` has every figure.",
            stacklevel=5,
        )
    return pd.DataFrame(checks).assign(passed=[not check.value < check.needed for check in checks])


def grid_report(agent: Agent, horde: Horde, history: History, seed: int) -> pd.DataFrame:
    """Check an agent on its map, by speed: given time, even a random walk arrives."""
    world, goals = agent.world, agent.settings["goals"]
    cells, known = world.cells, {*goals, *agent.subgoals}
    others = [cells[state] for state in world.starts(None) if cells[state] not in known]
    trained, new = some(goals, MAP_GOALS, seed), some(others, MAP_GOALS, seed)

    def speed(policy: AnyAgent, goals: list[Goal]) -> float:
        if not goals:
            return np.nan
        with warnings.catch_warnings(action="ignore"):  # A goal may be cut off from some starts.
            return 1 / steps_ratio(evaluate(world, policy, goals))

    demons = speed(lambda goal: horde.policy(history.observations, goal), trained)
    figures = demons, speed(agent, trained), speed(agent, new)
    checks = acting_checks("the optimal speed to", *figures, ENOUGH_SPEED)
    return conclude([goals_reached(history, goals, horde.signals), actions_tried(history), *checks])


def places_revisited(experience: Experience) -> Check:
    """Whether most moves ended at a prototype that another stretch of the history reached too.

    The share that did not is Good and Turing's estimate of the chance of coming somewhere new.
    """
    moves = experience.moves.history
    rows, times = experience.prototypes.next_states[: len(moves)], np.arange(len(moves))
    new_episode = np.append(True, moves.states[1:] > moves.next_states[:-1])
    stretch = new_episode.cumsum() + STRETCHES * times // len(moves)
    first = np.full(rows.max() + 1, stretch.max())
    np.minimum.at(first, rows, stretch)
    share = np.isin(rows, rows[stretch > first[rows]]).mean()
    return Check(
        "experience", "moves to places that it visited more than once", share, ENOUGH_REVISITS
    )


def at_risk(history: History, goals: Sequence[Goal], signals: Signals) -> bool:
    """Whether moves go by chance, and episodes have ended anywhere but at a training goal."""
    arrived = tabulate(signals, history.observations, goals).arrived
    at_goal = arrived[history.next_states[history.terminated]].any(axis=1)
    return bool((history.transitions.data < 1 - 1e-6).any() and not at_goal.all())


def settled(outcomes: list[bool], needed: float) -> bool:
    """Whether these episodes are clearly good enough or clearly not, or all that there may be."""
    lead = sum(outcomes) - needed * len(outcomes)
    clear = len(outcomes) >= FEWEST_EPISODES and not -CLEARLY_BEHIND < lead < CLEARLY_AHEAD
    return clear or len(outcomes) == EPISODES


def played_arrivals(
    env: gymnasium.Env,
    player: Player,
    goals: Sequence[Goal],
    signals: Signals,
    experience: Experience,
    needed: float,
    seed: int,
) -> float:
    """The share of some episodes that arrive. One whose goal the history cuts off is skipped."""
    if not goals:
        return np.nan
    prototypes, places = experience.prototypes, experience.places
    rng = np.random.default_rng(seed)
    if prototypes.desired is None:
        regions = tabulate(signals, places.observations, goals).arrived.T
    else:  # A goal environment's goals are places, and may lie between the rows or beyond them.
        regions = Regions(places, signals)(np.array(goals)).toarray() > 0
    moves = moves_from(move_graph(prototypes.transitions).T.tocsr(), regions).T
    tries = prototypes.visits.sum(axis=1)
    outcomes: list[bool] = []
    for goal, to_goal in islice(cycle(zip(goals, moves, strict=True)), 5 * EPISODES):
        longest = experience.moves.repeat * to_goal.max(where=np.isfinite(to_goal), initial=1)
        limit = min(int(PATIENCE * longest), STEP_LIMIT)
        steps = episode(env, following(player, goal, rng), limit, rng)
        first = next(steps)
        start = places.rows(np.array([first.observation]))[0]
        if np.isfinite(to_goal[start]) or not tries[start]:
            attempt = until_arrival(chain([first], steps), goal, signals)
            if not ended_at_own_goal(attempt, signals):
                outcomes.append(attempt.arrived)
        if settled(outcomes, needed):
            break
    return float(np.mean(outcomes)) if outcomes else np.nan


def ended_at_own_goal(attempt: Attempt, signals: Signals) -> bool:
    """Whether a goal environment cut an attempt short, because it passed the environment's goal."""
    last = attempt.steps[-1]
    if attempt.arrived or not last.terminated or last.desired is None:
        return False
    return until_arrival(iter([last]), last.desired, signals).arrived


def choices(actor: Actor, experience: Experience, memory: str) -> list[Check]:
    """The rows that say what `fit_env` chose. Nothing is needed of them."""
    moves = experience.moves
    rows = {
        f"memory={memory!r}, with this many rows": len(experience.prototypes.observations),
        "repeat, the steps in a move": moves.repeat,
        f"steer={moves.response is not None}, with this many actions": moves.history.n_actions,
        "gamma, for a move": actor.horde.gamma,
    }
    return [Check("choices", measure, value, np.nan) for measure, value in rows.items()]


def env_report(
    env: gymnasium.Env | None,
    actor: Actor,
    goals: Sequence[Goal],
    experience: Experience,
    memory: str,
    seed: int,
) -> pd.DataFrame:
    """Check an actor by playing. New goals are places in its history, if goals are places."""
    signals, prototypes = actor.horde.signals, experience.prototypes
    what = "arrivals at" if env else "simulated arrivals at"
    desired = prototypes.desired if env else None
    if env is None:
        env, actor = Simulated(experience), replace(actor, controls=None)

    def demons(states: Array, goal: Goal) -> Policy:
        """A table's demons listen to as many prototypes as the agent does."""
        count = 1 if memory == "network" else actor.neighbours
        asked = states
        if count > 1:
            asked = prototypes.observations[experience.places.nearest(states, count).ravel()]
        policy = mixture(actor.horde.policy(asked, goal), len(asked) // len(states))
        return actor.with_controls(policy, states, goal)

    others = []
    if np.shape(goals[0]) == np.shape(experience.possible_goals[0]):
        places = np.array(experience.possible_goals)
        others = list(places[~tabulate(signals, places, goals).arrived.any(axis=1)])
    needed = ENOUGH_AT_RISK if at_risk(prototypes, goals, signals) else ENOUGH

    def arrivals(player: Player, goals: Sequence[Goal]) -> float:
        with without_goal(env):
            sample = some(goals, EPISODES, seed)
            return played_arrivals(env, player, sample, signals, experience, needed, seed)

    # Prototypes are made as many as the moves can fill, so some actions always go untried.
    explored = actions_tried(prototypes) if experience.exact else places_revisited(experience)
    figures = arrivals(demons, goals), arrivals(actor.policy, goals), arrivals(actor.policy, others)
    checks = [goals_reached(prototypes, goals, signals), explored]
    checks += acting_checks(what, *figures, needed)
    if desired is not None:
        own = arrivals(actor.policy, list(np.unique(desired, axis=0)))
        checks.append(Check("agent", f"{what} the environment's own goals", own, needed))
    return conclude(choices(actor, experience, memory) + checks)
