"""A Parquet file, whose columns already have types."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from relate.data.reading.source import check_size, check_width, damaged


def read_parquet(content: bytes, path: Path, max_megabytes: float) -> pd.DataFrame:
    try:
        # In nanoseconds, Spark's dates beyond the year 2262 would wrap around.
        file = pq.ParquetFile(pa.BufferReader(content), coerce_int96_timestamp_unit="us")
        facts = file.metadata
        check_width(facts.num_columns, path)
        stored = sum(facts.row_group(i).total_byte_size for i in range(facts.num_row_groups))
        check_size(max(stored, 8 * facts.num_rows * facts.num_columns), path, max_megabytes)
        # Repeated text is stored once, so its size shows only as it is read.
        batches, size = [], 0
        for batch in file.iter_batches(4096):
            size += batch.nbytes
            check_size(size, path, max_megabytes)
            batches.append(batch)
        frame = pa.Table.from_batches(batches, file.schema_arrow).to_pandas(date_as_object=False)
    except (pa.ArrowException, OSError) as error:
        raise damaged(path, "Parquet") from error
    named_index = any(name is not None and name not in frame.columns for name in frame.index.names)
    return frame.reset_index(drop=not named_index)


def parquet_batches(source: IO[bytes], path: Path) -> Iterator[pa.RecordBatch]:
    """The columns that `read_parquet` gives, a few rows at a time and with their types in the file."""
    try:
        file = pq.ParquetFile(source, coerce_int96_timestamp_unit="us", buffer_size=1 << 16, pre_buffer=False)
        check_width(file.metadata.num_columns, path)
        stored = file.schema_arrow.names
        levels = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        named = [
            level for level in levels if isinstance(level, str) and not level.startswith("__index_level_")
        ]
        order = [*map(stored.index, named), *(j for j, name in enumerate(stored) if name not in levels)]
        # pandas stores an index that counts as its start and its step alone.
        counting = [
            level for level in levels if isinstance(level, dict) and level["name"] not in (None, *stored)
        ]
        first = 0
        for batch in file.iter_batches(4096, use_threads=False):
            rows = np.arange(first, first + len(batch))
            indices = [pa.array(level["start"] + level["step"] * rows) for level in counting]
            names = [*(str(level["name"]) for level in counting), *(stored[j] for j in order)]
            yield pa.record_batch([*indices, *map(batch.column, order)], names=names)
            first += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise damaged(path, "Parquet") from error
