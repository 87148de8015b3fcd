"""Writes the Parquet files beside this script. Needs: pip install duckdb polars pyarrow."""

# mypy: disable-error-code="import-not-found, import-untyped"
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent
START = datetime.fromisoformat("2024-03-10T14:05:07.123Z")
TIMES = [START + timedelta(hours=hours) for hours in (0, 1, 2, 24, 25)]
KEYS = ["a", "a", None, "b", "b"]
VALUES = ["0.1", "0.2", "-2.25", "1000", None]
FLOATS = [None if value is None else float(value) for value in VALUES]
DECIMALS = [None if value is None else Decimal(value) for value in VALUES]

table = pa.table(
    {
        "ms": pa.array(TIMES, pa.timestamp("ms", "UTC")),
        "us": pa.array(TIMES, pa.timestamp("us", "Asia/Tokyo")),
        "ns": pa.array(TIMES, pa.timestamp("ns", "UTC")),
        "naive": [time.replace(tzinfo=None) for time in TIMES],
        "day": [time.date() for time in TIMES],
        "text": [time.isoformat() for time in TIMES],
        "epoch": [int(time.timestamp()) for time in TIMES],
        "key": pa.array(KEYS).dictionary_encode(),
        "plain": KEYS,
        "user": [{"id": key} if key else None for key in KEYS],
        "double": FLOATS,
        "float": pa.array(FLOATS, pa.float32()),
        "narrow": pa.array(DECIMALS, pa.decimal128(9, 2)),
        "wide": pa.array(DECIMALS, pa.decimal128(38, 20)),
        "written": VALUES,
        "huge": pa.array([2**64 - 1] * 5, pa.uint64()),
        "nan": [1.0, 1.0, 1.0, float("nan"), 1.0],
        "list": [[1, 2]] * 5,
    }
)
pq.write_table(
    table,
    HERE / "pyarrow.parquet",
    row_group_size=2,
    use_dictionary=["key", "narrow"],
    data_page_version="2.0",
    compression={"ms": "gzip", "us": "brotli", "ns": "lz4", "key": "zstd", "double": "snappy"},
    store_schema=False,
    write_statistics=False,
)
pq.write_table(
    table.select(["ns", "key", "double"]),
    HERE / "int96.parquet",
    version="1.0",
    use_deprecated_int96_timestamps=True,
    compression="none",
    store_schema=False,
)
pl.DataFrame(table).write_parquet(HERE / "polars.parquet")
duckdb.from_arrow(table).write_parquet(str(HERE / "duckdb.parquet"))

rare = pa.table(
    {
        "day": table["day"],
        "clock": table["naive"].cast(pa.time64("us")),
        " key ": table["plain"],
        "widest": pa.array(DECIMALS, pa.decimal256(70, 50)),
    }
)
pq.write_table(
    rare,
    HERE / "rare.parquet",
    use_dictionary=False,
    column_encoding={"day": "DELTA_BINARY_PACKED", " key ": "DELTA_BYTE_ARRAY"},
    compression="none",
    store_schema=False,
    write_statistics=False,
)
