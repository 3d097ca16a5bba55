"""Checking, before any work is done, that a result can be written."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from relate.errors import RelateError


def check_output(path: Path | None, suffixes: Sequence[str] = (), inputs: Sequence[Path | None] = ()) -> None:
    if path is None:
        return
    try:
        if path.exists():
            if any(other and other.exists() and path.samefile(other) for other in inputs):
                raise RelateError(f"Writing {path} would overwrite the input; choose another name.")
            if not path.is_file():
                raise RelateError(f"Cannot write {path}: it is a folder or a device, not a file.")
            if not os.access(path, os.W_OK):
                raise RelateError(f"Cannot write {path}: it is read-only.")
        if suffixes and path.suffix.lower() not in suffixes:
            raise RelateError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except FileNotFoundError:
        raise RelateError(f"Cannot write {path}: there is no folder {path.parent}.") from None
    except OSError as error:
        raise RelateError(f"Cannot write {path}: {(error.strerror or str(error)).lower()}.") from error
