"""A table that waits on disk, to be read again a block at a time."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa

#: The cells, and the fewest rows, in a block. More spread the overhead of each, and take more memory.
BLOCK_CELLS, LEAST_BLOCK_ROWS = 2**18, 512


class Spool:
    """Blocks of rows in a temporary file. A block's columns are stored apart, so one can be read alone."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: list[list[tuple[int, int]]] = []  # [blocks, columns]: where each starts, and its size
        self._waiting: list[pa.RecordBatch] = []
        self.names: list[str] = []

    def append(self, batch: pa.RecordBatch, *, is_block: bool = False) -> None:
        """Batches are joined into blocks, unless one ``is_block`` already."""
        self.names = batch.column_names
        self._waiting.append(batch)
        rows = sum(map(len, self._waiting))
        if is_block or (rows >= LEAST_BLOCK_ROWS and rows * len(self.names) >= BLOCK_CELLS):
            self._store_waiting()

    def __iter__(self) -> Iterator[pa.Table]:
        columns = [self.column(position) for position in range(len(self.names))]
        return (pa.table(list(block), names=self.names) for block in zip(*columns, strict=True))

    def column(self, position: int) -> Iterator[pa.ChunkedArray]:
        self._store_waiting()
        for block in self._places:
            start, size = block[position]
            self._file.seek(start)
            yield pa.ipc.open_stream(self._file.read(size)).read_all()[0]

    def _store_waiting(self) -> None:
        if not self._waiting:
            return
        places, options = [], pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        for column in pa.Table.from_batches(self._waiting).combine_chunks().columns:
            alone, stored = pa.table({"": column}), pa.BufferOutputStream()
            with pa.ipc.new_stream(stored, alone.schema, options=options) as writer:
                writer.write_table(alone)
            places.append((self._file.seek(0, 2), self._file.write(stored.getvalue())))
        self._places.append(places)
        self._waiting = []
