"""The paper's Algorithm 1, and the two short cuts that prepare its inputs: `fit` and `fit_env`."""

from collections.abc import Sequence, Sized
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from huvfa_core.actor import Actor, Describe
from huvfa_core.agent import Agent
from huvfa_core.approximators.features import Features
from huvfa_core.approximators.heads import Head
from huvfa_core.arrays import Array
from huvfa_core.checks import check_count, check_gamma
from huvfa_core.distance.embedding import coordinate_views
from huvfa_core.environments.grid import GAMMA, STEP_LIMIT, Cell, GridWorld
from huvfa_core.environments.grid_env import GridEnv
from huvfa_core.environments.spaces import check_spaces, has_goals
from huvfa_core.evaluation.reports import env_report, grid_report, some
from huvfa_core.horde.demons import UNTIL_SETTLED, learn_horde, reaching_cells
from huvfa_core.horde.experience import MEMORIES, Experience
from huvfa_core.horde.exploring import collect
from huvfa_core.horde.history import History
from huvfa_core.horde.matrices import data_matrices
from huvfa_core.horde.places import NEIGHBOURS, Radial
from huvfa_core.horde.signals import (
    OnAchieved,
    Signals,
    WithVisits,
    check_shaped_alike,
    own_signals,
)
from huvfa_core.methods import Demons, Method, choose_method
from huvfa_core.networks import Training
from huvfa_core.options.shared import Goal, Options
from huvfa_core.running import own_settings
from huvfa_core.values.iteration import safe_gamma
from huvfa_core.values.planning import plan, shared_options

EPISODE = 50  # Fresh starts spread a random walk more evenly over the map.
TRAINING_GOALS = 25  # Drawn from the experience if the reader gives none.


def algorithm_1(
    history: History,
    goals: Sequence[Goal],
    subgoals: Sequence[Goal],
    signals: Signals,
    state_features: Describe,
    goal_features: Describe,
    method: Method,
    updates: int = UNTIL_SETTLED,
    prototypes: History | None = None,
    coordinates: Array | None = None,
) -> Actor:
    """H-UVFAs from a Horde, given the history H that the algorithm's first loop collects.

    Args:
        history: What the Horde replays.
        goals: The training goals.
        subgoals: Where the options lead.
        signals: R_g and γ_g. See `reaching`.
        state_features, goal_features: From an array of states, or of goals, to a row each.
        method: It holds the ranks m and n, and the budget b3.
        updates: The budget b2.
        prototypes: The history among fewer states, if its own never repeat.
        coordinates: Of those states, shaped (state, axis), if they have any.

    Returns:
        The actor, unchecked.
    """
    prototypes = prototypes or history
    states = prototypes.observations
    demons = method.demons(goals, subgoals)
    # Replay H, updating Q_Ω and Q_U for every goal.
    horde = learn_horde(
        history,
        demons.goals,
        signals,
        demons.subgoals,
        updates=updates,
        cost=method.cost,
        features=state_features if isinstance(state_features, Radial) else None,
        seed=method.seed,
        device=method.device,
    )
    # Fill the data matrices M and N with their values along H.
    matrices = data_matrices(prototypes, horde.tables(states), (3, 4), merged=True)
    # Decompose those into embeddings, and train a stream toward each.
    features = Features(state_features(states), goal_features(np.array(goals)))
    views = None if coordinates is None else coordinate_views(coordinates, prototypes.expected)
    model = method.build(matrices, features, views)
    # Return Q_Ω and Q_U, as h of the streams.
    return Actor(model, horde, state_features, goal_features, shape=states.shape[1:])


