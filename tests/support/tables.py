"""Small Parquet files."""

import pyarrow as pa
import pyarrow.parquet as pq


def write_table(path, /, **columns):
    pq.write_table(pa.table(columns), path)
    return path
