"""Writes the rows of ../parquet/typed.parquet as Arrow IPC, in two batches. Needs: pip install pyarrow."""

# mypy: disable-error-code="import-not-found, import-untyped"
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent

table = pq.read_table(HERE.parent / "parquet/typed.parquet", arrow_extensions_enabled=True)
table = table.set_column(table.column_names.index("code"), "code", table["code"].dictionary_encode())
for name, new, compression in [("lz4.arrow", pa.ipc.new_file, "lz4"), ("zstd.arrows", pa.ipc.new_stream, "zstd")]:
    with new(HERE / name, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table, max_chunksize=2)
