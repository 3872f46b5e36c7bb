"""`fit_env` on goal environments, real-valued actions and data, and acting by `predict`."""

import warnings
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from hypothesis import given, settings
from hypothesis import strategies as st

import huvfa_core as hc
from huvfa_core.horde.experience import pooled
from huvfa_core.horde.moves import Moves, Response, can_steer, runs
from huvfa_core.horde.places import as_prototypes, as_table, evened

pytestmark = pytest.mark.filterwarnings("error::UserWarning:(?!gymnasium)")  # A good fit is silent.

WALLS = hc.GridWorld.from_text("#####\n#...#\n###.#\n#...#\n#####").walls
FLOOR = np.argwhere(~WALLS).astype(float)
NEAR = hc.reaching(lambda achieved, goal: np.linalg.norm(achieved - goal, axis=1) < 0.3)
QUICK = dict(budgets=(8000, 3000, 1))


class Ball(gymnasium.Env):
    """A ball with momentum in a U-shaped maze. It always starts at one end, and pays -1 or 0."""

    action_space = Box(np.float32([-1, 0]), np.float32([1, 4]))  # The second axis rests at 2.
    plane = Box(0, 4, (2,), float)
    observation_space = Dict(
        observation=Box(-9, 9, (4,), float), achieved_goal=plane, desired_goal=plane
    )

    def compute_reward(self, achieved_goal, desired_goal, info):
        return (np.linalg.norm(achieved_goal - desired_goal, axis=-1) < 0.3) - 1.0

    def seen(self):
        state = np.concatenate([self.place, self.speed])
        return {"observation": state, "achieved_goal": state[:2], "desired_goal": self.goal}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.speed, self.time = 1 + self.np_random.uniform(-0.1, 0.1, 2), np.zeros(2), 0
        self.goal = self.np_random.choice(FLOOR[1:])
        return self.seen(), {}

    def step(self, action):
        assert action in self.action_space
        self.speed = 0.7 * self.speed + 0.06 * (action - (0, 2)) / (1, 2)
        for axis in np.eye(2):
            moved = self.place + axis * self.speed
            if WALLS[*moved.round().astype(int)]:
                self.speed = self.speed * (1 - axis)
            else:
                self.place = moved
        self.time += 1
        reward = self.compute_reward(self.place, self.goal, {})
        return self.seen(), reward, reward == 0, self.time == 150, {}


def arrivals(actor, episodes=12):
    env, count = Ball(), 0
    for seed in range(episodes):
        (observation, _), state, terminated, truncated = env.reset(seed=seed), None, False, False
        while not (terminated or truncated):
            action, state = actor.predict(observation, state)
            observation, _, terminated, truncated, _ = env.step(action)
        count += terminated
    return count / episodes


def chosen(actor):
    rows = actor.report.query("stage == 'choices'")
    return dict(zip(rows.measure.str.split(",").str[0], rows.value, strict=True))


@pytest.fixture(scope="module")
def actor():
    return hc.fit_env(Ball(), **QUICK)


def test_a_goal_environment_is_solved_as_it_stands(actor):
    assert arrivals(actor) == 1
    assert actor.report.passed.all()
    assert chosen(actor).keys() == {"memory='prototypes'", "repeat", "steer=True", "gamma"}
    assert chosen(actor)["gamma"] == pytest.approx(1 - chosen(actor)["repeat"] / 5000)


def test_the_same_transitions_do_as_well_offline(actor):
    history = hc.collect(Ball(), 8000, curious=True)

    def observed(rows):
        states = history.observations[rows]
        return dict(
            achieved_goal=states[:, :2], observation=states[:, 2:], desired_goal=history.desired
        )

    data = observed(history.states), history.actions, observed(history.next_states)
    offline = hc.fit_env(hc.History.from_arrays(*data, history.terminated), signals=NEAR)
    seen = history.observations[::100]
    np.testing.assert_allclose(offline.values(seen, (3, 1))[0], actor.values(seen, (3, 1))[0])
    assert arrivals(offline) == 1


