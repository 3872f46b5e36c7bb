"""A Horde of hierarchical general value functions, all learning off-policy from one history."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import nn

from huvfa_core.arrays import Array
from huvfa_core.checks import check_amount, check_count, check_fraction, check_gamma
from huvfa_core.environments.grid import GAMMA, Cell, GridWorld
from huvfa_core.horde.history import History, whole_numbers
from huvfa_core.horde.memories import Network, Table, batches, layers_over
from huvfa_core.horde.places import Radial
from huvfa_core.horde.signals import Signals, Tabulated, reaching, tabulate
from huvfa_core.networks import Stream, Training
from huvfa_core.options.policy import Policy, greedy
from huvfa_core.options.shared import Goal, Options, terminations
from huvfa_core.running import own_settings
from huvfa_core.values.planning import DELIBERATION_COST, option_values, value_upon_arrival
from huvfa_core.values.tables import ValueTables

NETWORK_BATCH = 128

UNTIL_SETTLED = 1_000_000
"""A budget of updates that no table uses up: it stops once its values have settled."""


class DemonValues(NamedTuple):
    """The options' own values, shaped (state, subgoal, action), and Q_Ω and Q_U."""

    own: Array
    q_omega: Array
    q_u: Array

    @classmethod
    def read(cls, values: Array, subgoals: int) -> "DemonValues":
        """Read a memory's (state, column, action).

        There is a column for each subgoal, and then one for each goal and option. Q_Ω needs
        none, because equation 1 gives it.
        """
        own, rest = values[:, :subgoals], values[:, subgoals:]
        q_u = rest.reshape(len(values), -1, subgoals + 1, values.shape[-1])
        return cls(own, option_values(q_u, greedy(own)), q_u)


def by_column(
    signals: Signals, observations: Array, goals: Sequence[Goal], subgoals: Sequence[Goal]
) -> Tabulated:
    """R_g and γ_g for each column of a memory."""
    columns_each = [1] * len(subgoals) + [len(subgoals) + 1] * len(goals)
    signal = tabulate(signals, observations, [*subgoals, *goals])
    return Tabulated(*(part.repeat(columns_each, axis=1) for part in signal))


def backup(values: Array, discount: Array, subgoals: int, deliberation: float) -> Array:
    """The discounted future of every column, at states just entered: (state, column).

    Args:
        values: The memory at those states, shaped (state, column, action).
        discount: γ_g there for each column's goal or subgoal, shaped (state, column).
        subgoals: How many of the columns, at the start, are the subgoals' own.
        deliberation: The discount on a fresh choice, γ to the power of the deliberation cost.

    Returns:
        Each TD target, less its reward.
    """
    demons = DemonValues.read(values, subgoals)
    best = demons.own.max(axis=-1)  # A subgoal's demon is a plain Q-learner.
    u = value_upon_arrival(demons.q_omega, terminations(discount[:, :subgoals]), deliberation)
    return discount * np.column_stack([best, u.reshape(len(u), -1)])


@dataclass(frozen=True, eq=False, repr=False)
class Horde:
    """A demon for each goal, and one for each subgoal, whose greedy policy is an option.

    Args:
        goals: The training goals.
        subgoals: Where the options lead.
        signals: R_g and γ_g, for both.
        gamma: The discount behind the values.
        memory: The table or network that holds every demon's values.
    """

    goals: tuple[Goal, ...]
    subgoals: tuple[Goal, ...]
    signals: Signals
    gamma: float
    memory: Table | Network

    def __repr__(self) -> str:
        kind = type(self.memory).__name__.lower()
        return f"Horde({len(self.goals)} goals, {len(self.subgoals)} subgoals, in a {kind})"

    def options(self, observations: Array) -> Options:
        """The learned options, with a row for each of these observations.

        Args:
            observations: Observations, with a row for each.

        Returns:
            The subgoal options, and then the goal seeker.
        """
        discount = tabulate(self.signals, observations, self.subgoals).discount
        own = self.memory(observations)[:, : len(self.subgoals)]
        return Options(self.subgoals, own, terminations(discount), self.gamma)

    def tables(self, observations: Array) -> ValueTables:
        """Q_Ω and Q_U at these observations. In a table, an action never tried is missing.

        Args:
            observations: Observations, with a row for each.

        Returns:
            Tables with a row for each observation and a column for each goal, and the options
            behind them.
        """
        memory = self.memory
        mask = transitions = None
        _, q_omega, q_u = DemonValues.read(memory(observations), len(self.subgoals))
        if isinstance(memory, Table):
            mask = memory.tried[memory.places.rows(observations), None, None]
            if np.array_equal(observations, memory.places.observations):
                transitions = memory.transitions
        arrived = tabulate(self.signals, observations, self.goals).arrived
        options = self.options(observations)
        return ValueTables(
            self.goals, q_omega, q_u, mask, self.gamma, arrived, options, transitions
        )

    def policy(self, observations: Array, goal: Goal) -> Policy:
        """What the demon for `goal` would do at each of these observations.

        Args:
            observations: Observations, with a row for each.
            goal: One of the training goals.

        Returns:
            A policy with a row for each observation.
        """
        matches = (n for n, known in enumerate(self.goals) if np.array_equal(known, goal))
        column = next(matches, None)
        if column is None:
            raise ValueError(f"The Horde has no demon for {goal}, only for {self.goals}.")
        _, q_omega, q_u = DemonValues.read(self.memory(observations), len(self.subgoals))
        return self.options(observations).policy(q_omega[:, column], q_u[:, column])


