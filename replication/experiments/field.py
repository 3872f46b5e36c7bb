"""The benchmarks page: `fit_env` on the field's environments, beside DQN+HER, and on OGBench."""

import time
import warnings

import gymnasium
import numpy as np
from scipy.ndimage import label

import huvfa_core as hc
from replication.experiments import dqn_her
from replication.experiments.field_worlds import (
    four_rooms,
    minigrid,
    ogbench_env,
    ogbench_history,
    point_maze,
)

STEPS = 50_000
EPISODES = 100
TEST_ROOM, VALIDATION_ROOM = (1, 1), (-1, -1)


def goal_env(name, room, held_out):
    """A grid draws its goals from one room, or from the rest. A PointMaze draws its own."""
    if name.startswith("PointMaze"):
        return point_maze(name.split()[1])
    return {"Four Rooms": four_rooms, "MiniGrid": minigrid}[name](room, held_out)


def episode(env, predict, seed):
    """What was seen until the environment paid for its goal, and whether it did."""
    observation, _ = env.reset(seed=seed)
    path, state, over = [observation], None, False
    while not over:
        action, state = predict(observation, state)
        observation, reward, terminated, truncated, _ = env.step(action)
        path.append(observation)
        if reward > 0:
            return path, True
        over = terminated or truncated
    return path, False


def success(env, predict, seed, episodes=EPISODES):
    """Every learner with this seed meets the same starts and goals."""
    seeds = np.random.default_rng([seed, 1]).integers(2**31, size=episodes).tolist()
    return np.mean([episode(env, predict, each)[1] for each in seeds])


def dqn(name, room, seed, settings):
    started = time.process_time()
    predict = dqn_her.train(goal_env(name, room, False), STEPS, seed, **dqn_her.DEFAULTS | settings)
    seconds = time.process_time() - started
    return {"success": success(goal_env(name, room, True), predict, seed), "seconds": seconds}


def dqn_tuning(name, seed, change):
    """One change at a time, with another room held out and on a seed that the race does not use."""
    return dqn(name, VALIDATION_ROOM, seed, CHANGES[change])


def fitted(*arguments, seed, **settings):
    """`fit_env` with its defaults, what it cost, what it chose, and whether it warned."""
    started = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        actor = hc.fit_env(*arguments, seed=seed, **settings)
    rows, repeat, *_ = actor.report.value
    facts = {"seconds": time.process_time() - started, "warned": not actor.report.passed.all()}
    return actor, facts | {"rows": rows, "repeat": repeat}


def ours(name, seed, episodes=EPISODES):
    actor, facts = fitted(goal_env(name, TEST_ROOM, False), seed=seed)
    env = goal_env(name, TEST_ROOM, True)
    return {"success": success(env, actor.predict, seed, episodes), **facts}


def race(name, seed):
    """Both learners, one after the other in one process."""
    yield {"method": "distance", **ours(name, seed)}
    yield {"method": "dqn", **dqn(name, TEST_ROOM, seed, CHANGES[TUNED[name]])}


