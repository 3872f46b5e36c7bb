"""A fit's own check: when it stops, what it counts, and what it makes of data alone."""

import warnings
from functools import cache

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import huvfa_core as hc
from huvfa_core.evaluation import reports
from huvfa_core.evaluation.simulated import Simulated
from huvfa_core.horde.experience import Experience

NEAR = hc.reaching(lambda places, goal: np.abs(places - goal).max(axis=1) < 0.15)


class Cube(gymnasium.Env):
    def __init__(self, axes):
        self.observation_space, self.action_space = Box(0, 1, (axes,), float), Discrete(2 * axes)
        self.pushes = 0.1 * np.vstack([np.eye(axes), -np.eye(axes)])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = self.np_random.random(self.pushes.shape[1]), 0
        return self.place, {}

    def step(self, action):
        noise = self.np_random.uniform(-0.02, 0.02, len(self.place))
        self.place, self.time = (self.place + self.pushes[action] + noise).clip(0, 1), self.time + 1
        return self.place, 0.0, False, self.time == 100, {}


def experience_of(history, memory=None):
    return Experience.of(history, [], None, memory, 1, None, 0)


def chance_of_passing(rate):
    """Exactly, over every run of episodes that arrive at this rate."""

    @cache
    def after(good, bad):
        if reports.settled([True] * good + [False] * bad, reports.ENOUGH):
            return good / (good + bad) >= reports.ENOUGH
        return rate * after(good + 1, bad) + (1 - rate) * after(good, bad + 1)

    return after(0, 0)


def test_a_check_seldom_errs_about_a_fit_that_is_clearly_good_or_clearly_poor():
    assert chance_of_passing(0.95) > 0.99 and chance_of_passing(0.6) < 0.03


@pytest.mark.parametrize(("axes", "good"), [(2, True), (5, False)])
def test_from_data_alone_it_warns_just_where_the_real_environment_is_not_solved(axes, good):
    env = Cube(axes)
    with warnings.catch_warnings(record=True, action="always") as caught:
        actor = hc.fit_env(hc.collect(env, 4000), signals=NEAR)
    goals = list(np.random.default_rng(0).random((20, axes)))
    success = hc.play(env, actor.policy, goals, NEAR, episodes=1).success.mean()
    assert success > 0.95 if good else success < 0.7
    assert bool(caught) != good and actor.report.passed.all() == good


def test_a_simulated_move_starts_where_the_agent_is():
    before = np.random.default_rng(0).uniform(0, 100, (1500, 1)).repeat(2, axis=0)
    actions = np.arange(3000) % 2
    after = before + np.where(actions, 0.5, -0.25)[:, None]
    env = Simulated(experience_of(hc.History.from_arrays(before, actions, after)))
    start, _ = env.reset(seed=0)
    walk = np.array([start, *(env.step(action)[0] for action in [0, 1, 1, 0, 1])])
    np.testing.assert_allclose(np.diff(walk[:, 0]), [-0.25, 0.5, 0.5, -0.25, 0.5])


def test_a_place_counts_as_revisited_only_if_another_episode_came_there():
    def share(offsets):
        before = np.concatenate([offset + np.arange(0, 20, 0.5) for offset in offsets])[:, None]
        history = hc.History.from_arrays(before, [0] * len(before), before + 0.5)
        return reports.places_revisited(experience_of(history, "table")).value

    assert share([0, 0, 0, 100]) == 0.75 and share([0, 100, 200]) == 0


def test_episodes_that_end_only_at_a_training_goal_are_no_excuse_for_failing():
    # The one action leads from 0 to 1 or to 2, and either ends the episode.
    history = hc.History.from_arrays([0, 0], [0, 0], [1, 2], [True, True])
    assert reports.at_risk(history, [1], hc.reaching())
    assert not reports.at_risk(history, [1, 2], hc.reaching())