@own_settings()
def fit(
    world: GridWorld,
    goals: Sequence[Cell],
    *,
    method: str | Head = "distance",
    rank: int | Sequence[int] | None = None,
    transitions: int | None = None,
    options: Options | None = None,
    features: Features | None = None,
    training: Training | None = None,
    gamma: float = GAMMA,
    seed: int = 0,
    device: str = "cpu",
) -> Agent:
    """Get value tables for the training goals, approximate them, and return the agent.

    Args:
        world: The map.
        goals: The training goals, as (row, column) cells.
        method: "distance", which does best on unseen goals; "parafac" or "tucker", the paper's
            H-UVFA; "uvfa", its two-stream baseline; or a head of your own, trained end to end.
        rank: The length of the embeddings: one number, or a pair for Q_Ω and Q_U; 50 if None.
            For "distance" it is the most landmarks to keep (the larger of a pair); all if None.
        transitions: If given, nothing is planned: a Horde learns the tables and the options
            from this many random steps. Each stage is then checked, as `fit_env` does.
        options: If None, the method finds subgoals on the map. A Horde takes only their subgoals.
        features: Of every cell. If None, the distance method keeps a table, and the others get
            radial features for states and positions for goals.
        training: How networks are built and trained. A table needs none.
        gamma: The discount. It is raised on a map so long that values would underflow.
        seed: Fixes the exploration and the networks.
        device: Where PyTorch trains the networks, such as "cuda".

    Returns:
        An agent that acts toward any cell of the map.
    """
    chosen = choose_method(method, rank, training, seed, device)
    cells = world.cells
    goals = [cells[state] for state in np.unique(world.states(goals))]
    settings = dict[str, object](
        goals=goals, method=method, training=training, gamma=gamma, seed=seed
    )
    features = features or chosen.grid_features(world)
    if {features.states.shape[0], features.goals.shape[0]} != {world.n_states}:
        raise ValueError(f"Features need a row for each of the {world.n_states} floor cells.")
    subgoals = options.subgoals if options else chosen.grid_subgoals(world)
    gamma = safe_gamma(world, [*goals, *subgoals], gamma)

    if transitions is None:
        demons = Demons(goals, subgoals) if options else chosen.demons(goals, subgoals)
        options = options or shared_options(world, demons.subgoals, gamma)
        tables = plan(world, demons.goals, options, gamma, chosen.cost)
        views = coordinate_views(world.coordinates, world.expected)
        model = chosen.build(tables, features.for_goals(world.states(goals)), views)
        return Agent(world, options, features, model, settings | {"rank": chosen.rank_of(model)})

    history = collect(GridEnv(world), transitions, seed, limit=EPISODE)
    actor = algorithm_1(
        history,
        goals,
        subgoals,
        reaching_cells(world, gamma),
        lambda states: features.states[states],
        lambda goals: features.goals[world.states(goals)],
        chosen,
        coordinates=world.coordinates,
    )
    settings |= {"rank": chosen.rank_of(actor.model), "transitions": transitions}
    agent = Agent(world, actor.horde.options(history.observations), features, actor.model, settings)
    return replace(agent, report=grid_report(agent, actor.horde, history, seed))


