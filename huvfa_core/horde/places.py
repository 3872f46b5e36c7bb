"""Observations that come with no features: as rows of a table, or as radial features."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.cluster.vq import kmeans2, vq
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from huvfa_core.arrays import Array
from huvfa_core.horde.history import History, whole_numbers

TRIES = 2
"""How often each action should have been tried at a prototype, on average."""

ARRIVALS = 3
"""How often a prototype must have been entered from another."""

ENDINGS_APART = 10
"""For every this many prototypes, there may be one more at which an episode ended."""

NEAR = 1.5
"""In strides. A landmark any narrower would be stepped over more often than on."""

CELL, CLOSEST = 2, 0.5
"""In strides: the width of the cells whose visits are counted, and about the least between two
prototypes."""

NEIGHBOURS = 3
"""How many of the nearest prototypes an actor listens to."""

MOST_PROTOTYPES = 1000
RADIAL_CENTRES = 200
SAMPLE = 20_000  # Enough transitions to measure anything about them all.
SAMPLES_PER_CENTRE = 10  # All that k-means is shown.


def flat(observations: Array) -> Array:
    """A vector of floats for each observation."""
    vectors = np.array(observations, float).reshape(len(observations), -1)
    if not np.isfinite(vectors).all():
        raise ValueError("The observations hold NaN or infinity.")
    return vectors


def stride(history: History) -> Array:
    """How far a typical step moves each axis: a unit in which unlike axes can be compared.

    It is at least half a long step, however many steps a wall stops or another axis takes.
    """
    seen, some = flat(history.observations), history[:: 1 + len(history) // SAMPLE]
    steps = np.abs(seen[some.next_states] - seen[some.states])
    typical = np.maximum(steps.mean(axis=0), np.quantile(steps, 0.9, axis=0) / 2)
    return np.where(typical > 0, typical, 1.0)


def recurs(history: History) -> bool:
    """Whether the observations lie on a lattice, so that steps keep landing on the same values."""
    some = history[:: 1 + len(history) // SAMPLE]
    before, after = (flat(some.observations[rows]) for rows in (some.states, some.next_states))
    landings = [new[new != old] for old, new in zip(before.T, after.T, strict=True)]
    lattice = all(len(np.unique(values)) <= len(values) / 4 for values in landings)
    return lattice or history.observations.dtype.kind in "iub"


def prototype_budget(transitions: int, actions: int) -> int:
    """How many prototypes this much experience can fill a table for."""
    return int(np.clip(transitions // (TRIES * actions), 1, MOST_PROTOTYPES))


def cluster(points: Array, count: int, seed: int) -> Array:
    """At most `count` centres for these points, by k-means on a sample of them."""
    rng = np.random.default_rng(seed)
    sample = np.unique(rng.permutation(points)[: SAMPLES_PER_CENTRE * count], axis=0)
    with warnings.catch_warnings(action="ignore"):  # An empty cluster just keeps its centre.
        return kmeans2(sample, min(count, len(sample)), minit="points", rng=rng)[0]


def evened(points: Array, size: int, seed: int) -> Array:
    """A sample that favours quiet places, so that a busy route does not take every prototype.

    A cell's share is the square root of its visits. Equal shares would crowd the fringes, about
    which there is little to learn from.
    """
    _, cell, visits = np.unique(points // CELL, axis=0, return_inverse=True, return_counts=True)
    weights = visits[cell] ** -0.5
    return np.random.default_rng(seed).choice(points, size, p=weights / weights.sum())


@dataclass(frozen=True, eq=False)
class Places:
    """The rows of a table. Called on observations, it gives one-hot features.

    Attributes:
        observations: Whole numbers in order, or else prototypes.
        unit: For prototypes, the length along each axis in which nearness is measured.
    """

    observations: Array
    unit: Array | None = None

    @classmethod
    def of(cls, history: History) -> "Places":
        """The rows of a history of whole numbers, or of prototypes."""
        return cls(history.observations, history.unit)

    def scaled(self, observations: Array) -> Array:
        """Observations as offsets from the first prototype, in the unit."""
        return (flat(observations) - self.observations[0].ravel()) / self.unit

    @cached_property
    def coordinates(self) -> Array:
        """Where the prototypes lie, shaped (row, axis). Whole numbers have no axes."""
        if self.unit is None:
            return np.empty((len(self.observations), 0))
        return self.scaled(self.observations)

    @cached_property
    def tree(self) -> KDTree:
        """The prototypes, arranged for searching."""
        return KDTree(self.coordinates)

    def nearest(self, observations: Array, count: int) -> Array:
        """The `count` nearest rows to each observation, shaped (observation, count)."""
        if count == 1:
            return self.rows(observations)[:, None]
        _, rows = self.tree.query(self.scaled(observations), min(count, len(self.observations)))
        return rows.reshape(len(rows), -1)

    def nearest_to_part(self, parts: Array) -> Array:
        """The nearest row to each of these, which give only a state's first axes."""
        if self.unit is None or parts.shape[1:] == self.observations.shape[1:]:
            return self.rows(parts)
        axes = np.s_[: parts.shape[1]]
        return Places(self.observations[:, axes], self.unit[axes]).rows(parts)

    def rows(self, observations: Array) -> Array:
        """Each observation's own row, or that of its nearest prototype."""
        if self.unit is not None:
            return vq(self.scaled(observations), self.coordinates)[0].astype(int)
        rows = np.searchsorted(self.observations, observations)
        strange = self.observations.take(rows, mode="clip") != observations
        if strange.any():
            first = np.asarray(observations)[strange][0]
            raise ValueError(f"The table has no row for {first}; use its history's observations.")
        return rows

    def near(self, observations: Array, row: int) -> Array:
        """Whether each observation is this row's, or lies within about a step of its prototype."""
        if self.unit is None:
            return observations == self.observations[row]
        return np.linalg.norm(self.scaled(observations) - self.coordinates[row], axis=1) < NEAR

    def __call__(self, observations: Array) -> sparse.csr_array:
        rows = self.rows(observations)
        entries = np.ones(len(rows)), rows, np.arange(len(rows) + 1)
        return sparse.csr_array(entries, (len(rows), len(self.observations)))