@own_settings()
def learn_horde(
    history: History,
    goals: Sequence[Goal],
    signals: Signals,
    subgoals: Sequence[Goal] = (),
    *,
    updates: int = 3000,
    batch: int | None = None,
    rate: float | None = None,
    cost: float = DELIBERATION_COST,
    trunk: nn.Module | None = None,
    features: Radial | None = None,
    start: Array | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> Horde:
    """Replay `history`, with every transition teaching every goal and every option at once.

    The values go in a table if the observations are whole numbers or prototypes, and otherwise
    in a network.

    Args:
        history: The transitions to learn from. Their actions must be discrete.
        goals: The training goals, in the form that `signals` takes.
        signals: R_g and γ_g, for the goals and the subgoals alike. See `reaching`.
        subgoals: Where the options lead. One more option seeks the goal.
        updates: How many batches to replay.
        batch: Transitions drawn at random for each update. If None, a network takes 128, and a
            table takes the whole history and stops early once its values have settled.
        rate: The first step size, which falls to zero over random batches. If None, 1 for a
            table and 0.003 for a network.
        cost: The deliberation cost, as in `plan`.
        trunk: The network below the heads, such as a convolutional one. It is copied. If None,
            two hidden layers.
        features: What those two layers read. If None, the observations, standardised.
        start: A table's first values, shaped (state, column, action). The columns are the
            subgoals, and then each goal's options.
        seed: Fixes every random draw.
        device: Where the networks train, such as "cpu" or "cuda".

    Returns:
        The trained demons.
    """
    goals, subgoals = tuple(goals), tuple(subgoals)
    check_count("The number of transitions", len(history))
    check_count("The number of goals", len(goals))
    if not history.n_actions:
        raise ValueError("A Horde needs discrete actions. `fit_env` takes real-valued ones.")
    check_count("updates", updates)
    check_count("batch", 1 if batch is None else batch)
    check_fraction("rate", 1 if rate is None else rate)
    check_amount("cost", cost)

    reward, discount = by_column(signals, history.observations, goals, subgoals)
    columns = reward.shape[1]
    gamma = float(discount.max())
    check_gamma(gamma)
    drawn = batches(history, batch or NETWORK_BATCH, seed)

    def future(values: Array, states: Array) -> Array:
        return backup(values, discount[states], len(subgoals), gamma**cost)

    if whole_numbers(history.observations) or history.unit is not None:
        # From the least that a value can be, an untried action never beats one that was tried.
        first = min(0.0, reward.min() / (1 - gamma)) if start is None else start
        shape = len(history.observations), columns, history.n_actions
        table = Table.starting_at(history, np.broadcast_to(first, shape))
        rate = 1.0 if rate is None else rate
        if batch:
            table.learn_in_batches(drawn, reward, future, updates, rate)
        else:
            table.learn(history, reward, future, updates, rate)
        return Horde(goals, subgoals, signals, gamma, table)

    outputs = columns * (1 + history.n_actions)
    if trunk is None:
        features = features or Radial.over(history, count=0)
        inputs = features(history.observations[:1]).shape[1]
        layers: nn.Module = Stream([inputs, *Training.hidden, outputs], np.random.default_rng(seed))
    else:
        features, layers = None, layers_over(trunk, history.observations, outputs, seed)
    bounded = bool(reward.min() >= 0 and (reward + discount).max() <= 1)
    network = Network(layers.to(device), features, history.n_actions, bounded)
    network.learn_in_batches(
        drawn, reward, future, updates, Training.rate if rate is None else rate
    )
    return Horde(goals, subgoals, signals, gamma, network)


def reaching_cells(world: GridWorld, gamma: float) -> Signals:
    """Signals for `GridEnv(world)`, whose observations are state numbers, with cells as goals."""
    return reaching(lambda states, cell: states == world.state(cell), gamma)


def grid_horde(
    world: GridWorld,
    history: History,
    goals: Sequence[Cell],
    subgoals: Sequence[Cell],
    gamma: float = GAMMA,
) -> tuple[ValueTables, Options]:
    """What `plan` and `shared_options` give, but learned from a history of `GridEnv(world)`.

    The values depend on the history alone. The world gives the state number of each cell.

    Args:
        world: The grid world.
        history: As from `collect`.
        goals: Goal cells, each a (row, column) pair.
        subgoals: The cells that the options lead to.
        gamma: The discount, between 0 and 1.

    Returns:
        The tables and the options.
    """
    cells = world.cells
    goals = [cells[world.state(cell)] for cell in goals]
    subgoals = [cells[world.state(cell)] for cell in subgoals]
    signals = reaching_cells(world, gamma)
    horde = learn_horde(history, goals, signals, subgoals, updates=UNTIL_SETTLED)
    return horde.tables(history.observations), horde.options(history.observations)
