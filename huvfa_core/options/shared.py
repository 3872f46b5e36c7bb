"""One set of options for all goals: some lead to a subgoal, and the rest seek the goal."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from huvfa_core.arrays import Array
from huvfa_core.environments.grid import GAMMA
from huvfa_core.options.policy import Policy, greedy

Goal = Any
"""Whatever names a goal: a cell, a state's number, an observation, or a reader's own thing."""

INTERRUPTION = 0.5
"""The chance that an option ends at any step, as in the paper's Appendix A."""


def terminations(subgoal_discount: Array) -> Array:
    """β for an option to each subgoal and one goal seeker, from γ_g shaped (state, subgoal).

    A subgoal option ends at its subgoal, and elsewhere with probability `INTERRUPTION`. The
    goal seeker ends after every step.
    """
    leading = np.where(subgoal_discount == 0, 1.0, INTERRUPTION)
    return np.column_stack([leading, np.ones(len(leading))])


@dataclass(frozen=True)
class Options:
    """Options that are available in every state.

    The first options each lead to one subgoal, greedily in their own values and whatever the
    goal is. Every later one seeks the goal: it is greedy in Q_U for the goal of the moment.

    Attributes:
        subgoals: The cell that each subgoal option leads to.
        values: Their own action values, with the subgoal as goal: (state, subgoal, action).
        termination: β for every option, on entering a state: (state, option).
        gamma: The discount behind `values`.
    """

    subgoals: tuple[Goal, ...]
    values: Array
    termination: Array
    gamma: float = GAMMA

    def __post_init__(self) -> None:
        states, count = self.termination.shape
        if self.values.shape[:2] != (states, len(self.subgoals)) or count < len(self.subgoals):
            raise ValueError(
                f"With {len(self.subgoals)} subgoals, values must be shaped (state, subgoal, "
                "action) and termination (state, option), with an option for each subgoal; got "
                f"{self.values.shape} and {self.termination.shape}."
            )

    @property
    def arrived(self) -> Array:
        """Whether each state is each option's subgoal, shaped (state, subgoal)."""
        return self.termination[:, : len(self.subgoals)] == 1

    @property
    def names(self) -> list[str]:
        """A label for each option."""
        seekers = self.termination.shape[1] - len(self.subgoals)
        rest = ["seek the goal"] if seekers == 1 else [f"option {n}" for n in range(seekers)]
        return [f"to {cell}" for cell in self.subgoals] + rest

    def at(self, states: Array) -> "Options":
        """The rows for these states.

        Args:
            states: State numbers.

        Returns:
            Options with a row for each.
        """
        return replace(self, values=self.values[states], termination=self.termination[states])

    def policy(self, q_omega: Array, q_u: Array, temperature: float = 0.0) -> Policy:
        """Act on one goal's values, shaped (state, option) and (state, option, action).

        Args:
            q_omega: The goal's option values.
            q_u: Its intra-option values, which only the goal seeker consults.
            temperature: That of a softmax over the values. At 0 the choice is greedy.

        Returns:
            The two-level policy.
        """
        seeking = greedy(q_u[:, len(self.subgoals) :], temperature)
        intra = np.concatenate([greedy(self.values), seeking], axis=1)
        return Policy(greedy(q_omega, temperature), intra, self.termination)
