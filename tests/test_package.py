"""What holds for the whole package: its flow, seeds and settings, and how it reports failure."""

import ast
import dataclasses
import dis
import inspect
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from graphlib import TopologicalSorter
from pathlib import Path

import gymnasium
import joblib
import numpy as np
import pytest
import torch
from scipy import sparse
from torch import nn

import huvfa_core as hc
from huvfa_core import pacman
from huvfa_core.approximators.bootstrapping import bootstrap
from huvfa_core.approximators.heads import product
from huvfa_core.approximators.supervised import end_to_end, untrained
from huvfa_core.display.widgets.base import Widget
from huvfa_core.running import blas_pools

ROOT, FIXTURES = Path(hc.__file__).parent, Path(__file__).parent / "fixtures"
FLOW = (
    "arrays checks running networks environments options values horde decomposition approximators "
    "distance saving agent actor methods evaluation fitting results pacman display"
)

# The fits here are too short to pass their own checks.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def module_name(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


@cache
def imports():
    """For each of our modules, those that it imports: at its top, or anywhere in a function."""
    paths = {module_name(path): path for path in ROOT.rglob("*.py")}
    found = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                found[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                named = (f"{node.module}.{alias.name}" for alias in node.names)
                found[module] |= {name if name in paths else node.module for name in named}
    return {module: imported & set(paths) for module, imported in found.items()}


def test_imports_point_against_the_flow():
    def stage(module):
        return np.inf if module == "huvfa_core" else FLOW.split().index(module.split(".")[1])

    pairs = [(module, other) for module, imported in imports().items() for other in imported]
    assert len(pairs) > 100
    assert [(module, other) for module, other in pairs if stage(other) > stage(module)] == []


def test_no_modules_import_each_other_in_a_circle():
    TopologicalSorter(imports()).prepare()  # A CycleError names the circle.


WORLD, GOALS = hc.GridWorld.from_text("..#..\n.....\n..#.."), [(0, 4), (0, 0), (2, 1)]
ENV, STATES, QUICK = hc.GridEnv(WORLD), WORLD.states(GOALS), hc.Training(3, batch=8, hidden=(4,))
OPTIONS, TABLES, HISTORY = hc.shared_options(WORLD), hc.plan(WORLD, GOALS), hc.collect(ENV, 200)
FEATURES = hc.Features(hc.radial_features(WORLD), hc.position_features(WORLD)[STATES])
SIZES = [WORLD.n_states, 2, *TABLES.q_u.shape[2:]]
START = untrained(SIZES, [3, 3], hidden=[4])
AGENT = hc.fit(WORLD, GOALS, method="parafac", rank=2, training=QUICK)
OPTIMAL = hc.baselines(WORLD, GOALS)["optimal"]
MASK = np.random.default_rng(0).random(TABLES.q_omega.shape) < 0.8
PLACES = dataclasses.replace(HISTORY, observations=WORLD.coordinates.astype(float))
AT_PLACE = hc.reaching(lambda seen, goal: (seen == goal).all(axis=1))
TD = START, HISTORY, FEATURES, hc.goal_signals(WORLD, GOALS), OPTIONS
HORDE = hc.learn_horde(PLACES, GOALS, AT_PLACE, updates=1)
DENSE = hc.Features(*[hc.position_features(WORLD)] * 2)
BY_TABLE, BY_NETWORK = hc.fit(WORLD, GOALS), hc.fit(WORLD, GOALS, features=DENSE, training=QUICK)
ACTOR = hc.Actor(BY_NETWORK.model, HORDE, np.asarray, np.asarray)
BRIEF, SHORT = gymnasium.wrappers.TimeLimit(ENV, 8), dict(budgets=(200, 9, 2), rank=2)


def film(steps, seed=0):
    return pacman.record(gymnasium.make("huvfa_core:Pellets-v0"), [0, 1], steps, seed)


FILM = film(12)
EATER = pacman.fit_pellets(FILM, range(150))

CALLS = [
    partial(hc.approximate, TABLES, FEATURES, "uvfa", 2, QUICK),
    partial(hc.approximate, TABLES, FEATURES, "tucker", 2, QUICK),
    partial(hc.architecture, WORLD, AGENT),
    partial(hc.baselines, WORLD, GOALS),
    partial(hc.collect, ENV, 50),
    partial(hc.coordinate_views, WORLD.coordinates, HISTORY.expected),
    partial(hc.data_matrices, HISTORY, TABLES),
    partial(hc.decompose, TABLES.q_omega, 2, MASK, sweeps=5),
    partial(hc.evaluate, WORLD, AGENT, GOALS),
    partial(hc.explore, WORLD, [AGENT], goals=GOALS[:1]),
    partial(hc.explore, WORLD, BY_TABLE, goals=GOALS[:1]),
    partial(hc.find_subgoals, WORLD),
    partial(hc.fit, WORLD, GOALS, features=DENSE, training=QUICK),
    partial(hc.fit, WORLD, GOALS, method=product, rank=2, transitions=100, training=QUICK),
    partial(hc.fit_env, BRIEF, STATES, hc.reaching(), **SHORT),
    partial(hc.fit_env, BRIEF, STATES, hc.reaching(), method="parafac", **SHORT),
    partial(hc.four_rooms),
    partial(hc.four_rooms_goals),
    partial(hc.goal_signals, WORLD, GOALS),
    partial(hc.greedy, TABLES.q_u, 0.1),
    partial(hc.grid_horde, WORLD, HISTORY, GOALS, [(1, 2)]),
    partial(hc.interval, np.array([3.0, 1.0, 2.5, 7.0])),
    partial(hc.lava_world),
    partial(hc.learn_horde, HISTORY, STATES, hc.reaching(), updates=5, batch=8),
    partial(hc.learn_horde, PLACES, GOALS, AT_PLACE, updates=2),
    partial(
        hc.learn_horde, PLACES, GOALS, AT_PLACE, updates=2, trunk=nn.Sequential(nn.Dropout(0.5))
    ),
    partial(hc.load, FIXTURES / "agent_format_1.safetensors"),
    partial(hc.load_actor, FIXTURES / "actor_format_2.safetensors", hc.reaching()),
    partial(hc.many_rooms, 3, 4),
    partial(hc.optimal_values, WORLD, GOALS),
    partial(hc.option_critic, WORLD, GOALS, transitions=30),
    partial(hc.option_usage, WORLD, AGENT, GOALS),
    partial(hc.plan, WORLD, GOALS, OPTIONS),
    partial(hc.play, ENV, None, STATES, hc.reaching(), episodes=1),
    partial(hc.position_features, WORLD),
    partial(hc.race, WORLD, {"one": AGENT}, goals=GOALS[:1]),
    partial(hc.radial_features, WORLD),
    partial(hc.reaching),
    partial(hc.record, ENV, None, STATES, hc.reaching(), episodes=1),
    partial(hc.sample_episodes, WORLD, OPTIMAL, GOALS),
    partial(hc.sandbox, WORLD),
    partial(hc.scrub, WORLD, GOALS, {"q": TABLES.q_u[None, :, :, -1]}, [0]),
    partial(hc.shared_options, WORLD, GOALS),
    partial(hc.split_goals, WORLD, 3, GOALS),
    partial(hc.steps_ratio, hc.evaluate(WORLD, OPTIMAL, GOALS)),
    partial(hc.sweep, dict, [{"rank": 1}, {"rank": 2}]),
    partial(hc.tucker, TABLES.q_omega, 2, MASK),
    partial(end_to_end, START, TABLES, FEATURES, QUICK),
    partial(bootstrap, *TD, QUICK),
    partial(film, 5),
    partial(hc.Agent.policy, AGENT, GOALS[0]),
    partial(hc.Agent.policy, BY_TABLE, GOALS[0]),
    partial(hc.Agent.policy, BY_NETWORK, GOALS[0]),
    partial(hc.Actor.policy, ACTOR, PLACES.observations, GOALS[0]),
    partial(hc.Horde.policy, HORDE, PLACES.observations, GOALS[0]),
    partial(hc.Horde.tables, HORDE, PLACES.observations),
    partial(pacman.fit_pellets, FILM, [0, 1], "uvfa", training=QUICK),
    partial(pacman.fit_frames, EATER, FILM, QUICK),
]


def contents(item):
    """Everything in `item` as plain containers and arrays, without caches or running state."""
    if isinstance(item, Widget):
        return item._scene
    if isinstance(item, nn.Module):
        return contents(item.state_dict())
    if isinstance(item, torch.Tensor | sparse.sparray):
        return item.toarray() if sparse.issparse(item) else item.detach().numpy()
    if isinstance(item, gymnasium.Env) or inspect.isroutine(item):
        return None
    if isinstance(item, dict):
        return contents(list(item.items()))
    if isinstance(item, list | tuple):
        return [contents(each) for each in item]
    if dataclasses.is_dataclass(item):
        return [contents(getattr(item, field.name)) for field in dataclasses.fields(item)]
    return contents(vars(item)) if type(item).__module__.startswith("huvfa_core") else item


def fingerprint(*items):
    return joblib.hash(contents(items))


def global_state():
    return random.getstate(), np.random.get_state(), torch.get_rng_state()  # noqa: NPY002


def test_the_calls_cover_every_public_function():
    public = {name for name in hc.__all__ if inspect.isfunction(getattr(hc, name))}
    assert public - {call.func.__name__ for call in CALLS} == set()


def settings():
    """What a caller can set for PyTorch, and for NumPy's and SciPy's BLAS."""
    threads = {torch.get_num_threads(), *(pool["num_threads"] for pool in blas_pools().info())}
    return threads, torch.get_default_dtype(), torch.is_grad_enabled()


@contextmanager
def awkward_settings():
    """Three threads, float64 and no gradients, which must be found unchanged at the end."""
    threads = torch.get_num_threads()
    # threadpoolctl obeys one living thread at a time, so a thread that then ends sets the limit.
    with ThreadPoolExecutor(1) as pool:
        limits = pool.submit(blas_pools().limit, limits=3).result()
    torch.set_num_threads(3)
    torch.set_default_dtype(torch.float64)
    try:
        with limits, torch.no_grad():
            yield
            assert settings() == ({3}, torch.float64, False)
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(torch.float32)


SPARSE_PRODUCTS = {"expected"}
"""The functions whose products have a sparse matrix in them, and so never take a second thread."""


@cache
def does_algebra(code):
    """Whether this is a function of ours that hands work to a pool of threads."""
    if not code.co_filename.startswith(str(ROOT)) or code.co_name in SPARSE_PRODUCTS:
        return False
    names = {"solve", "svd", "eigh", "lstsq", "tensordot", "matmul", "dot", "backward"}
    operators = {instruction.argrepr for instruction in dis.get_instructions(code)}
    return code.co_name == "forward" or "@" in operators or not names.isdisjoint(code.co_names)


@contextmanager
def threaded_algebra():
    """Collect the functions that do linear algebra while they are allowed several threads."""
    found, tracer = set(), sys.gettrace()

    def on_call(frame, event, argument):
        if torch.get_num_threads() > 1 and does_algebra(frame.f_code):
            found.add(frame.f_code.co_qualname)

    sys.settrace(on_call)
    try:
        yield found
    finally:
        sys.settrace(tracer)


def test_algebra_outside_our_own_settings_is_noticed():
    with awkward_settings(), threaded_algebra() as threaded:
        hc.decompose.__wrapped__(TABLES.q_omega, 2, sweeps=1)
    assert threaded


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.func.__qualname__)
def test_a_call_repeats_on_one_thread_under_any_settings_and_changes_nothing(call):
    before = fingerprint(call.args, call.keywords), fingerprint(global_state())
    result = fingerprint(call())
    assert (fingerprint(call.args, call.keywords), fingerprint(global_state())) == before
    random.random(), np.random.random(), torch.rand(1)  # noqa: NPY002
    with awkward_settings(), threaded_algebra() as threaded:
        again = call()
    assert fingerprint(again) == result
    assert threaded == set()
    if "seed" in inspect.signature(call).parameters:
        assert fingerprint(call(seed=1)) != result


