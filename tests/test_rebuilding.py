"""Actors of format 2 take no more steps than they did under the code that wrote them."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import huvfa_core as hc

STATES = np.arange(104)
ORDER = np.random.default_rng(101).permutation(104)  # The actors trained on the first few.


def opened(name, signals):
    path = Path(__file__).parent / "fixtures" / f"actor_format_2_{name}.safetensors"
    return hc.load_actor(path, signals)


@pytest.mark.parametrize(
    ("name", "slip", "before"), [("slip", 1 / 3, (17.263, 18.599)), ("sure", 0, (8.761, 89.119))]
)
def test_a_table_with_six_goals_and_no_subgoals(name, slip, before):
    world, actor = hc.four_rooms(slip), opened(name, hc.reaching())

    def steps(states):
        goals = [world.cells[state] for state in states]
        scores = hc.evaluate(world, lambda cell: actor.policy(STATES, world.state(cell)), goals)
        return scores.steps.mean()

    assert steps(ORDER[:6]) <= before[0] and steps(ORDER[6:26]) <= before[1]


def test_a_tables_values_give_its_moves_away_and_its_steps_are_kept():
    world, actor = hc.four_rooms(), opened("slip", hc.reaching(gamma=0.5))  # The file has the γ.
    model = actor.model
    true = world.expected(np.eye(104)).swapaxes(1, 2).reshape(-1, 104)
    # Six values cannot fix four chances and their cells everywhere, but they get most of each move.
    assert np.minimum(model.stream.transitions.toarray(), true).sum(axis=1).mean() > 0.75
    kept = [model.landmarks.index(goal) for goal in actor.horde.goals]
    # The file's values charge a tenth of a step for each choice, which no bound may.
    steps = 1 + np.log(actor.horde.tables(STATES).q_omega[..., 0]) / np.log(0.95) / 1.1
    steps[ORDER[:6], range(6)] = 0
    np.testing.assert_allclose(model.stream.embedding.steps_to[:, kept], steps, rtol=0.03)


class Puck(gymnasium.Env):
    observation_space, action_space = Box(0, 13, (2,), float), Discrete(4)
    rooms, pushes = hc.four_rooms(), 0.7 * np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        cell = self.rooms.coordinates[self.np_random.integers(104)]
        self.place = cell + self.np_random.uniform(-0.4, 0.4, 2)
        return self.place, {}

    def step(self, action):
        moved = self.place + self.pushes[action] + self.np_random.uniform(-0.15, 0.15, 2)
        self.place = self.place if self.rooms.walls[*moved.round().astype(int)] else moved
        return self.place, 0.0, False, False, {}


def test_a_network_among_walls_with_four_goals(tmp_path):
    near = hc.reaching(lambda places, goal: np.linalg.norm(places - goal, axis=1) < 0.7)
    actor, cells = opened("puck", near), [Puck.rooms.cells[state] for state in ORDER]
    assert hc.play(Puck(), actor.policy, cells[:4], near, 15, 100, 1).steps.mean() <= 26.2
    assert hc.play(Puck(), actor.policy, cells[4:34], near, 3, 100, 1).steps.mean() <= 33.5
    actor.save(tmp_path / "again")
    again, places = hc.load_actor(tmp_path / "again", near), np.array(cells, float)
    np.testing.assert_equal(again.values(places, (9, 9)), actor.values(places, (9, 9)))


def test_a_network_on_a_rail_beside_a_constant_axis_heads_straight_for_any_goal():
    actor = opened("rail", hc.reaching(lambda seen, goal: abs(seen[:, 0] - goal[0]) < 0.4))
    for goal in 0.2, 2.5, 6.5, 10:
        x = np.linspace(0, 10, 81)
        x = x[abs(x - goal) > 0.7]
        actions, _ = actor.predict(np.column_stack([x, np.full(len(x), 7)]), goal=(goal, 7))
        np.testing.assert_array_equal(actions, x < goal)


def test_where_the_moves_cannot_be_worked_out_the_values_stay_as_they_were(monkeypatch, tmp_path):
    monkeypatch.setattr("huvfa_core.saving.migration.network_moves", lambda *_: None)
    opened("puck", hc.reaching()).save(tmp_path / "again")
    _, q_u = hc.load_actor(tmp_path / "again", hc.reaching()).values([[2.0, 3.0]], (9.0, 9.0))
    np.testing.assert_allclose(q_u.ravel(), [0.398553, 0.441368, 0.403923, 0.440251], rtol=1e-4)


def test_signals_that_cannot_be_the_files_own_are_named():
    with pytest.raises(ValueError, match="fitted with other signals"):
        opened("slip", hc.reaching(lambda seen, goal: (seen == goal).all(axis=1)))
