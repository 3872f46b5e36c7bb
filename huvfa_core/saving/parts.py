"""The parts of an agent as JSON and arrays, and back. A file holds no code.

The names of these classes and of their fields are the file format.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn

from huvfa_core.approximators.features import Features
from huvfa_core.approximators.heads import TuckerHead, product
from huvfa_core.approximators.multistream import Level, MultiStream
from huvfa_core.arrays import Array
from huvfa_core.distance.embedding import Embedding, NetworkStream, TableStream
from huvfa_core.distance.model import DistanceModel
from huvfa_core.environments.grid import GridWorld
from huvfa_core.horde.demons import Horde
from huvfa_core.horde.memories import Network, Table
from huvfa_core.horde.moves import Buttons, Response, Steering
from huvfa_core.horde.places import Places, Radial
from huvfa_core.horde.signals import AsState, Near, OnAchieved, Regions, Visit, WithVisits
from huvfa_core.networks import Stream, Training
from huvfa_core.options.shared import Options
from huvfa_core.saving.learned_head import LearnedHead

Json = Any

DATACLASSES = (
    *(GridWorld, Options, Features, Training, Horde, Table, Network, Places, Radial),
    *(AsState, Near, OnAchieved, Regions, Visit, WithVisits, Buttons, Steering, Response),
    *(DistanceModel, Embedding, TableStream, NetworkStream, LearnedHead),
)

OWN_CODE = ("head", "signals", "state_features", "goal_features")
"""The fields that may hold a reader's own function, which the loader must be given again."""


class MissingCode(ValueError):
    """The loader was not given a function that the file needs."""


def stream_from(weights: Sequence[Array], biases: Sequence[Array]) -> Stream:
    """A stream with these layers. It takes no more memory than they do."""
    sizes = [len(weights[0]), *(len(bias) for bias in biases)]
    if [weight.shape for weight in weights] != list(zip(sizes, sizes[1:], strict=False)):
        raise ValueError(f"layers of sizes {sizes} have weights of other sizes")
    stream = Stream(sizes, np.random.default_rng(0))
    for layer, array in zip([*stream.weights, *stream.biases], [*weights, *biases], strict=True):
        layer.data = torch.tensor(array)
    return stream


def multistream_from(meta: Level, intra: Level, options: int, actions: int) -> MultiStream:
    """A model whose options and actions, being one-hot, are known to fit into its streams."""
    inputs = sum(len(next(stream.parameters())) for stream in intra.streams)
    if options + actions > inputs:
        raise ValueError(f"its streams are too narrow for {options} options and {actions} actions")
    return MultiStream(meta, intra, options, actions)


def sparse_from(data: Array, indices: Array, indptr: Array, columns: int) -> sparse.csr_array:
    """A sparse array whose indices are known to lie inside it."""
    rows = sparse.csr_array((data, indices, indptr), (len(indptr) - 1, columns))
    rows.check_format()
    return rows


BUILDERS: dict[str, Any] = {kind.__name__: kind for kind in DATACLASSES} | {
    "tuple": lambda items: tuple(items),
    "dict": lambda items: dict(items),
    "DataFrame": lambda columns: pd.DataFrame(columns),
    "sparse": sparse_from,
    "Stream": stream_from,
    "Level": Level,
    "MultiStream": multistream_from,
    "TuckerHead": lambda core: TuckerHead(torch.tensor(core)),
    "product": lambda: product,
}


def take_apart(item: Any) -> tuple[str, dict[str, Any]] | None:
    """The name of the builder that makes `item`, and its arguments. None if there is none."""
    match item:
        case tuple():
            return "tuple", {"items": list(item)}
        case pd.DataFrame():
            return "DataFrame", {"columns": item.to_dict("list")}
        case sparse.csr_array():
            arrays = {name: getattr(item, name) for name in ("data", "indices", "indptr")}
            return "sparse", arrays | {"columns": item.shape[1]}
        case Stream() if type(item) is Stream:
            return "Stream", {"weights": list(item.weights), "biases": list(item.biases)}
        case Level():
            return "Level", dict(streams=list(item.streams), head=item.head, groups=item.groups)
        case MultiStream():
            sizes = {"options": item.options, "actions": item.actions}
            return "MultiStream", {"meta": item.meta, "intra": item.intra} | sizes
        case TuckerHead():
            return "TuckerHead", {"core": item.core}
    if type(item) in DATACLASSES:
        return type(item).__name__, {each.name: getattr(item, each.name) for each in fields(item)}
    return ("product", {}) if item is product else None


@dataclass
class Packer:
    """Turns parts into JSON, and gathers their arrays. An array that is shared is kept once."""

    arrays: dict[str, Array] = field(default_factory=dict)
    stored: list[Array | Tensor] = field(default_factory=list)
    code: dict[int, str] = field(default_factory=dict)

    def store(self, array: Array | Tensor) -> str:
        """The array's name in the file."""
        for number, each in enumerate(self.stored):
            if each is array:
                return str(number)
        name = str(len(self.stored))
        self.stored.append(array)
        values = array.detach().cpu().numpy() if isinstance(array, Tensor) else array
        self.arrays[name] = np.asarray(values, order="C")
        return name

    def pack(self, item: Any, role: str = "") -> Json:
        """JSON for an item that stands in a field named `role`."""
        match item:
            case None | bool() | int() | float() | str():
                return item
            case np.generic():
                return item.item()
            case np.ndarray() | Tensor():
                return {"array": self.store(item)}
            case list():
                return [self.pack(each) for each in item]
            case dict():
                pairs = [[self.pack(key), self.pack(each, key)] for key, each in item.items()]
                return {"build": "dict", "with": {"items": pairs}}
        if parts := take_apart(item):
            builder, arguments = parts
            return {"build": builder, "with": {k: self.pack(v, k) for k, v in arguments.items()}}
        if role == "method":  # The head as it was passed in, untrained.
            return {"code": "head", "weights": self.pack({})}
        if role in OWN_CODE:
            weights = item.state_dict() if isinstance(item, nn.Module) else {}
            return {"code": self.code.setdefault(id(item), role), "weights": self.pack(weights)}
        what = "trunk" if role == "layers" else type(item).__name__
        raise ValueError(f"Cannot save a {what} of your own: a file holds no code.")


@dataclass(frozen=True)
class Unpacker:
    """Undoes a `Packer`, given its arrays and the reader's own code."""

    arrays: Mapping[str, Array]
    code: Mapping[str, Any]

    def own(self, role: str, weights: Mapping[str, Array]) -> Any:
        """The reader's own function, or a copy of their module with the file's weights."""
        given = self.code[role]
        if given is None:
            what = {"head": "a head", "signals": "signals, or a goal environment,"}.get(
                role, "features"
            )
            raise MissingCode(f"This was fitted with {what} of your own. Pass {role}= again.")
        if weights:
            given = deepcopy(given)
            given.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
        return given

    def unpack(self, item: Json) -> Any:
        """The part that some JSON stands for."""
        match item:
            case list():
                return [self.unpack(each) for each in item]
            case {"array": name}:
                return self.arrays[name]
            case {"code": role, "weights": weights}:
                return self.own(role, self.unpack(weights))
            case {"build": builder, "with": arguments}:
                return BUILDERS[builder](**{k: self.unpack(v) for k, v in arguments.items()})
        return item
