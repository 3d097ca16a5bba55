"""A Parquet file, whose columns already have types."""

from pathlib import Path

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
