"""Acting toward any cell of a map."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from huvfa_core import saving
from huvfa_core.approximators.features import Features
from huvfa_core.approximators.heads import Head
from huvfa_core.arrays import Array
from huvfa_core.distance.model import DistanceModel
from huvfa_core.environments.grid import Cell, GridWorld
from huvfa_core.options.policy import Policy
from huvfa_core.options.shared import Options


class Model(Protocol):
    """A universal value function at both levels."""

    def values(self, features: Features) -> tuple[Array, Array]:
        """Q_Ω and Q_U for every state and goal that `features` describes."""


@dataclass(frozen=True, eq=False, repr=False)
class Agent:
    """Acts toward any cell of the map that it was fitted on.

    Attributes:
        world: The map.
        options: Those behind the model's tables. A distance model replaces them by its own.
        features: A description of every cell, as a state and as a goal.
        model: The universal value function.
        settings: The arguments that `fit` was given, if it made this agent.
        report: How each stage did, if `fit` learned from transitions. See `Actor`.
    """

    world: GridWorld
    options: Options
    features: Features
    model: Model
    settings: dict[str, Any] = field(default_factory=dict)
    report: pd.DataFrame | None = None

    def __post_init__(self) -> None:
        if isinstance(self.model, DistanceModel):
            options = self.model.options(self.model.ways(self.features.states))
            object.__setattr__(self, "options", options)

    def __repr__(self) -> str:
        known = [
            f"{key}={self.settings[key]!r}" for key in ("method", "rank") if key in self.settings
        ]
        return f"Agent({', '.join([*known, f'{len(self.subgoals)} subgoals', repr(self.world)])})"

    @property
    def subgoals(self) -> list[Cell]:
        """The cells that the agent's options lead to."""
        return list(self.options.subgoals)

    def values(self, goals: Sequence[Cell]) -> tuple[Array, Array]:
        """The agent's values at both levels.

        Args:
            goals: Any cells.

        Returns:
            Q_Ω, shaped (state, goal, option), and Q_U, shaped (state, goal, option, action).
        """
        return self.model.values(self.features.for_goals(self.world.states(goals)))

    def policy(self, goal: Cell, temperature: float = 0.0) -> Policy:
        """What the agent does to reach a goal.

        Args:
            goal: Any cell.
            temperature: That of a softmax over the values. At 0 it is greedy.

        Returns:
            The policy, with a row for each state.
        """
        q_omega, q_u = self.values([goal])
        return self.options.policy(q_omega[:, 0], q_u[:, 0], temperature)

    def save(self, path: str | Path) -> None:
        """Write the agent, with its map, to a safetensors file that `load` reads.

        Args:
            path: A file of that name is replaced.
        """
        saving.write(path, "agent", vars(self))


def load(path: str | Path, head: Head | None = None) -> Agent:
    """Read an agent that `agent.save(path)` wrote. It runs on the CPU.

    Args:
        path: The file.
        head: The head that the agent was fitted with, if that was one of your own.

    Returns:
        The agent.
    """
    return saving.read(path, "agent", Agent, {"head": head})