def test_networks_built_in_several_threads_at_once_start_alike():
    def start(seed):
        return fingerprint(hc.learn_horde(PLACES, GOALS, AT_PLACE, updates=1, seed=seed % 2))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(start, range(12))) == [start(0), start(1)] * 6


WILD = hc.Training(10, 1e4, "sgd", batch=8, hidden=(8, 8))
STEEP = nn.Sequential(*(nn.LazyLinear(64) for _ in range(4)))
DIVERGING = {
    **{
        name: partial(hc.fit, WORLD, GOALS, method=name, rank=2, features=DENSE, training=WILD)
        for name in ("distance", "parafac", "tucker", "uvfa")
    },
    "end to end": partial(hc.fit, WORLD, GOALS, method=product, rank=2, training=WILD),
    "adam, to a finite loss": partial(end_to_end, START, TABLES, FEATURES, hc.Training(3, 30.0)),
    "bootstrapping": partial(bootstrap, *TD, WILD),
    "horde": lambda: hc.learn_horde(
        PLACES,
        GOALS,
        lambda seen, _: (seen[:, 0], 0 * seen[:, 0] + 0.9),
        rate=1,
        trunk=STEEP,
        updates=20,
    ),
    "pacman's frames": partial(pacman.fit_frames, EATER, FILM, WILD),
}