def test_plain_arrays_show_by_their_signals_which_axes_a_goal_is_about():
    history = hc.collect(Ball(), 8000, curious=True)
    states = history.observations[:, [4, 0, 5, 1]]
    data = states[history.states], history.actions, states[history.next_states]
    near = hc.reaching(lambda seen, goal: np.linalg.norm((seen - goal)[:, 1::2], axis=1) < 0.3)
    actor = hc.fit_env(hc.History.from_arrays(*data), signals=near)
    assert actor.controls.response.axes.tolist() == [1, 3]
    actions, _ = actor.predict([[0, 1, 0, 2]] * 20, goal=[0, 3, 0, 1])
    assert actions[:, 1].mean() > 2.5  # The long way round.


def test_a_fit_that_reaches_its_own_places_but_not_the_environments_goals_warns():
    with pytest.warns(UserWarning, match="agent stage.*the environment's own goals"):
        actor = hc.fit_env(Ball(), budgets=(2000, 3000, 1))
    assert arrivals(actor) < 0.85


def test_each_choice_can_be_set():
    settings = dict(memory="prototypes", repeat=3, steer=False, gamma=0.98, rank=20)
    with pytest.warns(UserWarning, match="The fit failed"):
        actor = hc.fit_env(Ball(), budgets=(300, 20, 1), **settings)
    assert {"repeat": 3, "steer=False": 8, "gamma": 0.98}.items() <= chosen(actor).items()
    assert actor.predict(Ball().reset()[0])[0] in Ball.action_space


@pytest.mark.parametrize(
    ("method", "memory"), [("distance", "network"), ("parafac", None), ("uvfa", "prototypes")]
)
def test_every_method_and_memory_acts_and_reloads(method, memory, tmp_path, monkeypatch):
    monkeypatch.setattr("huvfa_core.evaluation.reports.EPISODES", 1)
    with warnings.catch_warnings(action="ignore"):  # The module's filter would outrank a mark.
        actor = hc.fit_env(Ball(), method=method, memory=memory, rank=2, budgets=(400, 3, 3))
    assert f"memory={memory or 'network'!r}" in chosen(actor)
    actor.save(tmp_path / "actor")
    seen, loaded = Ball().reset(seed=0)[0], hc.load_actor(tmp_path / "actor", Ball())
    np.testing.assert_equal(loaded.predict(seen), actor.predict(seen))


def test_it_saves_plays_and_records_like_any_actor(actor, tmp_path):
    actor.save(path := tmp_path / "actor")
    with pytest.raises(ValueError, match="goal environment.*Pass signals="):
        hc.load_actor(path)
    loaded, env = hc.load_actor(path, Ball()), Ball()
    env.step = lambda action, step=env.step: (*step(action)[:2], False, env.time == 150, {})
    assert hc.play(env, loaded.policy, FLOOR[-3:], episodes=2).success.all()
    walks = [hc.record(env, each.policy, [(3, 1)]) for each in (actor, loaded)]
    np.testing.assert_array_equal(*(walk.observations for walk in walks))
    assert np.linalg.norm(walks[0].observations[-1, :2] - (3, 1)) < 0.3


def test_predict_takes_a_batch_and_forgets_an_option_when_an_episode_starts(actor):
    states = np.array([(1, 2, 0, 0), (1, 1, 0, 0), (3, 2, 0, 0)], float)
    goals = np.array([(1, 1), (1, 3), (3, 1)], float)
    seen = {"observation": states, "achieved_goal": states[:, :2], "desired_goal": goals}
    actions, options = actor.predict(seen, np.zeros(3, int), episode_start=[True] * 3)
    assert actions.shape == (3, 2) and options.shape == (3,)
    assert (actions[:, 1] > 2).tolist() == [False, True, False]
    assert actor.predict(seen, goal=(1, 3))[0][:2, 1].min() > 2
    with pytest.raises(ValueError, match="2 goals for 3"):
        actor.predict(seen, goal=goals[:2])
    with pytest.raises(ValueError, match=r"shaped \(6,\)"):
        actor.predict(np.zeros(5), goal=(1, 1))


