"""Files of formats 1 and 2, read as today's parts.

Their distance models had a learned head. It is dropped wherever `rebuilding` makes up for it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from huvfa_core.approximators.features import Features
from huvfa_core.approximators.heads import product
from huvfa_core.approximators.multistream import Level, MultiStream
from huvfa_core.arrays import Array, Rows
from huvfa_core.distance.embedding import NetworkStream
from huvfa_core.distance.model import DistanceModel
from huvfa_core.environments.grid import GridWorld
from huvfa_core.horde.demons import Horde
from huvfa_core.horde.memories import Network, Table
from huvfa_core.horde.places import NEIGHBOURS, Places, Radial
from huvfa_core.networks import Stream, Training
from huvfa_core.options.shared import Options
from huvfa_core.saving.learned_head import LearnedHead
from huvfa_core.saving.parts import BUILDERS, Json, Unpacker, multistream_from, stream_from
from huvfa_core.saving.rebuilding import (
    has_every_state,
    network_moves,
    on_its_map,
    on_its_moves,
    table_moves,
)

DELAY = 0.8
"""Four Rooms'. With no coordinates, it only widens the gap at which the bounds count as meeting."""

HEAD_SIZES = 25, 64, 64, 2
"""The layers of every learned head, which a file does not declare."""


def under(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    """The arrays whose names start with a prefix, by the rest of their names."""
    return {name[len(prefix) :]: each for name, each in arrays.items() if name.startswith(prefix)}


def check_declared(what: str, declared: Sequence[int], found: Sequence[int]) -> None:
    """Refuse sizes that the file's own arrays do not have."""
    if list(declared) != list(found):
        raise ValueError(f"it declares sizes {declared} for {what}, but its arrays have {found}")


def read_stream(about: Json, arrays: Mapping[str, Array]) -> Stream:
    """One stream."""
    sizes = about["stream"]
    weights, biases = (
        [arrays[f"{part}.{layer}"] for layer in range(len(sizes) - 1)]
        for part in ("weights", "biases")
    )
    check_declared("a stream", sizes, [len(weights[0]), *map(len, biases)])
    return stream_from(weights, biases)


def read_multistream(about: Json, file: Unpacker) -> MultiStream:
    """A model of the paper's kind."""
    meta, intra, options, actions = about["multistream"]
    levels = []
    for name, level in ("meta", meta), ("intra", intra):
        arrays = under(file.arrays, f"model.{name}.")
        described, kind, groups = level["level"]
        streams = [
            read_stream(each, under(arrays, f"streams.{n}.")) for n, each in enumerate(described)
        ]
        if "tucker" in kind:
            check_declared("a core", kind["tucker"], arrays["head.core"].shape)
            head = BUILDERS["TuckerHead"](arrays["head.core"])
        else:
            head = (
                product if kind["head"] == "product" else file.own("head", under(arrays, "head."))
            )
        levels.append(Level(streams, head, tuple(map(tuple, groups))))
    return multistream_from(levels[0], levels[1], options, actions)


def read_distance(about: Json, arrays: Mapping[str, Array]) -> NetworkStream:
    """A distance model's stream, cut down to the landmarks that it kept, in their order."""
    described, _, count, ends, (views, landmarks), *_ = about["distance"]
    stream = read_stream(described, under(arrays, "model.stream."))
    kept = arrays["model.kept"]
    check_declared("landmarks", [count, *ends], [len(kept), *arrays["model.ends"].shape])
    by_view = np.arange(len(stream.biases[-1])).reshape(views, -1)
    columns = np.hstack([by_view[:, kept], by_view[:, landmarks:]]).ravel()
    for last in stream.weights[-1], stream.biases[-1]:
        last.data = last.data[..., columns]
    return NetworkStream(stream, views, len(kept), reversible=True)


def read_learned_head(about: Json, arrays: Mapping[str, Array]) -> LearnedHead:
    """A distance model, whole."""
    described, _, _, _, (views, landmarks), gamma, commitment, *_ = about["distance"]
    stream = read_stream(described, under(arrays, "model.stream."))
    head = read_stream({"stream": HEAD_SIZES}, under(arrays, "model.head.network."))
    kept, ends = arrays["model.kept"], arrays["model.ends"]
    return LearnedHead(stream, head, kept, ends, views, landmarks, gamma, commitment)


def read_rows(arrays: Mapping[str, Array], name: str, states: int) -> Rows:
    """Feature rows, dense or sparse as they were."""
    if f"{name}.at" not in arrays:
        return arrays[name]
    rows, columns = arrays[f"{name}.shape"]
    check_declared("features", [int(rows)], [states])
    return sparse.csr_array((arrays[name], tuple(arrays[f"{name}.at"])), (rows, columns))


def read_agent(about: Json, file: Unpacker) -> dict[str, Any]:
    """An Agent's fields. Format 1 has no lava, one-way doors or teleports."""
    arrays, settings = file.arrays, about["settings"]
    if "goals" in settings:
        settings["goals"] = [tuple(goal) for goal in settings["goals"]]
        settings["method"] = settings["method"] or file.own("head", {})
        if training := settings["training"]:
            settings["training"] = Training(**training | {"hidden": tuple(training["hidden"])})
    layers = {name: arrays[name] for name in ("lava", "one_way") if name in arrays}
    doors = {tuple(door): target for door, target in about.get("doors", [])}
    world = GridWorld(arrays["walls"], about["slip"], doors=doors, **layers)
    subgoals = tuple(map(tuple, about["subgoals"]))
    own, termination = arrays["options.values"], arrays["options.termination"]
    options = Options(subgoals, own, termination, about["options_gamma"])
    features = Features(*(read_rows(arrays, name, world.n_states) for name in ("states", "goals")))
    fields = dict(world=world, options=options, features=features, settings=settings)
    if "multistream" in about["model"]:
        return fields | {"model": read_multistream(about["model"], file)}

    stream = read_distance(about["model"], arrays)
    steps = stream.embeddings(features.states).steps_to[:: stream.views]
    homes = settings.get("goals") or [world.cells[state] for state in steps.argmin(axis=0)]
    one_hot = sparse.eye_array(world.n_states, format="csr")
    features = Features(one_hot, one_hot)
    model = on_its_map(world, options, homes, features)
    if "rank" in settings:
        settings["rank"] = len(model.landmarks)
    return fields | {"features": features, "model": model}


def read_memory(about: Json, arrays: Mapping[str, Array]) -> Table | Network:
    """A Horde's memory. Its network was PyTorch's layers, on radial or standardised features."""
    if "table.values" in arrays:
        places, values = Places(arrays["table.observations"]), arrays["table.values"]
        return Table(places, values.swapaxes(1, 2), arrays["table.tried"])
    if "scale" in arrays:
        mean, spread = arrays["scale"].reshape(2, -1)
        features = Radial(mean, spread, spread, np.empty((0, len(mean))))
    else:
        features = Radial(**under(arrays, "network.0.0."))
    layers = sorted(name.removesuffix("bias") for name in arrays if name.endswith(".bias"))
    weights = [arrays[f"{layer}weight"].T for layer in layers]
    stream = stream_from(weights, [arrays[f"{layer}bias"] for layer in layers])
    return Network(stream, features, about["actions"], about["bounded"])


def read_actor(about: Json, file: Unpacker) -> dict[str, Any]:
    """An Actor's fields."""
    goals = [
        tuple(goal) if was_tuple else np.array(goal) if isinstance(goal, list) else goal
        for goal, was_tuple in about["goals"]
    ]
    subgoals, trained = tuple(goals[: about["subgoals"]]), tuple(goals[about["subgoals"] :])
    memory = read_memory(about, file.arrays)
    horde = Horde(trained, subgoals, file.own("signals", {}), about["gamma"], memory)
    states = memory.places if isinstance(memory, Table) else memory.features
    shape = states.mean.shape if isinstance(states, Radial) else ()
    if about["own_state_features"]:
        states = file.own("state_features", {})
    goal_features = file.own("goal_features", {}) if about["own_goal_features"] else states
    fields = dict(horde=horde, state_features=states, goal_features=goal_features, shape=shape)
    if "multistream" in about["model"]:
        return fields | {"model": read_multistream(about["model"], file)}

    stream, moves = read_distance(about["model"], file.arrays), None
    if isinstance(memory, Table):
        # A reader's own features may know of states that the table never saw.
        if goal_features is memory.places or memory.tried.any(axis=1).all():
            moves = table_moves(horde, memory)
    elif isinstance(goal_features, Radial):
        moves = network_moves(horde, stream, goal_features)
    if moves:
        between = isinstance(goal_features, Radial) and not has_every_state(goal_features)
        return fields | on_its_moves(horde, moves) | {"neighbours": NEIGHBOURS if between else 1}
    if not isinstance(goal_features, Places):
        return fields | {"model": read_learned_head(about["model"], file.arrays)}
    landmarks = tuple(goals[n] for n in file.arrays["model.kept"])
    return fields | {"model": DistanceModel(stream, landmarks, horde.gamma, DELAY)}


def migrate(about: Json, file: Unpacker) -> dict[str, Any]:
    """The fields of the agent or the actor in a file of format 1 or 2."""
    return read_actor(about, file) if about.get("kind") == "actor" else read_agent(about, file)
