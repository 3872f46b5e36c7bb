"""Acting toward any goal in a Gymnasium environment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import pandas as pd

from huvfa_core import saving
from huvfa_core.agent import Model
from huvfa_core.approximators.features import Features, as_rows
from huvfa_core.approximators.heads import Head
from huvfa_core.arrays import Array, Rows
from huvfa_core.distance.model import DistanceModel, GoalValues
from huvfa_core.environments.spaces import state_of
from huvfa_core.horde.demons import Horde
from huvfa_core.horde.moves import Buttons, Controls, Steering
from huvfa_core.horde.places import Places
from huvfa_core.horde.signals import Signals, Visit, own_signals
from huvfa_core.options.policy import NO_OPTION, Policy, among_best, mixture
from huvfa_core.options.shared import Goal, Options

Describe = Callable[[Array], Rows]
"""From an array of observations, or of goals, to a row of features for each."""

MOST_MISSIONS = 256
"""The goals that an actor remembers."""


class Tabled(NamedTuple):
    """One goal's values, written out in full."""

    q_omega: Array
    q_u: Array

    @classmethod
    def of(cls, model: Model, states: Rows, goal: Rows) -> "Tabled":
        """Ask any model for them."""
        q_omega, q_u = model.values(Features(states, goal))
        return cls(q_omega[:, 0], q_u[:, 0])

    def at(self, states: Array) -> tuple[Array, Array]:
        """Both, at some of the states."""
        return self.q_omega[states], self.q_u[states]


class Survey(NamedTuple):
    """The options at some states, and a function from a goal's features to its values there."""

    options: Options
    toward: Callable[[Rows], GoalValues | Tabled]


class Mission(NamedTuple):
    """What an actor works out once for a goal, so that each step is quick.

    Attributes:
        goal: Kept, so that no other object can take its address, and with that its name.
        values: At every row, if the states are a table's.
    """

    goal: Goal
    features: Rows
    values: GoalValues | Tabled | None
    controls: Controls | None