def as_table(history: History) -> History:
    """The history with one row for each distinct observation."""
    if whole_numbers(history.observations):
        return history
    seen = flat(history.observations)
    _, first, rows = np.unique(seen, axis=0, return_index=True, return_inverse=True)
    # Half the shortest step, so that no row is near another.
    steps = np.abs(seen[history.next_states] - seen[history.states])
    unit = steps.min(axis=0, where=steps > 0, initial=steps.max() or 1) / 2
    return replace(history.merged(history.observations[first], rows), unit=unit)


def as_prototypes(history: History, count: int, unit: Array, keep: Array, seed: int) -> History:
    """The history with each observation replaced by the nearest of a few.

    Args:
        count: The most to spread out by k-means.
        unit: The length along each axis in which nearness is measured.
        keep: Rows to have as well.
    """
    points = Places(history.observations, unit).coordinates
    # Without its own prototype, a rare ending at a goal would look like a death just short of it.
    endings = np.unique(history.next_states[history.terminated])
    keep = np.union1d(keep, endings[:: 1 + ENDINGS_APART * len(endings) // count])

    def among(chosen: Array) -> tuple[Array, History]:
        chosen = np.union1d(chosen, keep).astype(int)
        chosen = chosen[np.unique(points[chosen], axis=0, return_index=True)[1]]
        _, rows = KDTree(points[chosen]).query(points)
        return chosen, replace(history.merged(history.observations[chosen], rows), unit=unit)

    entered = np.unique(history.next_states)
    some = evened(points[entered], SAMPLES_PER_CENTRE * count, seed)
    count = min(count, len(np.unique(some // CLOSEST, axis=0)))
    _, nearest = KDTree(points[entered]).query(cluster(some, count, seed))
    chosen, merged = among(entered[nearest])
    # One that episodes only start from would be a goal with no way in.
    arrivals = merged.next_states[merged.next_states != merged.states]
    reached = np.bincount(arrivals, minlength=len(chosen)) >= ARRIVALS
    return among(chosen[reached])[1] if reached.any() else merged


@dataclass(frozen=True, eq=False)
class Radial:
    """Features: a Gaussian round each centre, and then the observation itself, standardised.

    Attributes:
        mean: Of each axis of the observations, which are flattened.
        spread: Their standard deviations.
        width: A Gaussian's, along each axis.
        centres: Measured from the mean, in widths, shaped (centre, axis). There may be none.
    """

    mean: Array
    spread: Array
    width: Array
    centres: Array

    FARTHEST = 8  # In widths. Beyond it, a Gaussian is a denormal number, and those are slow.

    @classmethod
    def over(cls, history: History, count: int = RADIAL_CENTRES, seed: int = 0) -> "Radial":
        """Spread `count` centres over a history, each as wide as the gap to the next."""
        seen, unit = flat(history.observations), stride(history)
        mean, spread = seen.mean(axis=0), seen.std(axis=0)
        centres = cluster((seen - mean) / unit, count, seed) if count else seen[:0]
        gap = np.median(KDTree(centres).query(centres, 2)[0][:, 1]) if len(centres) > 1 else 1.0
        return cls(mean, np.where(spread > 0, spread, 1.0), gap * unit, centres / gap)

    def __call__(self, observations: Array) -> Array:
        offsets = flat(observations) - self.mean
        gaps = cdist(offsets / self.width, self.centres).clip(max=self.FARTHEST)
        return np.hstack([np.exp(-(gaps**2) / 2), offsets / self.spread])
