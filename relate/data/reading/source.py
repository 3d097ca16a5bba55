"""A file's bytes, decompressed within a limit, and their encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from relate.errors import RelateError

_COMPRESSED: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_MARKS = {  # UTF-32's mark starts with UTF-16's, so it comes first
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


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
        if content.startswith(magic):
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


def find_encoding(content: bytes, path: Path, told: str | None, notes: list[str]) -> str:
    """An encoding that decodes all of the content."""
    encoding = told or _marked_encoding(content) or "utf-8"
    try:
        content.decode(encoding)
    except LookupError:
        raise RelateError(f"There is no encoding named {told!r}; try utf-8, utf-16 or cp1252.") from None
    except UnicodeError as error:
        if told or encoding != "utf-8":
            raise RelateError(
                f"{path} is not valid {encoding} text; save it again as UTF-8, or set the option encoding."
            ) from error
        return _legacy_encoding(content, path, notes)
    return encoding


def _blocks(file: Any, path: Path, max_megabytes: float) -> Iterator[bytes]:
    size = 0
    while block := file.read(1 << 20):
        size += len(block)
        check_size(size, path, max_megabytes)
        yield block


def _marked_encoding(content: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    start = content[:4096]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 5 and min(even, odd) < max(even, odd) / 10:
        return "utf-16-le" if odd > even else "utf-16-be"
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", start)) > len(start) / 50:
        return "latin-1"  # not text at all, which the caller reports
    return None


def _legacy_encoding(content: bytes, path: Path, notes: list[str]) -> str:
    sample = b"\n".join(
        m[0] for m in islice(re.finditer(rb"[^\r\n,;\t]{0,40}[\x80-\xff]+.{0,40}", content), 2000)
    )
    high = len(re.findall(rb"[\x80-\xff]", sample))
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", sample)))
    as_utf8 = sum(len(char.encode()) for char in sample.decode(errors="ignore") if not char.isascii())
    if as_utf8 > 0.8 * high:
        raise RelateError(f"{path} mixes UTF-8 with other bytes; save it again as UTF-8.")
    # Western accents stand alone among plain letters; other scripts come in runs.
    if in_runs < high / 4 and not re.search(rb"[\x81\x8d\x8f\x90\x9d]", content):
        notes.append(
            f"{path.name} is not UTF-8 and is read as Windows-1252; the option encoding changes that."
        )
        return "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(sample).best()
    hint = f" (it may be {best.encoding})" if best else ""
    raise RelateError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text; set the option encoding{hint}.")
