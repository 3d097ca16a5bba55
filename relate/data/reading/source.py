"""A file's bytes, decompressed within a limit, and their text."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from charset_normalizer import from_bytes

from relate.data.limits import MOST_FILE_COLUMNS
from relate.errors import RelateError, warn

_COMPRESSED: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_bytes(path: Path, max_megabytes: float) -> bytes:
    try:
        check_size(path.stat().st_size, path, max_megabytes)
        with path.open("rb") as file:
            # A pipe has no size to ask for.
            content = file.read() if path.is_file() else b"".join(_blocks(file, path, max_megabytes))
    except FileNotFoundError:
        raise RelateError(f"There is no file {path}; check the name and the folder.") from None
    except OSError as error:
        raise RelateError(f"Cannot read {path}: {(error.strerror or str(error)).lower()}.") from error
    for magic, opener in _COMPRESSED.items():
        if re.match(magic, content):
            try:
                # Measured first, keeping nothing, so that a refusal costs no memory.
                for _ in _blocks(opener(io.BytesIO(content)), path, max_megabytes):
                    pass
                return opener(io.BytesIO(content)).read()
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                raise damaged(path, "compressed") from error
    return content


@contextlib.contextmanager
def open_bytes(path: Path, max_megabytes: float) -> Iterator[IO[bytes]]:
    """The bytes of `read_bytes` as a file, which is not held in memory unless it is a pipe."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        file: IO[bytes] = io.BytesIO(read_bytes(path, max_megabytes))
    else:
        with path.open("rb") as file:
            start = file.read(16)
        opener = next((opener for magic, opener in _COMPRESSED.items() if re.match(magic, start)), None)
        file = opener(path) if opener else path.open("rb")
    try:
        with file:
            yield file
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "errno", None) is not None:  # the system's error, and not a decompressor's
            raise
        raise damaged(path, "compressed") from error


def check_size(size: int, path: Path, max_megabytes: float) -> None:
    if size > max_megabytes * 1e6:
        raise RelateError(
            f"{path} holds more than {max_megabytes:,g} MB of data; "
            "use fewer rows, or raise the option max_megabytes."
        )


def damaged(path: Path, form: str) -> RelateError:
    return RelateError(f"{path} is a damaged or incomplete {form} file; save or download it again.")


def check_width(width: int, path: Path) -> None:
    if width > MOST_FILE_COLUMNS:
        raise RelateError(
            f"{path} has more than {MOST_FILE_COLUMNS:,} columns, the limit; select some first."
        )


def decode(content: bytes, path: Path, encoding: str | None) -> str:
    with decoding(path, encoding):
        return content.decode(encoding or _encoding_of(content, path))


def open_text(file: IO[bytes], path: Path, encoding: str | None) -> io.TextIOWrapper:
    """A file's text as a stream, to be read under `decoding`."""
    if not encoding:
        # ASCII reads alike in every encoding that is tried, so the first block that is more than that tells.
        blocks = iter(lambda: file.read(1 << 20), b"")
        telling = next((block for block in blocks if not block.isascii()), b"")
        if b"\0" not in telling and len(telling) == 1 << 20:  # it may end within a character of UTF-8
            telling = telling.rstrip(bytes(range(128, 256)))
        encoding = _encoding_of(telling, path)
        file.seek(0)
    return io.TextIOWrapper(file, "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)


@contextlib.contextmanager
def decoding(path: Path, encoding: str | None) -> Iterator[None]:
    """Word the errors of turning this file's bytes into text."""
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise RelateError(f"There is no encoding named {encoding!r}; try utf-8, utf-16 or cp1252.") from None
    try:
        yield
    except UnicodeError as error:
        raise RelateError(
            f"{path} holds binary data, or text that is not {encoding or 'UTF-8, UTF-16 or Windows-1252'}; "
            "save it as CSV in UTF-8, or set the option encoding."
        ) from error


def _encoding_of(content: bytes, path: Path) -> str:
    # The library's taste for prose is switched off: it takes a UTF-8 column of € or − for Windows-1252.
    match = from_bytes(content, steps=1, chunk_size=1, threshold=100, cp_isolation=_ENCODINGS).best()
    if match is None:
        raise UnicodeError
    if match.encoding == "cp1252":
        warn(f"{path.name} is read as Windows-1252; if its letters look wrong, set the option encoding.")
    return match.encoding


def _blocks(file: Any, path: Path, max_megabytes: float) -> Iterator[bytes]:
    size = 0
    while block := file.read(1 << 20):
        size += len(block)
        check_size(size, path, max_megabytes)
        yield block
