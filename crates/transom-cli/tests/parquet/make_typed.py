"""Writes the Parquet files that have a column of each type. Needs: pip install pyarrow."""

# mypy: disable-error-code="import-not-found, import-untyped"
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent


def write(name: str, table: pa.Table, **options: object) -> None:
    pq.write_table(table, HERE / name, store_schema=False, write_statistics=False, use_dictionary=False, **options)


def column(high: object, low: object, kind: pa.DataType) -> pa.Array:
    return pa.array([high, low, None], kind)


# The rows are in the last millisecond of 1969, newest first.
times = pa.array([-1, -2, -999_999], pa.timestamp("ns", "UTC"))
typed = pa.table(
    {
        "t": times,
        "i8": column(127, -128, pa.int8()),
        "u16": column(2**16 - 1, 1, pa.uint16()),
        "i32": column(2**31 - 1, 7, pa.int32()),
        "u32": column(2**32 - 1, 1, pa.uint32()),
        "i64": column(2**63 - 1, -(2**63), pa.int64()),
        "u64": column(2**64 - 1, 1, pa.uint64()),
        "f32": column(0.25, 0.1, pa.float32()),
        "f64": column(1e23, 1.0, pa.float64()),
        "price": column(Decimal("9999999.99"), Decimal("-0.50"), pa.decimal128(9, 2)),
        "wide": column(Decimal("1.5"), Decimal("-0.25"), pa.decimal256(60, 45)),
        "flag": column(True, False, pa.bool_()),
        "day": column(2_932_896, -1, pa.date32()),
        "clock": column(86_399_999_999, 0, pa.time64("us")),
        "local": column(1_710_079_507_123_456, -1, pa.timestamp("us")),
        "id": column(UUID(int=2**128 - 1).bytes, UUID(int=1).bytes, pa.uuid()),
        "code": column("007", "1", pa.string()),
    }
)
write("typed.parquet", typed)
write("typed-no-rows.parquet", typed.slice(0, 0))
write("typed-int96.parquet", typed.select(["t", "i8"]), use_deprecated_int96_timestamps=True)
# The same names with other types.
other = {"i8": [200], "u64": [-1], "i32": [7.0], "price": [Decimal("0.125")], "day": [1], "flag": [None]}
write("typed-other.parquet", pa.table({"t": times[:1], **other}))
