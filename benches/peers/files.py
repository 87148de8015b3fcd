#!/usr/bin/env python3
"""Windows over event files with DuckDB and Polars. Needs: pip install duckdb polars numpy.

files.py make DIR [ROWS [SEED]]      writes DIR/events.{csv,jsonl,parquet}
files.py duckdb|polars JOB IN OUT    runs JOB (tumble, slide or session) and writes OUT as CSV
files.py same A B                    fails unless two results have the same rows
files.py measure COMMAND...          runs COMMAND, and prints its seconds and its peak memory in bytes

Every job reports count and sum(bytes) per key and window.
"""

# mypy: disable-error-code="import-not-found"
import os
import sys
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from polars import LazyFrame

QUERIES = {
    "tumble": """
        SELECT page, time_bucket(INTERVAL 10 SECOND, time) AS window_start,
               window_start + INTERVAL 10 SECOND AS window_end, count(*) AS count, sum(bytes) AS sum_bytes
        FROM events GROUP BY ALL""",
    "slide": """
        WITH slices AS (SELECT page, time_bucket(INTERVAL 1 SECOND, time) AS slice, count(*) n, sum(bytes) b
                        FROM events GROUP BY ALL)
        SELECT page, slice - to_seconds(back) AS window_start, window_start + INTERVAL 60 SECOND AS window_end,
               sum(n) AS count, sum(b) AS sum_bytes
        FROM slices, range(60) r(back) GROUP BY ALL""",
    "session": """
        WITH marked AS (SELECT user, time, bytes,
                 coalesce(time - lag(time) OVER (PARTITION BY user ORDER BY time) > INTERVAL 2 SECOND, true) AS opens
                 FROM events),
             numbered AS (SELECT *, sum(opens::INT) OVER (PARTITION BY user ORDER BY time) AS session FROM marked)
        SELECT user, min(time) AS window_start, max(time) + INTERVAL 2 SECOND AS window_end,
               count(*) AS count, sum(bytes) AS sum_bytes
        FROM numbered GROUP BY user, session""",
}


def make(folder: Path, rows: int, seed: int) -> None:
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(seed)
    millis = 1_767_225_601_000 + np.arange(rows) // 100 - rng.integers(0, 1000, rows)
    events = pl.DataFrame(
        {
            "time": millis,
            "user": rng.integers(0, 100_000, rows),
            "page": rng.integers(0, 1000, rows),
            "bytes": rng.integers(0, 100_000, rows),
        }
    )
    events = events.with_columns(
        pl.col("time").cast(pl.Datetime("ms", "UTC")),
        user=pl.format("user-{}", "user"),
        page=pl.format("/page/{}", "page"),
    )
    folder.mkdir(parents=True, exist_ok=True)
    events.write_parquet(folder / "events.parquet")
    text = events.with_columns(pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"))
    text.write_csv(folder / "events.csv")
    text.write_ndjson(folder / "events.jsonl")


def scan_duckdb(source: str) -> str:
    columns = "columns={time: 'TIMESTAMP', user: 'VARCHAR', page: 'VARCHAR', bytes: 'BIGINT'}"
    scan = {
        ".csv": f"read_csv('{source}', header=true, {columns})",
        ".jsonl": f"read_ndjson('{source}', {columns})",
        ".parquet": f"(SELECT * REPLACE (make_timestamp(epoch_us(time)) AS time) FROM '{source}')",
    }
    return scan[Path(source).suffix]


def run_duckdb(job: str, source: str, target: str) -> None:
    import duckdb

    duckdb.sql(f"CREATE VIEW events AS FROM {scan_duckdb(source)}")
    duckdb.sql(f"COPY ({QUERIES[job]}) TO '{target}'")


def scan_polars(source: str) -> "LazyFrame":
    import polars as pl

    scan = {".csv": pl.scan_csv, ".jsonl": pl.scan_ndjson, ".parquet": pl.scan_parquet}[Path(source).suffix]
    events, time = scan(source), pl.col("time")
    if not source.endswith(".parquet"):
        events = events.with_columns(time.str.to_datetime("%Y-%m-%dT%H:%M:%S%.3fZ", time_unit="ms", cache=False))
    return events


def run_polars(job: str, source: str, target: str) -> None:
    import polars as pl

    events, time, start = scan_polars(source), pl.col("time"), pl.col("window_start")
    totals = {"count": pl.len(), "sum_bytes": pl.sum("bytes")}
    if job == "tumble":
        result = events.group_by("page", window_start=time.dt.truncate("10s")).agg(**totals)
        result = result.with_columns(window_end=start + pl.duration(seconds=10))
    elif job == "slide":
        slices = events.group_by("page", slice=time.dt.truncate("1s")).agg(**totals)
        result = (
            slices.join(pl.LazyFrame({"back": range(60)}), how="cross")
            .group_by("page", window_start=pl.col("slice") - pl.duration(seconds="back"))
            .agg(pl.sum("count"), pl.sum("sum_bytes"))
            .with_columns(window_end=start + pl.duration(seconds=60))
        )
    else:
        gap, user = pl.duration(seconds=2), pl.col("user")
        opens = ((time.diff() > gap) | (user != user.shift())).fill_null(True)
        result = (
            events.with_columns(user.cast(pl.Categorical))
            .sort(user.to_physical(), "time")
            .with_columns(session=opens.cum_sum())
            .group_by("session")
            .agg(user.first(), window_start=time.min(), window_end=time.max() + gap, **totals)
            .drop("session")
        )
    result.sink_csv(target)


def check_same(ours: str, theirs: str) -> None:
    import duckdb

    duckdb.sql("SET TimeZone = 'UTC'")
    times = "epoch_ms(window_start::TIMESTAMPTZ), epoch_ms(window_end::TIMESTAMPTZ)"
    a, b = (f"SELECT #1, {times}, count, sum_bytes FROM '{path}'" for path in (ours, theirs))
    differing = duckdb.sql(f"({a} EXCEPT ALL {b}) UNION ALL ({b} EXCEPT ALL {a}) LIMIT 3").fetchall()
    if differing:
        sys.exit(f"{ours} and {theirs} differ: {differing}")


def measure(command: list[str]) -> None:
    start = perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    print(perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


if __name__ == "__main__":
    tool, *rest = sys.argv[1:]
    if tool == "make":
        make(Path(rest[0]), int(rest[1]) if rest[1:] else 10_000_000, int(rest[2]) if rest[2:] else 0)
    elif tool == "same":
        check_same(*rest)
    elif tool == "measure":
        measure(rest)
    else:
        {"duckdb": run_duckdb, "polars": run_polars}[tool](*rest)
