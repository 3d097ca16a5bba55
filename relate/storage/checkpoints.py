"""The folder from which an interrupted run resumes: one JSON file, and safetensors files."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relate.errors import RelateError, listing
from relate.runtime import ranks
from relate.runtime.files import PathLike, write_atomically
from relate.storage.container import read_model, write_model

MANIFEST = "relate-checkpoint.json"


class Folder:
    """The saved states of one run. Of several ranks only the first touches it."""

    def __init__(self, path: PathLike) -> None:
        try:
            self.path = Path(path)
        except TypeError as error:
            raise RelateError(f"checkpoint must be the path of a folder, not {path!r}.") from error
        self._manifest = ranks.from_first(self._read_manifest)
        self._run = ""

    @property
    def seed(self) -> int | None:
        """The seed of the run that the folder holds, if it holds one."""
        return None if self._manifest is None else self._manifest["seed"]

    def claim(self, run: Mapping[str, Any]) -> None:
        """Take an unused folder for the run that ``run`` describes, and refuse one of another run."""
        text = json.dumps(run, indent=2)
        self._run = hashlib.sha256(text.encode()).hexdigest()
        if self._manifest is None:
            ranks.from_first(lambda: self._start(text))
        elif changed := [key for key, value in json.loads(text).items() if self._manifest.get(key) != value]:
            raise RelateError(
                f"The checkpoint {self.path} is from a run that differs in {listing(changed)}; "
                "repeat that run exactly, or name another folder."
            )

    def write(self, name: str, state: Any) -> None:
        """``state`` holds tensors, arrays and JSON's values, in lists and dictionaries."""
        tensors: dict[str, Tensor] = {}
        header = {"run": self._run, "state": _packed(state, tensors)}
        write_model(self.path / f"{name}.safetensors", header, tensors)

    def read(self, name: str) -> Any:
        """The state that was written under this name, or None."""
        return ranks.from_first(lambda: self._read(self.path / f"{name}.safetensors"))

    def _read(self, path: Path) -> Any:
        if not path.exists():
            return None
        advice = "delete that file, and its work will be done again"
        try:
            header, tensors = read_model(path)
            run, state = header["run"], _unpacked(header["state"], tensors)
        except (KeyError, TypeError, ValueError) as error:
            raise RelateError(f"The checkpoint {path} is damaged; {advice}.") from error
        if run != self._run:
            raise RelateError(f"The checkpoint {path} is from another run; {advice}.")
        return state

    def _start(self, manifest: str) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RelateError(
                f"Cannot make the folder {self.path}: {str(error.strerror).lower()}."
            ) from error
        write_atomically(self.path / MANIFEST, manifest.encode())

    def _read_manifest(self) -> dict[str, Any] | None:
        path = self.path / MANIFEST
        try:
            if self.path.exists() and not self.path.is_dir():
                raise RelateError(f"The checkpoint {self.path} is a file; name a folder.")
            if not path.exists():
                return None
            manifest = json.loads(path.read_bytes())
            return {**manifest, "seed": int(manifest["seed"])}
        except RelateError:
            raise
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise RelateError(f"The checkpoint {path} cannot be read; name another folder.") from error


def _packed(value: Any, tensors: dict[str, Tensor]) -> Any:
    if isinstance(value, Tensor | np.ndarray):
        key = str(len(tensors))
        tensors[key] = value if isinstance(value, Tensor) else torch.tensor(value)
        return {"tensor" if isinstance(value, Tensor) else "array": key}
    if isinstance(value, Mapping):  # as pairs, since JSON would turn a key that is a number into text
        return {"pairs": [[key, _packed(item, tensors)] for key, item in value.items()]}
    return [_packed(item, tensors) for item in value] if isinstance(value, list | tuple) else value


def _unpacked(value: Any, tensors: dict[str, Tensor]) -> Any:
    match value:
        case {"tensor": key}:
            return tensors[key]
        case {"array": key}:
            return tensors[key].numpy()
        case {"pairs": pairs}:
            return {key: _unpacked(item, tensors) for key, item in pairs}
        case list():
            return [_unpacked(item, tensors) for item in value]
    return value
