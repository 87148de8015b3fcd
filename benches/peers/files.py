#!/usr/bin/env python3
"""Windows over event files with DuckDB, Polars and ClickHouse. Needs: pip install duckdb polars chdb numpy.

files.py make DIR [ROWS [SEED]]                 writes DIR/events.{csv,jsonl,parquet}
files.py duckdb|polars|clickhouse JOB IN OUT    runs JOB (tumble, slide or session) and writes OUT as CSV
files.py measure COMMAND...                     runs COMMAND
files.py same A B                               fails unless two results have the same rows

Every job reports count and sum(bytes) per key and window. A run prints its seconds and its peak memory. A peer's
seconds are those of its query, without starting Python or the peer.
"""

# mypy: disable-error-code="import-not-found"
import json
import os
import resource
import sys
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from polars import DataFrame, LazyFrame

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

CLICKHOUSE = {
    "tumble": """
        SELECT page, toStartOfInterval(time, INTERVAL 10 SECOND) AS window_start,
               window_start + INTERVAL 10 SECOND AS window_end, count() AS count, sum(bytes) AS sum_bytes
        FROM {events} GROUP BY page, window_start""",
    "slide": """
        SELECT page, slice - back AS window_start, window_start + 60 AS window_end, sum(n) AS count, sum(b) AS sum_bytes
        FROM (SELECT page, toDateTime(time) AS slice, count() n, sum(bytes) b FROM {events} GROUP BY page, slice)
        ARRAY JOIN range(60) AS back GROUP BY page, window_start""",
    "session": """
        SELECT user, fromUnixTimestamp64Milli(visit[1].1) AS window_start,
               fromUnixTimestamp64Milli(visit[-1].1 + 2000) AS window_end,
               length(visit) AS count, arraySum(visit.2) AS sum_bytes
        FROM (SELECT user, arraySort(row -> row.1, groupArray((toUnixTimestamp64Milli(time), bytes))) AS hits
              FROM {events} GROUP BY user)
        ARRAY JOIN arraySplit((hit, step) -> step > 2000, hits, arrayDifference(hits.1)) AS visit""",
}


def events(rows: int, seed: int) -> "DataFrame":
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(seed)
    millis = 1_767_225_601_000 + np.arange(rows) // 100 - rng.integers(0, 1000, rows)
    numbers = {
        "time": millis,
        "user": rng.integers(0, 100_000, rows),
        "page": rng.integers(0, 1000, rows),
        "bytes": rng.integers(0, 100_000, rows),
    }
    return pl.DataFrame(numbers).with_columns(
        pl.col("time").cast(pl.Datetime("ms", "UTC")),
        user=pl.format("user-{}", "user"),
        page=pl.format("/page/{}", "page"),
    )


def make(folder: Path, rows: int, seed: int) -> None:
    typed = events(rows, seed)
    folder.mkdir(parents=True, exist_ok=True)
    typed.write_parquet(folder / "events.parquet")
    text = typed.with_columns(typed["time"].dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"))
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


def plan_polars(job: str, events: "LazyFrame") -> "LazyFrame":
    import polars as pl

    time, start = pl.col("time"), pl.col("window_start")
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
    return result


def run_polars(job: str, source: str, target: str) -> None:
    plan_polars(job, scan_polars(source)).sink_csv(target)


def run_clickhouse(job: str, source: str, target: str) -> None:
    import chdb

    form = {".csv": "CSVWithNames", ".jsonl": "JSONEachRow", ".parquet": "Parquet"}[Path(source).suffix]
    events = f"file('{source}', {form}, 'time DateTime64(3, \\'UTC\\'), user String, page String, bytes Int64')"
    settings = "SETTINGS engine_file_truncate_on_insert = 1, date_time_input_format = 'best_effort'"
    chdb.query(
        f"INSERT INTO FUNCTION file('{target}', CSVWithNames) {CLICKHOUSE[job].format(events=events)} {settings}"
    )


def check_same(ours: str, theirs: str) -> None:
    """Flink's results have no header, and those of Polars have their columns in another order."""
    import duckdb

    def rows(path: str) -> str:
        names = "names = ['key', 'window_start', 'window_end', 'count', 'sum_bytes']"
        source = f"read_csv('{path}', header = false, {names})" if path.endswith("*") else f"'{path}'"
        times = "epoch_ms(window_start::TIMESTAMPTZ), epoch_ms(window_end::TIMESTAMPTZ)"
        return f"SELECT #1, {times}, count, sum_bytes FROM {source}"

    duckdb.sql("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    a, b = rows(ours), rows(theirs)
    differing = duckdb.sql(f"({a} EXCEPT ALL {b}) UNION ALL ({b} EXCEPT ALL {a}) LIMIT 3").fetchall()
    if differing:
        sys.exit(f"{ours} and {theirs} differ: {differing}")


def report(seconds: float, usage: resource.struct_rusage) -> None:
    print(json.dumps({"seconds": seconds, "bytes": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)}))


def measure(command: list[str]) -> None:
    start = perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    report(perf_counter() - start, usage)


def measure_peer(peer: str, job: str, source: str, target: str) -> None:
    # The engine of ClickHouse runs while a connection is open.
    started = {
        "duckdb": lambda: import_module("duckdb").sql("SET enable_progress_bar = false"),
        "polars": lambda: import_module("polars").select(),
        "clickhouse": lambda: import_module("chdb").connect(),
    }[peer]()
    start = perf_counter()
    {"duckdb": run_duckdb, "polars": run_polars, "clickhouse": run_clickhouse}[peer](job, source, target)
    report(perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF))
    del started


if __name__ == "__main__":
    tool, *rest = sys.argv[1:]
    if tool == "make":
        make(Path(rest[0]), int(rest[1]) if rest[1:] else 10_000_000, int(rest[2]) if rest[2:] else 0)
    elif tool == "same":
        check_same(*rest)
    elif tool == "measure":
        measure(rest)
    else:
        measure_peer(tool, *rest)