@own_settings()
def fit_env(
    env: Any,
    goals: Sequence[Goal] | None = None,
    signals: Signals | None = None,
    state_features: Describe | None = None,
    goal_features: Describe | None = None,
    subgoals: Sequence[Goal] = (),
    *,
    budgets: tuple[int, int, int] = (50_000, 3000, 500),
    method: str | Head = "distance",
    rank: int | Sequence[int] | None = None,
    memory: str | None = None,
    repeat: int | None = None,
    steer: bool | None = None,
    gamma: float | None = None,
    persistence: float = 0.0,
    seed: int = 0,
    device: str = "cpu",
) -> Actor:
    """Explore an environment or read some data, run Algorithm 1, and check the result.

    The check plays 24 to 160 short episodes, or simulates them from the data. It warns of the
    first stage that failed: the experience, the demons or the agent. Its figures are in
    `actor.report`, with the choices that were made for `memory`, `repeat`, `steer` and `gamma`.

    Args:
        env: A Gymnasium environment, a `History`, or a Minari dataset. Observations are whole
            numbers, short arrays, or a goal environment's dictionaries. Actions are Discrete, or a
            Box of up to four axes.
        goals: The training goals; 25 places from the experience if None. Without `goal_features`,
            each is shaped like an observation, or like an achieved goal.
        signals: What each goal pays, and where it is reached: see `reaching`. The distance method
            reads only where. In a goal environment they are given achieved goals, and default to
            its `compute_reward`. Elsewhere the default is to come within about a move of the goal.
        state_features: From an array of states to a row of features each. If None, the distance
            method keeps a table, and the others get one-hot or radial features. A goal
            environment's state is its achieved goal, followed by its `observation`.
        goal_features: Likewise for goals. If None, a goal is described as a state.
        subgoals: Where options lead. If there are none, the distance method picks up to 256
            landmarks from the states that it visited.
        budgets: Steps to collect, updates of the Horde, and updates of the streams.
        method, rank: As for `fit`.
        memory: Where the Horde keeps its values: "table", with a row for each state; "prototypes",
            with a row for each of about 1,000 typical states; or "network". If None, a table where
            states repeat, and otherwise prototypes, or a network for the paper's methods.
        repeat: The steps in one *move*, which is what the Horde learns about. If None, the fewest
            for which the experience can fill a table. The actor still chooses at every step.
        steer: With real-valued actions, whether a move is a direction along the goal's axes, which
            a linear model turns into an action, or else a full push. If None, it steers if it can.
        gamma: The discount for a move. If None, the paper's methods keep that of the signals, and
            the distance method looks five time limits ahead, to prefer a safe way to a short one.
        persistence: As for `collect`.
        seed: Fixes the exploration and the networks.
        device: Where PyTorch trains the networks, such as "cuda".

    Returns:
        An actor for any goal. Play it with `predict`, or give its `policy` to `play`.
    """
    transitions, horde_updates, stream_updates = budgets
    chosen = choose_method(method, rank, Training(stream_updates), seed, device)
    check_choices(goals, memory, repeat, gamma)
    goals, subgoals = list(() if goals is None else goals), list(subgoals)
    live = None if isinstance(env, History) or hasattr(env, "iterate_episodes") else env
    if live is None:
        history, signals = recorded(env, signals)
    else:
        signals = checked_signals(live, goals if goal_features is None else [], signals)
        history = collect(live, transitions, seed, persistence, curious=True, repeat=repeat)
    if signals and history.desired is not None:
        signals = OnAchieved(signals, history.desired.shape[1])

    experience = Experience.of(history, goals, signals, memory, repeat, steer, seed)
    moves, prototypes, places = experience.moves, experience.prototypes, experience.places
    memory = memory or ("table" if experience.exact else chosen.memory)
    goals = goals or some(experience.possible_goals, TRAINING_GOALS, seed)
    signals = experience.signals
    horizon = (live and live.spec and live.spec.max_episode_steps) or STEP_LIMIT
    gamma = gamma or chosen.env_gamma(max(horizon / moves.repeat, 1))

    state_features = state_features or chosen.env_features(moves.history, prototypes, memory)
    actor = algorithm_1(
        moves.history if memory == "network" else prototypes,
        goals,
        subgoals or chosen.env_subgoals(prototypes),
        WithVisits(places, signals, gamma) if gamma else signals,
        state_features,
        goal_features or chosen.env_goal_features(state_features, signals, prototypes),
        chosen,
        horde_updates,
        prototypes,
        places.coordinates,
    )
    neighbours = 1 if experience.exact else NEIGHBOURS
    actor = replace(actor, controls=experience.controls, neighbours=neighbours)
    return replace(actor, report=env_report(live, actor, goals, experience, memory, seed))


def check_choices(goals: object, memory: object, repeat: object, gamma: object) -> None:
    """Refuse settings of `fit_env` that make no sense."""
    if isinstance(goals, Sized) and not len(goals):
        raise ValueError("There are no goals. Give at least one, or None to have some drawn.")
    if memory not in (None, *MEMORIES):
        raise ValueError(f"memory must be one of {MEMORIES}, or None, not {memory!r}.")
    check_count("repeat", 1 if repeat is None else repeat)
    check_gamma(GAMMA if gamma is None else gamma)


def checked_signals(
    env: gymnasium.Env, goals: Sequence[Goal], signals: Signals | None
) -> Signals | None:
    """The reader's signals, or a goal environment's own, once it and the goals are checked."""
    check_spaces(env)
    space: Any = env.observation_space
    for goal in goals:
        if has_goals(env):
            check_shaped_alike(goal, space["achieved_goal"].shape, "an achieved goal")
        else:
            check_shaped_alike(goal, space.shape)
    return signals or (own_signals(env) if has_goals(env) else None)


def recorded(data: Any, signals: Signals | None) -> tuple[History, Signals | None]:
    """The history in some data, and its signals. A Minari dataset names its own environment."""
    history = data if isinstance(data, History) else History.from_minari(data)
    if signals or history.desired is None:
        return history, signals
    if data is history or data.env_spec is None:
        raise ValueError("Data does not say when a goal is reached. Pass signals=hc.reaching(...).")
    return history, own_signals(data.recover_environment())