def alone(name, seed):
    """The environments that are not raced. The car's goal is its flag, at any speed."""
    if name != "MountainCar":
        return ours(name, seed, EPISODES // 2)
    env = gymnasium.make("MountainCar-v0")
    past = hc.reaching(lambda states, goal: states[:, 0] >= goal[0])
    actor, facts = fitted(env, [(0.5, 0.0)], past, seed=seed)
    paid = gymnasium.wrappers.TransformReward(env, lambda _: env.unwrapped.state[0] >= 0.5)
    return {"success": success(paid, actor.predict, seed, EPISODES // 2), **facts}


def from_one_corner(seed):
    """The share of the large maze's cells that exploration enters from one fixed start."""
    maze = [list(row) for row in point_maze("Large").unwrapped.maze.maze_map]
    cells = sum(row.count(0) for row in maze)
    maze[1][1], maze[-2][-2] = "r", "g"
    env = point_maze("Large", maze_map=maze)
    seen = hc.collect(env, STEPS, seed, curious=True).observations[::10, :2]
    entered = {tuple(env.unwrapped.maze.cell_xy_to_rowcol(place)) for place in seen}
    return {"covered": len(entered) / cells}


def within_one(positions, goal):
    return np.linalg.norm(positions - goal, axis=1) <= 1


def ogbench_episode(env, actor, task):
    """The positions, the goal and OGBench's verdict, in one of its tasks or between two cells."""
    position, info = env.reset(options={"task_info" if isinstance(task, dict) else "task_id": task})
    path, goal, state, over = [position], info["goal"], None, False
    while not over:
        action, state = actor.predict(position, state, goal=goal)
        position, _, terminated, truncated, info = env.step(action)
        path.append(position)
        over = terminated or truncated
    return path, goal, info["success"]


def fit_ogbench(maze, kind, seed):
    actor, facts = fitted(ogbench_history(maze, kind), signals=hc.reaching(within_one), seed=seed)
    np.random.seed(seed)  # noqa: NPY002  OGBench draws its starts, goals and teleports from this.
    return actor, facts


def any_tasks(env, count, seed):
    """Random pairs of cells that a corridor joins, neither of them a teleport's entrance."""
    maze = env.unwrapped
    parts, _ = label(maze.maze_map == 0)
    cells = [*map(tuple, np.argwhere(parts == np.bincount(parts[parts > 0]).argmax()).tolist())]
    entrances = maze._teleport_info["teleport_in_ijs"] if maze._teleport_info else []
    cells, rng = [cell for cell in cells if cell not in entrances], np.random.default_rng([seed, 1])
    pairs = (rng.choice(cells, 2, replace=False) for _ in range(count))
    return [{"init_ij": start, "goal_ij": goal} for start, goal in pairs]


def ogbench(maze, kind, seed):
    """Five episodes to each of the five goals, which over ten seeds is its paper's fifty."""
    (actor, facts), env = fit_ogbench(maze, kind, seed), ogbench_env(maze)
    verdicts = [ogbench_episode(env, actor, task)[-1] for task in TASKS for _ in range(5)]
    anywhere = [ogbench_episode(env, actor, task)[-1] for task in any_tasks(env, 25, seed)]
    return {"success": np.mean(verdicts), "anywhere": np.mean(anywhere), **facts}


def paths(name, seed):
    """For drawing: the middle of each wall, and the first five episodes with their goals."""
    if name.startswith("PointMaze"):
        env = goal_env(name, TEST_ROOM, True)
        (actor, _), maze = fitted(env, seed=seed), env.unwrapped.maze
        walls = map(maze.cell_rowcol_to_xy, np.argwhere(np.equal(maze.maze_map, 1)))
        seen = [episode(env, actor.predict, each)[0] for each in range(5)]
        walks = [([o["achieved_goal"] for o in path], path[0]["desired_goal"]) for path in seen]
    else:
        maze, kind = name.split("-")
        (actor, _), env = fit_ogbench(maze, kind, seed), ogbench_env(maze)
        walls = map(env.unwrapped.ij_to_xy, np.argwhere(env.unwrapped.maze_map == 1))
        walks = [ogbench_episode(env, actor, task)[:2] for task in TASKS]
    parts = [("wall", -1, walls)]
    for number, (path, goal) in enumerate(walks):
        parts += [("path", number, [*path[:-1:4], path[-1]]), ("goal", number, [goal])]
    for part, number, points in parts:
        for x, y in points:
            yield {
                "part": part,
                "episode": number,
                "x": round(float(x), 2),
                "y": round(float(y), 2),
            }


class Cube(gymnasium.Env):
    """A unit cube with a slab across it, open at one end. An action moves along one axis."""

    def __init__(self, axes):
        self.observation_space = gymnasium.spaces.Box(0, 1, (axes,), float)
        self.action_space = gymnasium.spaces.Discrete(2 * axes)
        self.pushes = 0.1 * np.vstack([np.eye(axes), -np.eye(axes)])

    @staticmethod
    def blocked(place):
        return abs(place[0] - 0.5) < 0.08 and place[1] < 0.7

    def free_place(self, rng):
        while self.blocked(place := rng.random(self.pushes.shape[1])):
            pass
        return place

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.free_place(self.np_random)
        return self.place, {}

    def step(self, action):
        noise = self.np_random.uniform(-0.02, 0.02, len(self.place))
        moved = (self.place + self.pushes[action] + noise).clip(0, 1)
        self.place = self.place if self.blocked(moved) else moved
        return self.place, 0.0, False, False, {}


def dimensions(axes, seed):
    """A goal is reached within 0.15 along every axis, in at most 100 steps."""
    env = gymnasium.wrappers.TimeLimit(Cube(axes), 100)
    near = hc.reaching(lambda places, goal: np.abs(places - goal).max(axis=1) < 0.15)
    actor, facts = fitted(env, signals=near, seed=seed)
    rng = np.random.default_rng([seed, 1])
    goals = [env.unwrapped.free_place(rng) for _ in range(20)]
    for method, player in ("distance", actor.policy), ("random", None):
        played = hc.play(env, player, goals, near, episodes=1, limit=100, seed=seed)
        yield {"method": method, "success": played.success.mean(), **facts}


CHANGES = {
    "none": {},
    "rate 0.003": {"rate": 3e-3},
    "rate 0.0003": {"rate": 3e-4},
    "gamma 0.9": {"gamma": 0.9},
    "gamma 0.98": {"gamma": 0.98},
    "epsilon 0.2": {"epsilon": 0.2},
    "epsilon 1": {"epsilon": 1.0},
    "updates 25,000": {"updates": 25_000},
}
TUNED = {"Four Rooms": "rate 0.003", "MiniGrid": "updates 25,000", "PointMaze Medium": "none"}
TASKS = range(1, 6)
SEEDS = range(10)
ALONE = ["PointMaze UMaze", "PointMaze Large", "MountainCar"]
MAZES = ["medium", "large", "giant", "teleport"]
DRAWN = ["PointMaze Large", "giant-stitch", "teleport-navigate"]
RACED = ["Four Rooms", "MiniGrid", "PointMaze Medium"]

EXPERIMENTS = {
    "field_dqn_tuning": (
        dqn_tuning,
        [{"name": name, "seed": 100, "change": change} for change in CHANGES for name in RACED],
    ),
    "field_race": (race, [{"name": name, "seed": seed} for seed in SEEDS for name in RACED]),
    "field_alone": (alone, [{"name": name, "seed": seed} for seed in SEEDS for name in ALONE]),
    "field_ogbench": (
        ogbench,
        [
            {"maze": maze, "kind": kind, "seed": seed}
            for seed in SEEDS
            for kind in ("navigate", "stitch")
            for maze in MAZES
        ],
    ),
    "field_coverage": (from_one_corner, [{"seed": seed} for seed in SEEDS]),
    "field_paths": (paths, [{"name": name, "seed": 0} for name in DRAWN]),
    "field_dimensions": (dimensions, [{"axes": n, "seed": s} for s in SEEDS for n in (2, 4, 6)]),
}
NOT_SHIPPED = list(EXPERIMENTS)
UNCHECKED = ["seconds"]
