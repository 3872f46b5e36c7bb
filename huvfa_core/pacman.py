"""Ms Pacman: one recorded walk, and an `Actor` that plays from her position or from the screen.

Importing this loads the emulator.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from huvfa_core.actor import Actor, Describe
from huvfa_core.arrays import Array
from huvfa_core.environments.pellets import pellet_positions, touching
from huvfa_core.fitting import algorithm_1
from huvfa_core.horde.exploring import collect
from huvfa_core.horde.history import History
from huvfa_core.horde.places import Places
from huvfa_core.horde.signals import reaching
from huvfa_core.methods import choose_method
from huvfa_core.networks import Training, as_tensor, check_losses, seeded
from huvfa_core.running import own_settings

SITES = np.vstack([pellet_positions(), [(18, 14), (158, 14), (18, 146), (158, 146)]])
"""The (x, y) of every goal: the 150 pellets, in reading order, and then the four corners."""

CORNERS = (150, 151, 152, 153)
"""The subgoals: where the power pills were. No pellet is there, so none is given away."""

EATING = reaching(lambda positions, site: touching(positions, SITES[[site]])[:, 0])
"""Signals from her positions, for a goal that is a row of `SITES`."""

SQUARE = 4  # In pixels: about one step.
PERSISTENCE = 0.75  # With a fresh push of the joystick at every step she only jitters.
EPISODE = 40  # Many short episodes, from random starts, cover the maze more evenly than a few long.


def split_pellets(seed: int) -> tuple[list[int], list[int]]:
    """Draw the training pellets.

    Args:
        seed: Fixes the draw.

    Returns:
        The numbers of 30 training pellets, and of the 120 that are held out.
    """
    order = np.random.default_rng(seed).permutation(150).tolist()
    return sorted(order[:30]), sorted(order[30:])


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """What happened at each moment of a stream of episodes.

    Attributes:
        history: The transitions, whose states are the moments.
        positions: Her (x, y) in memory, shaped (moment, 2).
        screens: The newest frame, shaped (moment, 84, 84); empty if none were recorded.
        stacks: The four moments whose screens make up each observation: (moment, 4).
    """

    history: History
    positions: Array
    screens: Array
    stacks: Array

    @cached_property
    def squares(self) -> History:
        """The same transitions among squares, laid so that in a pellet's square she eats it."""
        shift = np.array([0, 1])
        corners = (self.positions + shift) // SQUARE * SQUARE - shift
        centres, rows = np.unique(corners + (SQUARE - 1) / 2, axis=0, return_inverse=True)
        return replace(self.history.merged(centres, rows), unit=np.full(2, float(SQUARE)))

    @cached_property
    def places(self) -> Places:
        """Finds the square at a position, or the nearest if she never visited that one."""
        return Places(self.squares.observations, self.squares.unit)


class Recorder(gymnasium.Wrapper[Any, int, Array, int]):
    """Shows one of `pellets` in each episode, notes what is seen, and passes on only the time."""

    def __init__(self, env: gymnasium.Env[Array, int], pellets: Sequence[int], seed: int) -> None:
        super().__init__(env)
        self.observation_space = gymnasium.spaces.Box(0, np.inf, (), np.int64)
        self.pellets = pellets
        self.rng = np.random.default_rng([seed, 1])
        self.positions: list[Array] = []
        self.screens: list[Array] = []
        self.stacks: list[Array] = []

    def note(self, observation: Array, info: dict[str, Any]) -> int:
        now = len(self.positions)
        self.positions.append(info["position"])
        self.stacks.append(np.maximum(np.arange(now - 3, now + 1), self.began))
        if observation.ndim == 3:
            self.screens.append(observation[-1].copy())
        return now

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        self.began = len(self.positions)
        goal = self.rng.choice(self.pellets)
        return self.note(*self.env.reset(seed=seed, options={"goal": goal})), {}

    def step(self, action: int) -> tuple[int, Any, bool, bool, dict[str, Any]]:
        observation, reward, ended, cut_short, info = self.env.step(action)
        # Eating this pellet ends nothing for the other goals, so it counts as a time limit.
        caught = ended and not reward
        return self.note(observation, info), reward, caught, ended or cut_short, {}


def record(
    env: gymnasium.Env[Array, int], pellets: Sequence[int], steps: int, seed: int = 0
) -> Recording:
    """Wander through `Pellets-v0` for this many steps, with only these pellets ever on screen.

    Args:
        env: From `gymnasium.make("huvfa_core:Pellets-v0")`, observing frames or her position.
        pellets: Their numbers, from 0 to 149. Each episode shows one.
        steps: How many transitions to record.
        seed: Fixes the walk.

    Returns:
        The `history` of moments, and each moment's `positions` and `screens`;
        `screens[stacks[moment]]` is what she saw. Its `squares` is the same history among squares
        of 4×4 pixels, and `places.rows(positions)` finds those.
    """
    recorder = Recorder(env, pellets, seed)
    history = collect(recorder, steps, seed, PERSISTENCE, EPISODE)
    noted = recorder.positions, recorder.screens, recorder.stacks
    return Recording(history, *map(np.array, noted))


