"""A two-level policy for one goal, and the rule that turns values into probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from huvfa_core.arrays import Array
from huvfa_core.environments.grid import draw

NO_OPTION = -1
"""What is running when an episode starts."""


@dataclass(frozen=True)
class Policy:
    """Everything that an agent does on its way to one goal, as probabilities.

    Attributes:
        meta: The chance of choosing each option, shaped (state, option).
        intra: The chance of each action within an option, shaped (state, option, action).
        termination: The chance that an option ends on entering a state, shaped (state, option).
        controls: Where an environment takes real numbers, those that each action stands for,
            shaped (state, action, axis).
    """

    meta: Array
    intra: Array
    termination: Array
    controls: Array | None = None

    def __post_init__(self) -> None:
        shapes = self.meta.shape, self.intra.shape, self.termination.shape
        if self.intra.ndim != 3 or not shapes[0] == shapes[1][:2] == shapes[2]:
            raise ValueError(
                "meta, intra and termination must be shaped (state, option), "
                f"(state, option, action) and (state, option), not {shapes}."
            )
        for name, chances in ("meta", self.meta), ("intra", self.intra):
            if not ((chances >= 0).all() and (np.abs(chances.sum(axis=-1) - 1) < 1e-5).all()):
                raise ValueError(f"{name} must hold probabilities that sum to 1 on its last axis.")
        if not ((self.termination >= 0) & (self.termination <= 1)).all():
            raise ValueError("termination must hold probabilities from 0 to 1.")

    @classmethod
    def flat(cls, actions: Array) -> "Policy":
        """A policy without options, from action probabilities shaped (state, action).

        Args:
            actions: Each row adds up to 1.

        Returns:
            A policy with one option, which ends at every step.
        """
        always = np.ones((len(actions), 1))
        return cls(always, actions[:, None], always)

    def at(self, states: Array) -> "Policy":
        """The rows for these states.

        Args:
            states: State numbers.

        Returns:
            A policy with a row for each.
        """
        controls = None if self.controls is None else self.controls[states]
        return Policy(self.meta[states], self.intra[states], self.termination[states], controls)

    def act(self, states: Array, options: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """One step of call and return in each of `states`: the option now running, and its action.

        Args:
            states: State numbers.
            options: The option that led to each state, or -1 where an episode starts.
            rng: The source of every random draw.

        Returns:
            The options and the actions, each shaped like `states`.
        """
        ended = rng.random(len(states)) < self.termination[states, options]
        options = np.where(ended | (options == NO_OPTION), draw(self.meta[states], rng), options)
        return options, draw(self.intra[states, options], rng)


def mixture(policy: Policy, count: int) -> Policy:
    """One row for every `count`, which takes each choice from one of them at random."""
    parts = policy.meta, policy.intra, policy.termination
    return Policy(*(part.reshape(-1, count, *part.shape[1:]).mean(axis=1) for part in parts))


def among_best(values: Array) -> Array:
    """Whether each entry is the best along the last axis. Rounding settles no tie."""
    top = values.max(axis=-1, keepdims=True)
    return values >= top - 1e-9 * np.abs(top)


def greedy(values: Array, temperature: float = 0.0) -> Array:
    """Probabilities along the last axis: shared equally among the best entries, or a softmax.

    Args:
        values: Finite numbers, with the choices along the last axis.
        temperature: That of a softmax over the values. At 0 the choice is greedy.

    Returns:
        Probabilities, shaped like `values`.
    """
    if not temperature >= 0:
        raise ValueError(f"temperature must be 0 or more, not {temperature!r}.")
    if not np.isfinite(values).all():
        raise ValueError("The values hold NaN or infinity, so no choice is the best.")
    if temperature:
        return softmax(values.astype(float) / temperature, axis=-1)
    best = among_best(values)
    return best / best.sum(axis=-1, keepdims=True)
