"""What `predict` costs for one observation. Its budget is 0.15 ms.

An actor surveys its table on its first call, and works out its values once for each goal. So the
first call, the first episode toward a goal, and a second along the same path are timed apart.
"""

import warnings
from dataclasses import replace
from time import perf_counter

import gymnasium
from functions import SEED

import huvfa_core as hc

GOALS = 20


class Glide(gymnasium.Env):
    """A point in a square, whose action is its velocity."""

    observation_space = gymnasium.spaces.Box(0, 10, (2,), float)
    action_space = gymnasium.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(0, 10, 2)
        return self.place, {}

    def step(self, action):
        self.place = (self.place + 0.1 * action).clip(0, 10)
        return self.place, 0.0, False, False, {}


def milliseconds(actor, walks):
    """The mean time of a call, over some goals and the observations on the way to each."""
    start = perf_counter()
    for goal, observations in walks:
        state = None
        for observation in observations:
            _, state = actor.predict(observation, state, goal=goal)
    return 1000 * (perf_counter() - start) / sum(len(seen) for _, seen in walks)


def main():
    short = gymnasium.wrappers.TimeLimit(Glide(), 50)
    cases = {
        "table, 104 states": (hc.GridEnv(hc.four_rooms()), {}),
        "table, 1,048 states": (hc.GridEnv(hc.many_rooms(4, 8, seed=SEED)), {}),
        "table, 3,600 states": (hc.GridEnv(hc.many_rooms(1, 60, slip=0)), {}),
        "prototypes, steered": (Glide(), {}),
        "network, steered": (short, {"memory": "network", "budgets": (50_000, 10, 10)}),
    }
    print(f"{'':22}{'first call (ms)':>17}{'new goal (ms)':>15}{'again (ms)':>12}")
    for name, (env, settings) in cases.items():
        with warnings.catch_warnings(action="ignore"):  # The network is barely trained.
            actor = hc.fit_env(env, seed=SEED, **settings)
        goals = hc.collect(env, 1 + GOALS, SEED, limit=1)
        walks = []
        for goal in goals.observations[goals.states]:
            walk = hc.record(env, actor.policy, [goal], actor.horde.signals, episodes=1)
            walks.append((goal, walk.observations[walk.states]))
        (goal, observations), *walks = walks
        fresh = replace(actor)  # A copy remembers nothing.
        first = milliseconds(fresh, [(goal, observations[:1])])
        new, again = milliseconds(fresh, walks), milliseconds(fresh, walks)
        print(f"{name:22}{first:17.1f}{new:15.3f}{again:12.3f}")


if __name__ == "__main__":
    main()
