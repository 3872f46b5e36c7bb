"""A stand-in for an environment of which we have only data."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from huvfa_core.arrays import Array
from huvfa_core.horde.experience import Experience

DRAWS = 4
"""Of this many recorded moves from a row, the one that began nearest the agent is replayed."""

HOMING = 0.5
"""In moves. Steering can home in on a prototype as near as this, however narrow the goal there."""


class Simulated(gymnasium.Env[Array, Any]):
    """Each step replays a recorded move. An action that was never tried goes nowhere.

    Between prototypes, the move starts from where the agent is. If it jumped from one prototype to
    the next, it would never meet what the table gets wrong.
    """

    def __init__(self, experience: Experience) -> None:
        self.moves, self.places = experience.moves.history, experience.places
        self.exact, self.steered = experience.exact, experience.moves.response is not None
        pairs = experience.prototypes.pairs[: len(self.moves)]  # Any others were invented.
        self.order = pairs.argsort()
        self.bounds = pairs[self.order].searchsorted(range(experience.prototypes.visits.size + 1))
        self.starts = self.places.observations[np.unique(pairs // self.moves.n_actions)]
        self.observation_space = Box(-np.inf, np.inf, self.starts.shape[1:])
        self.action_space = Discrete(self.moves.n_actions)

    def reset(
        self, *, seed: int | None = None, options: Any = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = self.np_random.choice(self.starts)
        return self.state, {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        pair = self.places.rows(np.array([self.state]))[0] * self.moves.n_actions + action
        times, ended = self.order[self.bounds[pair] : self.bounds[pair + 1]], False
        if len(times):
            self.state, ended = self.replayed(self.np_random.choice(times, DRAWS))
        return self.state, 0.0, ended, False, {}

    def replayed(self, times: Array) -> tuple[Array, bool]:
        """Where one of these moves leads from here, and whether that ends the episode."""
        moves, places = self.moves[times], self.places
        before, after = moves.observations[moves.states], moves.observations[moves.next_states]
        if self.exact:
            return after[0], moves.terminated[0]
        gaps = places.scaled(before) - places.scaled(self.state[None])
        nearest = np.linalg.norm(gaps, axis=1).argmin()
        state = self.state.astype(float) + after[nearest] - before[nearest]
        gap, row = places.tree.query(places.scaled(state[None])[0])
        if self.steered and gap < HOMING:
            state = places.observations[row]
        return state, moves.terminated[nearest]
