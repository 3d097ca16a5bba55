"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
import shutil
from pathlib import Path

from relate.errors import RelateError

PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: bytes) -> None:
    destination = Path(path).resolve()
    draft = destination.with_name(f".relate-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if destination.is_file():
            shutil.copymode(destination, draft)
        elif destination.exists():
            raise RelateError(f"Cannot write {path}: it is a folder or a device, not a file.")
        draft.replace(destination)
    except OSError as error:
        raise RelateError(f"Cannot write {path}: {(error.strerror or str(error)).lower()}.") from error
    finally:
        if draft.exists():
            draft.unlink()