@dataclass(frozen=True, eq=False, repr=False)
class Actor:
    """Acts toward any goal: a model's values choose among the options that a Horde learned.

    Attributes:
        model: The universal value function.
        horde: The demons that taught it.
        state_features: From an array of states to a row of features each.
        goal_features: From an array of goals to a row of features each.
        report: From `fit_env`, a row for each choice that it made, and for each check of a
            `stage`: the `measure`, the `value` found, the value `needed`, and whether it `passed`.
        controls: From states to the environment's own action for each of the model's.
        shape: That of one state.
        neighbours: How many of the nearest prototypes have an equal say in each choice. With one,
            two that disagree can pass the agent back and forth for ever.
    """

    model: Model
    horde: Horde
    state_features: Describe
    goal_features: Describe
    report: pd.DataFrame | None = None
    controls: Buttons | Steering | None = None
    shape: tuple[int, ...] = ()
    neighbours: int = 1

    def __repr__(self) -> str:
        return f"Actor({type(self.model).__name__}, {self.horde!r})"

    def values(self, observations: Any, goal: Goal) -> tuple[Array, Array]:
        """The actor's values at both levels, as for drawing.

        Args:
            observations: An array of them, or a goal environment's dictionary of arrays.
            goal: Any goal.

        Returns:
            Q_Ω, shaped (observation, option), and Q_U, shaped (observation, option, action).
        """
        _, values, rows = self._look_up(state_of(observations), self._mission(goal), neighbours=1)
        return values.at(rows[:, 0])

    def policy(self, observations: Any, goal: Goal, temperature: float = 0.0) -> Policy:
        """What the actor does to reach a goal. `play` takes this method as it stands.

        Args:
            observations, goal: As for `values`.
            temperature: That of a softmax over the values. At 0 it is greedy.

        Returns:
            The policy, with a row for each observation.
        """
        states = state_of(observations)
        options, values, rows = self._look_up(states, self._mission(goal), self.neighbours)
        policy = options.at(rows.ravel()).policy(*values.at(rows.ravel()), temperature)
        return self.with_controls(mixture(policy, rows.shape[1]), states, goal)

    def with_controls(self, policy: Policy, states: Array, goal: Goal) -> Policy:
        """A policy that can be played where the environment takes real-valued actions.

        Args:
            policy: Over the model's actions, such as a demon's.
            states: One for each of its rows.
            goal: The one that it is for.

        Returns:
            The same policy, with its `controls` if it needs any.
        """
        controls = self._mission(goal).controls
        actions = controls(states) if controls else None
        real_valued = actions is not None and actions.ndim == 3
        return replace(policy, controls=actions) if real_valued else policy

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        *,
        goal: Goal = None,
    ) -> tuple[Any, Any]:
        """The next action, in Stable-Baselines3's form.

        Args:
            observation: One, or a batch.
            state: The running option, as the last call returned it. None when an episode starts.
            episode_start: True for each observation of a batch that starts an episode.
            deterministic: Ignored. The actor is always greedy, and breaks only ties by chance.
            goal: One, or one for each observation. If None, the observation's `desired_goal`, or
                else the actor's only training goal.

        Returns:
            An action of the environment's own space, and the state to pass next time; or a batch
            of each.
        """
        states = state_of(observation)
        single = states.shape == self.shape
        if not single and states.shape[1:] != self.shape:
            raise ValueError(f"A state is shaped {self.shape}, but this is shaped {states.shape}.")
        states = states.reshape(-1, *self.shape)
        goals = self._goals(observation, goal, len(states))
        options = np.full(len(states), NO_OPTION if state is None else state)
        if episode_start is not None:
            options[np.asarray(episode_start, bool)] = NO_OPTION
        actions = []
        for n, mission in enumerate(map(self._mission, goals)):
            here = states[n : n + 1]
            options[n], move = self._act(here, mission, options[n])
            actions.append(mission.controls(here)[0, move] if mission.controls else move)
        return (actions[0], options[0]) if single else (np.array(actions), options)

    def save(self, path: str | Path) -> None:
        """Write the actor, with its Horde, to a safetensors file that `load_actor` reads.

        Args:
            path: A file of that name is replaced.
        """
        saving.write(path, "actor", {each.name: getattr(self, each.name) for each in fields(self)})

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(0)

    @cached_property
    def _missions(self) -> dict[str, Mission]:
        return {}

    @cached_property
    def _table(self) -> Survey | None:
        """A survey of every row, if the states are a table's."""
        places = self.state_features
        return self._survey(places.observations) if isinstance(places, Places) else None

    def _goals(self, observation: Any, goal: Goal, count: int) -> Sequence[Goal] | Array:
        """A goal for each of a batch."""
        if goal is None and isinstance(observation, Mapping):
            goal = observation["desired_goal"]
        if goal is None:
            goal, *others = (each for each in self.horde.goals if not isinstance(each, Visit))
            if others:
                raise ValueError("The actor has several training goals. Say which, with goal=.")
        if np.ndim(goal) <= np.ndim(self.horde.goals[0]):
            return [goal] * count
        if len(goal) != count:
            raise ValueError(f"There are {len(goal)} goals for {count} observations.")
        return np.asarray(goal)

    def _survey(self, states: Array) -> Survey:
        model, features = self.model, self.state_features(states)
        if not isinstance(model, DistanceModel):
            return Survey(self.horde.options(states), partial(Tabled.of, model, features))
        ways = model.ways(as_rows(features))
        return Survey(model.options(ways), partial(model.toward, ways))

    def _mission(self, goal: Goal) -> Mission:
        name = repr(np.asarray(goal).tolist())
        if name not in self._missions:
            if len(self._missions) == MOST_MISSIONS:
                del self._missions[next(iter(self._missions))]
            features = as_rows(self.goal_features(np.array([goal])))
            values = self._table.toward(features) if self._table else None
            controls = self.controls.toward(goal) if self.controls else None
            self._missions[name] = Mission(goal, features, values, controls)
        return self._missions[name]

    def _look_up(
        self, states: Array, mission: Mission, neighbours: int
    ) -> tuple[Options, GoalValues | Tabled, Array]:
        """Options and values, and the rows of both that speak for each state: (state, row)."""
        places = self.state_features
        if isinstance(places, Places) and self._table and mission.values:
            return self._table.options, mission.values, places.nearest(states, neighbours)
        survey = self._survey(states)
        return survey.options, survey.toward(mission.features), np.c_[: len(states)]

    def _act(self, state: Array, mission: Mission, option: int) -> tuple[int, int]:
        """Draw an option and an action as `policy` would, working out only the choices made."""
        options, values, (rows,) = self._look_up(state, mission, self.neighbours)

        def any_of(choices: Array) -> int:
            return int(choices[self._rng.integers(len(choices))])

        if option == NO_OPTION or self._rng.random() < options.termination[any_of(rows), option]:
            (q_omega,), _ = values.at(np.array([any_of(rows)]))
            option = any_of(np.flatnonzero(among_best(q_omega)))
        row = any_of(rows)
        if option < len(options.subgoals):
            by_action = options.values[row, option]
        else:
            by_action = values.at(np.array([row]))[1][0, option]
        return option, any_of(np.flatnonzero(among_best(by_action)))


def load_actor(
    path: str | Path,
    signals: Signals | gymnasium.Env | None = None,
    state_features: Describe | None = None,
    goal_features: Describe | None = None,
    head: Head | None = None,
) -> Actor:
    """Read an actor that `actor.save(path)` wrote. It runs on the CPU.

    A file holds no code, so pass again whatever functions `fit_env` was given.

    Args:
        path: The file.
        signals: The same signals, or the goal environment whose `compute_reward` stood for them.
        state_features, goal_features, head: The same, if they were your own.

    Returns:
        The actor.
    """
    if isinstance(signals, gymnasium.Env):
        signals = own_signals(signals)
    features = {"state_features": state_features, "goal_features": goal_features}
    return saving.read(path, "actor", Actor, {"signals": signals, "head": head, **features})
