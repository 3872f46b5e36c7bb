"""Hierarchical universal value function approximators.

Data flows one way, and imports point against the flow:

    environments → options → values or horde → decomposition → approximators or distance
                 → agent → evaluation → fitting → display
"""

from importlib import import_module
from typing import Any

import gymnasium

from huvfa_core import results
from huvfa_core.actor import Actor, load_actor
from huvfa_core.agent import Agent, load
from huvfa_core.approximators.features import Features, position_features, radial_features
from huvfa_core.decomposition import Factors, decompose, tucker
from huvfa_core.distance.embedding import coordinate_views
from huvfa_core.environments.builders import lava_world, many_rooms
from huvfa_core.environments.goals import (
    ROOMS,
    GoalSplit,
    four_rooms_goals,
    goal_signals,
    split_goals,
)
from huvfa_core.environments.grid import ACTIONS, GAMMA, STEP_LIMIT, GridWorld, four_rooms
from huvfa_core.environments.grid_env import GridEnv
from huvfa_core.evaluation.baselines import baselines
from huvfa_core.evaluation.exact import evaluate, option_usage
from huvfa_core.evaluation.intervals import interval, steps_ratio
from huvfa_core.evaluation.playing import play, record
from huvfa_core.evaluation.sampled import sample_episodes
from huvfa_core.evaluation.sweeps import sweep
from huvfa_core.fitting import fit, fit_env
from huvfa_core.horde.demons import Horde, grid_horde, learn_horde
from huvfa_core.horde.exploring import collect
from huvfa_core.horde.history import History
from huvfa_core.horde.matrices import data_matrices
from huvfa_core.horde.signals import reaching
from huvfa_core.methods import approximate
from huvfa_core.networks import Training
from huvfa_core.options.policy import Policy, greedy
from huvfa_core.options.shared import Options
from huvfa_core.options.subgoals import find_subgoals
from huvfa_core.values.iteration import optimal_values
from huvfa_core.values.option_critic import option_critic
from huvfa_core.values.planning import plan, shared_options
from huvfa_core.values.tables import ValueTables

__all__ = [
    "ACTIONS",
    "Actor",
    "Agent",
    "Factors",
    "Features",
    "GAMMA",
    "GoalSplit",
    "GridEnv",
    "GridWorld",
    "History",
    "Horde",
    "Options",
    "Policy",
    "ROOMS",
    "STEP_LIMIT",
    "Training",
    "ValueTables",
    "approximate",
    "architecture",
    "baselines",
    "collect",
    "coordinate_views",
    "data_matrices",
    "decompose",
    "evaluate",
    "explore",
    "find_subgoals",
    "fit",
    "fit_env",
    "four_rooms",
    "four_rooms_goals",
    "goal_signals",
    "greedy",
    "grid_horde",
    "interval",
    "lava_world",
    "learn_horde",
    "load",
    "load_actor",
    "many_rooms",
    "optimal_values",
    "option_critic",
    "option_usage",
    "plan",
    "play",
    "position_features",
    "race",
    "radial_features",
    "reaching",
    "record",
    "results",
    "sample_episodes",
    "sandbox",
    "scrub",
    "shared_options",
    "split_goals",
    "steps_ratio",
    "sweep",
    "tucker",
]

gymnasium.register(
    "FourRooms-v0", "huvfa_core.environments.grid_env:four_rooms_env", max_episode_steps=STEP_LIMIT
)
gymnasium.register(
    "LavaWorld-v0", "huvfa_core.environments.grid_env:lava_env", max_episode_steps=STEP_LIMIT
)
gymnasium.register(
    "Pellets-v0", "huvfa_core.environments.pellets:pellets_env", max_episode_steps=200
)


def __getattr__(name: str) -> Any:
    """Load the widgets on first use, since they bring Matplotlib and ipywidgets with them."""
    if name in ("architecture", "explore", "race", "sandbox", "scrub"):
        return getattr(import_module("huvfa_core.display.widgets"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
