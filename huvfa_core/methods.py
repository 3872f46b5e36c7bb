"""The table of methods. Each turns value tables and features into a universal value function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from scipy import sparse

from huvfa_core.actor import Describe
from huvfa_core.agent import Model
from huvfa_core.approximators.features import Features, position_features, radial_features
from huvfa_core.approximators.heads import Head, product
from huvfa_core.approximators.multistream import HUVFA_GROUPS, UVFA_GROUPS, Groups
from huvfa_core.approximators.supervised import end_to_end, two_stage, untrained
from huvfa_core.arrays import Array
from huvfa_core.checks import MOST_GAMMA, MOST_RANK, check_count
from huvfa_core.decomposition import Factors, TuckerFactors, decompose, tucker
from huvfa_core.distance.landmarks import find_landmarks, spread_landmarks
from huvfa_core.distance.model import DistanceModel, distance_model
from huvfa_core.environments.grid import Cell, GridWorld
from huvfa_core.horde.history import History
from huvfa_core.horde.places import Places, Radial
from huvfa_core.horde.signals import AsState, Regions, Signals, Visit
from huvfa_core.networks import Training
from huvfa_core.options.shared import Goal, Options
from huvfa_core.options.subgoals import find_subgoals
from huvfa_core.running import own_settings
from huvfa_core.values.planning import DELIBERATION_COST
from huvfa_core.values.tables import ValueTables

PAPER_RANKS = 50, 50

PATIENCE = 5
"""In episodes. If the distance method looked less far ahead, a risky way would beat a safe one."""


class Demons(NamedTuple):
    """The goals whose values a method needs, and the subgoals that all of them may go by."""

    goals: Sequence[Goal]
    subgoals: Sequence[Goal]


@dataclass(frozen=True)
class Method(ABC):
    """A way to build a model, its settings, and what it asks for. These are the paper's answers."""

    ranks: tuple[int, int] | None = None
    training: Training | None = None
    seed: int = 0
    device: str = "cpu"

    cost = DELIBERATION_COST
    memory = "network"  # For its Horde, where states never repeat.

    def demons(self, goals: Sequence[Goal], subgoals: Sequence[Goal]) -> Demons:
        """What to plan or learn."""
        return Demons(goals, subgoals)

    def grid_subgoals(self, world: GridWorld) -> list[Cell]:
        """The subgoals on a map, unless the reader gives some."""
        return find_subgoals(world)

    def grid_features(self, world: GridWorld) -> Features:
        """The features of a map's cells, unless the reader gives some."""
        return Features(radial_features(world), position_features(world))

    def env_subgoals(self, prototypes: History) -> list[Goal]:
        """The subgoals in an environment, unless the reader gives some."""
        return []

    def env_gamma(self, horizon: float) -> float | None:
        """The discount for episodes of this many moves, or None to keep the signals' own."""
        return None

    def env_features(self, history: History, prototypes: History, memory: str) -> Describe:
        """The features of an environment's states, unless the reader gives some."""
        if prototypes.unit is None:
            return Places(prototypes.observations)
        return Radial.over(history, seed=self.seed)

    def env_goal_features(
        self, states: Describe, signals: Signals, prototypes: History
    ) -> Describe:
        """The features of an environment's goals, unless the reader gives some."""
        return states if prototypes.desired is None else AsState(Places.of(prototypes), states)

    def rank_of(self, model: Model) -> int | tuple[int, int]:
        """The rank that a model from `build` has."""
        meta, intra = self.ranks or PAPER_RANKS
        return meta if meta == intra else (meta, intra)

    @abstractmethod
    def build(self, tables: ValueTables, features: Features, coordinates: Array | None) -> Model:
        """The universal value function."""


@dataclass(frozen=True)
class TwoStage(Method):
    """The paper's method: decompose each level's table, and regress a stream on to each factor."""

    groups: Sequence[Groups] = HUVFA_GROUPS
    factorise: Callable[..., Factors | TuckerFactors] = decompose

    def build(self, tables: ValueTables, features: Features, coordinates: Array | None) -> Model:
        ranks, training = self.ranks or PAPER_RANKS, self.training or Training()
        return two_stage(
            tables, features, ranks, training, self.groups, self.factorise, self.seed, self.device
        )


