"""Whatever a reader may call an agent, in one form: a function from a goal to values or policy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from huvfa_core.actor import Actor
from huvfa_core.agent import Agent
from huvfa_core.arrays import Array
from huvfa_core.distance.model import DistanceModel
from huvfa_core.environments.grid import ACTIONS, GAMMA, Cell, GridWorld
from huvfa_core.evaluation.exact import policy_for
from huvfa_core.options.policy import Policy
from huvfa_core.options.shared import Options
from huvfa_core.values.planning import shared_options
from huvfa_core.values.tables import ValueTables

AgentLike = Agent | Actor | ValueTables | Array | Callable[[Cell], Any]


@dataclass(frozen=True)
class Player:
    """An agent as the widgets see it.

    Attributes:
        values: From a goal to Q_Ω, shaped (state, option), and Q_U; or else to a Policy.
        options: Those that the values are for. None goes with a Policy.
        goals: The only goals that it knows, or None if it is universal.
        by_landmarks: Whether its options are the distance method's, and change with the rank.
        settings: The arguments that `fit` was given, if it made the agent.
    """

    values: Callable[[Cell], Any]
    options: Options | None
    goals: Sequence[Cell] | None = None
    gamma: float = GAMMA
    by_landmarks: bool = False
    settings: dict[str, Any] = field(default_factory=dict)


def from_agent(world: GridWorld, agent: Agent) -> Player:
    """One goal at a time, as the agent acts: a batch rounds differently, and can flip a tie."""
    if (str(agent.world), agent.world.doors) != (str(world), world.doors):
        raise ValueError(f"The agent was fitted on another map, {agent.world!r}, than {world!r}.")

    def values(goal: Cell) -> tuple[Array, Array]:
        q_omega, q_u = agent.values([goal])
        return q_omega[:, 0], q_u[:, 0]

    if isinstance(agent.model, DistanceModel):
        return Player(values, agent.options, None, agent.model.gamma, True, agent.settings)
    gamma = agent.settings.get("gamma", GAMMA)
    return Player(values, agent.options, gamma=gamma, settings=agent.settings)


def both_levels(world: GridWorld, goal: Cell, answer: Any, count: int) -> tuple[Array, Array]:
    """Q_Ω and Q_U for `count` options. From V or Q alone, there is one option, of one step."""
    states, actions = world.n_states, len(ACTIONS)
    parts = [
        np.asarray(part, float) for part in (answer if isinstance(answer, tuple) else [answer])
    ]
    shapes = [part.shape for part in parts]
    if shapes == [(states, count), (states, count, actions)]:
        return parts[0], parts[1]
    if count == 1 and shapes == [(states, actions)]:
        return parts[0].max(axis=-1, keepdims=True), parts[0][:, None]
    if count == 1 and shapes == [(states,)]:
        on_entering = np.where(np.arange(states) == world.state(goal), 1, GAMMA * parts[0])
        return parts[0][:, None], world.expected(on_entering)[:, None]
    raise ValueError(
        f"For the goal {goal}, expected V shaped ({states},), Q shaped ({states}, {actions}), or "
        f"Q_Ω and Q_U shaped ({states}, option) and ({states}, option, {actions}) with "
        f"options= to match, but got {shapes} and {count} option(s)."
    )


def from_function(
    world: GridWorld,
    function: Callable[[Cell], Any],
    options: Options | None,
    goals: Sequence[Cell] | None = None,
    gamma: float = GAMMA,
) -> Player:
    """Check the shapes that `function` returns, each time that it is called."""
    followed = options or shared_options(world, [])
    count = len(followed.names)
    return Player(
        lambda goal: both_levels(world, goal, function(goal), count), followed, goals, gamma
    )


def as_player(
    world: GridWorld, agent: AgentLike, goals: Sequence[Cell] | None, options: Options | None
) -> Player:
    """See `explore` for what each kind of agent means."""
    if isinstance(agent, Agent):
        return from_agent(world, agent)
    if isinstance(agent, Actor):
        states = np.arange(world.n_states)
        return Player(lambda goal: agent.policy(states, world.state(goal)), None)
    if isinstance(agent, ValueTables):
        cells = world.checked(agent.goals)
        tables = [q if mask is None else np.where(mask, q, 0) for q, mask in agent.levels]

        def look_up(goal: Cell) -> tuple[Array, ...]:
            return tuple(q[:, cells.index(goal)] for q in tables)

        return from_function(world, look_up, agent.options or options, cells, agent.gamma)
    if isinstance(agent, np.ndarray):
        cells = world.cells if goals is None else world.checked(goals)
        if agent.shape[:2] != (world.n_states, len(cells)):
            raise ValueError(
                f"A table must be shaped (state, goal) or (state, goal, action), with "
                f"{world.n_states} states and {len(cells)} goals, not {agent.shape}. "
                "Name its columns with goals=[...]."
            )
        known = None if goals is None else cells
        return from_function(world, lambda goal: agent[:, cells.index(goal)], None, known)
    if not callable(agent):
        raise ValueError(
            f"Expected an Agent, value tables, an array or a function of the goal, not {agent!r}."
        )
    first = world.cells[world.starts(None)[0]] if goals is None else world.checked(goals)[0]
    answer = agent(first)
    if isinstance(answer, Policy):
        return Player(lambda goal: policy_for(world, agent, goal), None)
    return from_function(world, agent, options if isinstance(answer, tuple) else None)
