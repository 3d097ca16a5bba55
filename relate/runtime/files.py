"""Writing a file so that a failure leaves the old one whole."""

import contextlib
import os
import secrets
import shutil
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from relate.errors import RelateError

PathLike = str | os.PathLike[str]

#: A draft that has not changed for so many seconds belongs to no write in progress.
_ABANDONED = 3600


def write_atomically(path: PathLike, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A draft to write into, which takes the file's place only if the block ends well."""
    destination = Path(path).resolve()
    prefix = f".relate-{zlib.crc32(os.fsencode(destination.name)):08x}"
    draft = destination.with_name(f"{prefix}{secrets.token_hex(6)}.tmp")
    written = False
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        written = True
        if destination.is_file():
            shutil.copymode(destination, draft)
        elif destination.exists():
            raise RelateError(f"Cannot write {path}: it is a folder or a device, not a file.")
        draft.replace(destination)
    except OSError as error:
        # Where another write of this file finished meanwhile and swept the draft away, that one stands.
        if not (written and not draft.exists() and destination.is_file()):
            raise RelateError(f"Cannot write {path}: {(error.strerror or str(error)).lower()}.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    _sweep(destination.parent, prefix)


def _sweep(folder: Path, prefix: str) -> None:
    """Remove what killed writes left: the drafts of this file, and the old ones of any."""
    for draft in folder.glob(".relate-*.tmp"):
        with contextlib.suppress(OSError):
            if draft.name.startswith(prefix) or time.time() - draft.stat().st_mtime > _ABANDONED:
                draft.unlink()
