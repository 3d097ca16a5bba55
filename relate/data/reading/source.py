"""A file's bytes, decompressed within a limit, and their text."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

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
    try:
        if encoding:
            return content.decode(encoding)
        # The library's taste for prose is switched off: it takes a UTF-8 column of € or − for Windows-1252.
        match = from_bytes(content, steps=1, chunk_size=1, threshold=100, cp_isolation=_ENCODINGS).best()
        if match is None:
            raise UnicodeError
        if match.encoding == "cp1252":
            warn(f"{path.name} is read as Windows-1252; if its letters look wrong, set the option encoding.")
        return str(match)
    except LookupError:
        raise RelateError(f"There is no encoding named {encoding!r}; try utf-8, utf-16 or cp1252.") from None
    except UnicodeError as error:
        raise RelateError(
            f"{path} holds binary data, or text that is not {encoding or 'UTF-8, UTF-16 or Windows-1252'}; "
            "save it as CSV in UTF-8, or set the option encoding."
        ) from error


def _blocks(file: Any, path: Path, max_megabytes: float) -> Iterator[bytes]:
    size = 0
    while block := file.read(1 << 20):
        size += len(block)
        check_size(size, path, max_megabytes)
        yield block