@dataclass(frozen=True)
class EndToEnd(Method):
    """Streams under a reader's own head, trained on the values themselves."""

    head: Head = product

    def build(self, tables: ValueTables, features: Features, coordinates: Array | None) -> Model:
        ranks, training = self.ranks or PAPER_RANKS, self.training or Training()
        sizes = [features.states.shape[1], features.goals.shape[1], *tables.q_u.shape[2:]]
        model = untrained(sizes, ranks, self.head, hidden=training.hidden, seed=self.seed)
        return end_to_end(model, tables, features, training, self.seed, self.device)


@dataclass(frozen=True)
class Distance(Method):
    """Steps to landmarks. Every goal and subgoal is one, and needs only its own plain values."""

    cost = 0.0  # A value must read as real steps.
    memory = "prototypes"

    def demons(self, goals: Sequence[Goal], subgoals: Sequence[Goal]) -> Demons:
        return Demons([*goals, *subgoals], [])

    def grid_subgoals(self, world: GridWorld) -> list[Cell]:
        return find_landmarks(world)

    def grid_features(self, world: GridWorld) -> Features:
        one_hot = sparse.eye_array(world.n_states, format="csr")
        return Features(one_hot, one_hot)

    def env_subgoals(self, prototypes: History) -> list[Goal]:
        return [Visit(row) for row in spread_landmarks(prototypes.transitions)]

    def env_gamma(self, horizon: float) -> float:
        return min(1 - 1 / (PATIENCE * horizon), MOST_GAMMA)

    def env_features(self, history: History, prototypes: History, memory: str) -> Describe:
        if memory == "network":
            return super().env_features(history, prototypes, memory)
        return Places.of(prototypes)

    def env_goal_features(
        self, states: Describe, signals: Signals, prototypes: History
    ) -> Describe:
        if isinstance(states, Places):
            return Regions(states, signals)
        return super().env_goal_features(states, signals, prototypes)

    def rank_of(self, model: Model) -> int:
        assert isinstance(model, DistanceModel)
        return len(model.landmarks)

    def build(self, tables: ValueTables, features: Features, coordinates: Array | None) -> Model:
        rank = max(self.ranks) if self.ranks else None
        return distance_model(
            tables, features, rank, self.training, self.seed, self.device, coordinates
        )


METHODS: dict[str, Callable[..., Method]] = {
    "distance": Distance,
    "parafac": TwoStage,
    "tucker": partial(TwoStage, factorise=tucker),
    "uvfa": partial(TwoStage, groups=UVFA_GROUPS),
}


def choose_method(
    method: str | Head,
    rank: int | Sequence[int] | None,
    training: Training | None,
    seed: int,
    device: str,
) -> Method:
    """Look a method up, once its name and rank are known to make sense."""
    if not callable(method) and method not in list(METHODS):
        raise ValueError(f"method must be one of {(*METHODS,)} or a head function, not {method!r}.")
    ranks = None
    if rank is not None:
        ranks = tuple(rank) if isinstance(rank, tuple | list) else (rank, rank)
        if len(ranks) != 2:
            raise ValueError(f"rank must be one number or a pair (m, n), not {rank!r}.")
        for each in ranks:
            check_count("rank", each, most=MOST_RANK)
    make = partial(EndToEnd, head=method) if callable(method) else METHODS[method]
    return make(ranks, training, seed, device)


@own_settings()
def approximate(
    tables: ValueTables,
    features: Features,
    method: str | Head = "parafac",
    rank: int | Sequence[int] | None = None,
    training: Training | None = None,
    seed: int = 0,
    device: str = "cpu",
    options: Options | None = None,
    coordinates: Array | None = None,
) -> Model:
    """Turn value tables into a universal value function.

    Args:
        tables: Both levels' values for the training goals.
        features: A row for each state, and one for each of the tables' goals.
        method: A method's name or a head, as in `fit`.
        rank: The length of an embedding, or one for each level. The method's own if None.
        training: How the streams are trained. The method's own if None.
        seed: Fixes every random draw.
        device: Where the networks train, such as "cpu" or "cuda".
        options: The options behind the tables, for the distance method, if they carry none.
        coordinates: From `coordinate_views`, for the distance method, if the states have any.

    Returns:
        The model of both levels' values, which an `Agent` acts on.
    """
    tables = replace(tables, options=options or tables.options)
    return choose_method(method, rank, training, seed, device).build(tables, features, coordinates)
