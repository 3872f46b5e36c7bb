"""Writing a file so that a failure spoils nothing, and reading one of any format."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from huvfa_core.running import own_settings
from huvfa_core.saving.migration import migrate
from huvfa_core.saving.parts import MissingCode, Packer, Unpacker

FORMAT = 3
LOADERS = {"agent": "load", "actor": "load_actor"}

Saved = TypeVar("Saved")


def write(path: str | Path, kind: str, fields: Mapping[str, object]) -> None:
    """Write a new file beside `path`, or beside what it links to, and then rename it."""
    packer = Packer()
    about = {"kind": kind, "fields": packer.pack(dict(fields))}
    contents = save(packer.arrays, {"huvfa_format": str(FORMAT), "about": json.dumps(about)})
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: there is no folder {target.parent}.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot save to {path}: it is a folder. Give a file's name.")
    if not os.access(target.parent, os.W_OK) or target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"Cannot save to {path}: it, or its folder, is read-only.")
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        with open(Path(folder, target.name), "wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, file.name)
        os.replace(file.name, target)


@own_settings()
def read(
    path: str | Path, kind: str, build: Callable[..., Saved], code: Mapping[str, object]
) -> Saved:
    """Undo `write`, and pass the fields to `build`.

    Args:
        code: The functions that a file cannot hold, by the name of the loader's argument.
    """
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the file that `save` wrote.")
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
    except SafetensorError as error:
        raise ValueError(f"{path} is cut short or is not a safetensors file ({error}).") from error
    if "huvfa_format" not in metadata:
        raise ValueError(f"{path} is a safetensors file, but not a saved agent.")
    found = int(metadata["huvfa_format"])
    if found > FORMAT:
        raise ValueError(f"{path} has format {found}, newer than {FORMAT}. Upgrade huvfa_core.")
    about = json.loads(metadata["about"])
    held = about.get("kind", "agent")
    if held != kind:
        raise ValueError(f"{path} holds an {held}, not an {kind}. Open it with {LOADERS[held]}.")
    unpacker = Unpacker(arrays, code)
    try:
        fields = unpacker.unpack(about["fields"]) if found == FORMAT else migrate(about, unpacker)
        return build(**fields)
    except MissingCode:
        raise
    except (LookupError, RuntimeError, TypeError, ValueError) as error:
        given = " or ".join(name for name, each in code.items() if each is not None)
        other = f", or was fitted with other {given}" if given else ""
        raise ValueError(f"{path} is damaged{other}: its parts do not fit ({error}).") from error
