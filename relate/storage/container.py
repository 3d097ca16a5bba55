"""The model file: safetensors, with a versioned JSON header in its metadata."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from relate.errors import RelateError
from relate.runtime import ranks
from relate.runtime.files import PathLike, write_atomically
from relate.runtime.version import VERSION

FORMAT = 3


def write_model(path: PathLike, header: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    if not ranks.writes():  # under torchrun every rank holds the same model
        return
    text = json.dumps({"format": FORMAT, "relate": VERSION, **header}, allow_nan=False)
    # safetensors refuses tensors that share memory.
    copies = {
        name: t.detach().cpu().clone(memory_format=torch.contiguous_format) for name, t in tensors.items()
    }
    write_atomically(
        path, safetensors.torch.save(copies, {"relate": text, "sha256": _checksum(text, copies)})
    )


def is_container(path: Path) -> bool:
    """Whether a file starts as safetensors does: eight bytes that give a header's length, and then JSON."""
    try:
        with path.open("rb") as file:
            return file.read(10)[4:] == b'\0\0\0\0{"'
    except OSError as error:
        raise RelateError(f"Cannot read {path}: {(error.strerror or str(error)).lower()}.") from error


def read_model(path: PathLike) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if not Path(path).is_file():
        raise RelateError(f"There is no model file {path}; check the path.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            header = json.loads(metadata["relate"])
            if header["format"] > FORMAT:
                raise RelateError(
                    f"{path} has format {header['format']}, from relate {header.get('relate')}, and this "
                    f"relate reads up to format {FORMAT}; upgrade relate."
                )
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise RelateError(f"Cannot read {path}: {error}.") from error
    except safetensors.SafetensorError as error:
        raise RelateError(f"{path} is not a relate model, or is cut short; save the model again.") from error
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise RelateError(f"{path} is a safetensors file, but not a model that relate saved.") from error
    if "sha256" in metadata and metadata["sha256"] != _checksum(metadata["relate"], tensors):
        raise RelateError(f"{path} is damaged, as its checksum shows; copy or save the model again.")
    return header, tensors


def _checksum(header: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, str(tensor.dtype), list(tensor.shape)]).encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """The tensors whose names start with a prefix, without it."""
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