@pytest.mark.parametrize("running", [-1, 0])
def test_predict_draws_its_choices_as_the_policy_does(actor, running):
    moving, draws = replace(actor, controls=None), 400
    for place in [(1, 1.2), (1.2, 2.9), (2.1, 3), (3, 2.5)]:
        state = np.array([[*place, *place, 0, 0]])
        policy = moving.policy(state, (3, 1.5))
        ending = 1 if running < 0 else policy.termination[0, running]
        chosen = ending * policy.meta[0]
        chosen[running] += 1 - ending
        moves, _ = moving.predict(state.repeat(draws, axis=0), running, goal=(3, 1.5))
        shares = np.bincount(moves, minlength=8) / draws
        np.testing.assert_allclose(shares, chosen @ policy.intra[0], atol=0.08)


def test_an_actor_that_has_met_many_goals_forgets_the_oldest_and_acts_the_same(actor, monkeypatch):
    monkeypatch.setattr("huvfa_core.actor.MOST_MISSIONS", 2)
    actor, states = replace(actor), np.array([[1, 2, 1, 2, 0, 0]], float)
    goal = np.zeros(2)  # An environment may reuse one array for all its goals.
    seen = []
    for goal[:] in [*FLOOR[:3], *FLOOR[:3]]:
        seen.append(actor.values(states, goal)[1])
    np.testing.assert_array_equal(seen[:3], seen[3:])
    assert not np.array_equal(seen[0], seen[2]) and len(actor._missions) == 2


def test_predict_gives_the_environments_own_numbers_and_needs_no_code_to_reload(tmp_path):
    states, moves = np.repeat(np.arange(10, 15), 6), np.tile([-1, 0, 1], 10)
    history = hc.History.from_arrays(states, moves, (states + moves).clip(10, 14))
    hc.fit_env(history, [14]).save(tmp_path / "actor")
    actor = hc.load_actor(tmp_path / "actor")
    assert actor.predict(11)[0] == 1  # Toward its only training goal.
    assert actor.predict([11, 13], goal=12)[0].tolist() == [1, -1]
    with pytest.raises(ValueError, match="goal="):
        hc.fit_env(history).predict(11)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=5), st.integers(1, 4))
def test_runs_of_steps_never_cross_from_one_episode_to_the_next(lengths, repeat):
    times = np.concatenate([100.0 * n + np.arange(k) for n, k in enumerate([*lengths, repeat])])
    history = hc.History.from_arrays(times[:, None], times[:, None] + 0.5, times[:, None] + 1)
    moves = runs(history, repeat, steered=True)
    before, after = moves.observations[moves.states], moves.observations[moves.next_states]
    assert len(moves) == 1 + sum(max(length - repeat + 1, 0) for length in lengths)
    np.testing.assert_allclose(after - before, repeat)
    np.testing.assert_allclose(moves.actions, (before + after) / 2)


def test_the_linear_model_sees_through_walls_and_teleports_and_refuses_a_car():
    rng, axes = np.random.default_rng(0), np.arange(2)
    states, actions = rng.uniform(-3, 3, (2000, 3)), rng.uniform(-1, 1, (2000, 2))
    gain = np.array([[0.2, 0.1], [0.0, -0.3]])

    def history(change):
        return hc.History.from_arrays(states, actions, states + np.pad(change, [(0, 0), (0, 1)]))

    luck = rng.choice([1, 0, 40], (2000, 1), p=[0.79, 0.2, 0.01])
    np.testing.assert_allclose(
        Response.of(history(actions @ gain * luck), axes).gain, gain, atol=0.01
    )
    heading = np.column_stack([np.cos(states[:, 2]), np.sin(states[:, 2])])
    assert not can_steer(history(actions[:, :1] * heading), axes)