@pytest.mark.parametrize("name", DIVERGING)
def test_a_run_that_diverges_says_so(name):
    with pytest.raises(FloatingPointError, match="diverged at rate"):
        DIVERGING[name]()


@pytest.mark.parametrize("rank", [0, -1, 2.5, True, "3", np.nan, (2, 0)])
def test_a_bad_rank_is_named(rank):
    for call in (
        partial(hc.decompose, TABLES.q_omega),
        partial(hc.tucker, TABLES.q_omega),
        partial(hc.approximate, TABLES, FEATURES),
        partial(hc.fit, WORLD, GOALS),
        partial(hc.fit_env, ENV, STATES, hc.reaching()),
    ):
        with pytest.raises(ValueError, match="rank must be"):
            call(rank=rank)


def test_nan_outside_a_mask_is_named():
    holed = np.where(MASK, TABLES.q_omega, np.nan)
    nowhere = hc.reaching(lambda seen, goal: np.zeros(len(seen), dtype=bool))
    for call in (
        partial(hc.decompose, holed, 2),
        partial(hc.tucker, holed, 2, ~MASK),
        partial(dataclasses.replace, TABLES, q_omega=holed),
        partial(dataclasses.replace, TABLES, q_u=np.nan * TABLES.q_u, mask=MASK[..., None]),
        partial(hc.greedy, holed),
        partial(hc.learn_horde, dataclasses.replace(PLACES, observations=holed), [0], nowhere),
    ):
        with pytest.raises(ValueError, match="NaN"):
            call()