@own_settings()
def fit_pellets(
    recording: Recording,
    pellets: Sequence[int],
    method: str = "distance",
    goal_features: Describe | None = None,
    training: Training | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> Actor:
    """Run Algorithm 1 on a recording's squares.

    Args:
        recording: From `record`.
        pellets: The training goals. The corners are the subgoals.
        method: As for `fit`.
        goal_features: From pellets' numbers to their features. If None, the square that each is in.
        training: How networks are built and trained. The distance method's table needs none.
        seed: Fixes the networks.
        device: Where PyTorch trains them, such as "cuda".

    Returns:
        An actor that reads her position, and takes any pellet's number as its goal.
    """
    places = recording.places
    return algorithm_1(
        recording.squares,
        pellets,
        CORNERS,
        EATING,
        places,
        goal_features or (lambda sites: places(SITES[sites])),
        choose_method(method, None, training, seed, device),
        coordinates=places.coordinates,
    )


class Trunk(nn.Module):
    """The network of the UVFA paper's Appendix C, from four frames to `outputs` numbers.

    It first subtracts the background, which is the median screen of the recording. The walls
    never move, and left in they drown the few pixels that do.

    Args:
        recording: One with frames, from which the background is found.
        outputs: How many numbers it gives for each observation.
        seed: Fixes the first weights.
    """

    background: Tensor

    def __init__(self, recording: Recording, outputs: int, seed: int = 0) -> None:
        super().__init__()
        if not len(recording.screens):
            raise ValueError("The recording has no frames. Record with observation='frames'.")
        some = recording.screens[:: 1 + len(recording.screens) // 500]
        self.register_buffer("background", as_tensor(np.median(some, axis=0)))
        with seeded(seed):
            self.layers = nn.Sequential(
                nn.Conv2d(4, 16, kernel_size=8, stride=4),
                nn.ReLU(),
                nn.Conv2d(16, 32, kernel_size=4, stride=2),
                nn.ReLU(),
                nn.Flatten(),
                nn.Linear(32 * 9 * 9, 256),
                nn.ReLU(),
                nn.Linear(256, outputs),
            )

    def forward(self, frames: Tensor | Array) -> Tensor:
        """Read a batch of observations.

        Args:
            frames: Bytes, shaped (batch, 4, 84, 84).

        Returns:
            Numbers shaped (batch, outputs).
        """
        moving = (torch.as_tensor(frames, device=self.background.device) - self.background) / 32
        return self.layers(moving.contiguous(memory_format=torch.channels_last))


@dataclass(frozen=True, eq=False)
class SquareFinder:
    """State features from frames: 1 at the square where the trunk thinks she most likely is."""

    trunk: Trunk

    @own_settings()
    @torch.no_grad()
    def scores(self, frames: Array) -> Array:
        """The trunk's log-chance of each square, up to a constant: (state, square)."""
        return self.trunk(frames).numpy()

    def __call__(self, frames: Array) -> sparse.csr_array:
        scores = self.scores(frames)
        one_hot = np.arange(scores.shape[1]) == scores.argmax(axis=1, keepdims=True)
        return sparse.csr_array(one_hot, dtype=float)


@own_settings()
def fit_frames(
    actor: Actor, recording: Recording, training: Training, seed: int = 0, device: str = "cpu"
) -> Actor:
    """Give the distance actor of this recording a trunk, so that it plays from frames alone.

    The trunk learns to name her square, and its labels come from the console's memory.

    Args:
        actor: From `fit_pellets`, with the distance method.
        recording: The one that the actor was fitted to. It must have frames.
        training: How the trunk is trained.
        seed: Fixes the trunk's first weights and its batches.
        device: Where PyTorch trains it, such as "cuda".

    Returns:
        The same actor, taking frames in place of positions. It runs on the CPU.
    """
    squares = recording.places.rows(recording.positions)
    trunk = Trunk(recording, len(recording.places.observations), seed).to(device)
    screens = torch.as_tensor(recording.screens, device=device)
    stacks = torch.as_tensor(recording.stacks, device=device)
    labels = torch.as_tensor(squares, device=device)

    optimiser = training.optimiser_for(trunk.parameters())
    rng = np.random.default_rng(seed)
    losses: list[Tensor] = []
    for _ in training.schedule(optimiser):
        moments = rng.integers(len(stacks), size=training.batch)
        loss = nn.functional.cross_entropy(trunk(screens[stacks[moments]]), labels[moments])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        # Only the first and last: thousands of tiny tensors can pin a gigabyte of freed memory.
        losses[1:] = [loss.detach()]
    check_losses(losses, training.rate)
    return replace(actor, state_features=SquareFinder(trunk.cpu()))