def changed(**parts):
    env = Ball()
    vars(env).update(parts, step=None)  # Nothing may be run.
    return env


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (changed(action_space=Box(-1, 1, (8,))), {}, "too many axes"),
        (changed(action_space=Box(-np.inf, np.inf, (2,))), {}, "bounded Box"),
        (changed(action_space=MultiDiscrete([2, 2])), {}, "MultiDiscrete"),
        (changed(observation_space=Dict(image=Discrete(2))), {}, "achieved_goal"),
        (changed(compute_reward=lambda a, g, _: -abs(a - g).sum(axis=-1)), {}, "dense"),
        (changed(compute_reward=lambda a, g, _: 0.0), {}, "batch"),
        (changed(), dict(goals=[(1, 1, 0, 0)]), "achieved goal"),
        (changed(), dict(memory="cloud"), "memory must be"),
        (changed(), dict(repeat=0), "repeat must be"),
        (changed(), dict(gamma=1), "gamma must be"),
        ("PointMaze_UMaze-v3", {}, "one Gymnasium environment"),
        (gymnasium.make("Pendulum-v1"), dict(steer=True, budgets=(50, 1, 1)), "Steering needs"),
        (hc.History.from_arrays([0], [0], [1]), dict(memory="network"), "Numbered states"),
        (hc.History.from_arrays(np.eye(99), np.arange(99), np.eye(99)), {}, "99 numbers"),
        (hc.collect(Ball(), 9), {}, "Pass signals"),
    ],
)
def test_what_it_cannot_handle_is_refused_by_name(env, settings, message):
    with pytest.raises(ValueError, match=message):
        hc.fit_env(env, **settings)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (([0, 1], [0], [1, 2]), "a row for each transition"),
        (([0, 1], [0, 1], [1, 2], [False]), "a row for each transition"),
        (([0], [np.nan], [1]), "finite"),
        (([], [], []), "finite"),
        (({"x": [0]}, [0], {"x": [1]}), "need the keys"),
        (([0], [5], [1], None, Discrete(2)), "not in Discrete"),
    ],
)
def test_bad_data_is_named(arrays, message):
    with pytest.raises(ValueError, match=message):
        hc.History.from_arrays(*arrays)


def test_a_rare_ending_at_the_goal_is_not_taken_for_a_death_beside_it():
    # Thousands of steps stay below 1. Three go on to end at the goal, which is anywhere past 2.
    rng = np.random.default_rng(0)
    before = np.append(rng.random(3000), [0.95, 0.97, 0.99])[:, None]
    after = np.append(rng.random(3000), [9.0, 2.0, 2.1])[:, None]
    ended = after[:, 0] >= 2
    history = hc.History.from_arrays(before, np.zeros(len(before), int), after, ended)
    merged = as_prototypes(history, 40, np.array([0.02]), np.arange(0), seed=0)
    assert (merged.observations[merged.next_states[ended]] >= 2).all()


def test_a_lucky_throw_does_not_make_a_teleport_look_safe():
    # From 0, action 0 was thrown 30 times, a third of them to the trap at 90. Action 1 was thrown
    # once, to 50. Far away, at 200, a throw always lands at 300.
    before = np.array([0] * 31 + [200] * 9, float)[:, None]
    after = np.array([50] * 20 + [90] * 10 + [50] + [300] * 9, float)[:, None]
    history = hc.History.from_arrays(before, np.arange(40) == 30, after)
    table = replace(as_table(history), unit=np.ones(1))
    chances = pooled(table, Moves(history, 1, 40)).transitions.toarray().reshape(5, 2, 5)
    assert table.observations.ravel().tolist() == [0, 50, 90, 200, 300]
    np.testing.assert_allclose(chances[0, :, 2], 1 / 3, atol=0.05)
    assert chances[3, 0, 4] == pytest.approx(1)


def test_a_quiet_corridor_gets_prototypes_beside_a_busy_one():
    # Two equal stretches, one with a hundred times the visits: the square root gives 1 in 11.
    rng = np.random.default_rng(0)
    places = np.append(rng.uniform(0, 100, 50_000), rng.uniform(100, 200, 500))[:, None]
    assert (evened(places, 20_000, seed=0) > 100).mean() == pytest.approx(1 / 11, abs=0.01)
