#!/usr/bin/env python3
"""Times the jobs that work for each row. Usage: per_row.py TRANSOM DIR ROUNDS [JOB...]

DIR is what `files.py make` wrote. `expressions` gives what a filter or an expression adds to a job.
`rolling` and `labels` run beside DuckDB and Polars, whose times leave out starting Python.
"""

# mypy: disable-error-code="import-not-found"
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import TYPE_CHECKING

from files import scan_duckdb, scan_polars

if TYPE_CHECKING:
    from polars import LazyFrame

TOTALS = ["-a", "count", "-a", "sum(bytes)"]
EXPRESSIONS = {
    "--where 'bytes >= 10000'": [*TOTALS, "--where", "bytes >= 10000"],
    "-a 'sum(bytes * 8)'": ["-a", "count", "-a", "sum(bytes * 8)"],
    "-a 'sum(bytes / 1000)'": ["-a", "count", "-a", "sum(bytes / 1000)"],
    "--where \"page not like '%7'\"": [*TOTALS, "--where", "page not like '%7'"],
}
JOBS = {
    "rolling": ["rolling", "60s", "-k", "page"],
    "labels": ["session", "2s", "-k", "user", "--emit", "rows"],
}
QUERIES = {
    "rolling": """
        SELECT page, time - INTERVAL 60 SECOND AS window_start, time AS window_end,
               count(*) OVER w AS count, sum(bytes) OVER w AS sum_bytes
        FROM events
        WINDOW w AS (PARTITION BY page ORDER BY time RANGE INTERVAL 59999 MILLISECOND PRECEDING)""",
    "labels": """
        WITH marked AS (SELECT *,
                 coalesce(time - lag(time) OVER (PARTITION BY user ORDER BY time) > INTERVAL 2 SECOND, true) AS opens
                 FROM (SELECT *, row_number() OVER () AS line FROM events)),
             numbered AS (SELECT *, sum(opens::INT) OVER (PARTITION BY user ORDER BY time) AS session FROM marked)
        SELECT time, user, page, bytes, min(time) OVER w AS window_start,
               max(time) OVER w + INTERVAL 2 SECOND AS window_end,
               count(*) OVER w AS count, sum(bytes) OVER w AS sum_bytes
        FROM numbered WINDOW w AS (PARTITION BY user, session) ORDER BY line""",
}


def run_duckdb(job: str, source: str, target: str) -> None:
    import duckdb

    duckdb.sql(f"CREATE OR REPLACE VIEW events AS FROM {scan_duckdb(source)}")
    duckdb.sql(f"COPY ({QUERIES[job]}) TO '{target}'")


def plan_polars(job: str, events: "LazyFrame") -> "LazyFrame":
    import polars as pl

    time = pl.col("time")
    if job == "rolling":
        result = events.with_columns(one=pl.lit(1)).select(
            "page",
            window_start=time - pl.duration(seconds=60),
            window_end=time,
            count=pl.col("one").rolling_sum_by("time", "60s").over("page"),
            sum_bytes=pl.col("bytes").rolling_sum_by("time", "60s").over("page"),
        )
    else:
        gap, code = pl.duration(seconds=2), pl.col("code")
        result = (
            events.with_row_index("line")
            .with_columns(code=pl.col("user").cast(pl.Categorical).to_physical())
            .sort(code, "time")
            .with_columns(session=((time.diff() > gap) | (code != code.shift())).fill_null(True).cum_sum())
            .with_columns(
                window_start=time.min().over("session"),
                window_end=time.max().over("session") + gap,
                count=pl.len().over("session"),
                sum_bytes=pl.sum("bytes").over("session"),
            )
            .sort("line")
            .drop("line", "code", "session")
        )
    return result


def run_polars(job: str, source: str, target: str) -> None:
    plan_polars(job, scan_polars(source)).sink_csv(target)


def digest(path: str) -> object:
    """The number of rows, and a checksum that does not depend on their order."""
    import duckdb

    duckdb.sql("SET TimeZone = 'UTC'")
    times = "epoch_ms(window_start::TIMESTAMPTZ), epoch_ms(window_end::TIMESTAMPTZ)"
    return duckdb.sql(f"SELECT count(*), sum(hash(page, {times}, count, sum_bytes)) FROM '{path}'").fetchall()


def in_turn(rounds: int, runs: list[Callable[[], object]]) -> list[list[float]]:
    """The seconds of each run in each round."""

    def seconds(run: Callable[[], object]) -> float:
        start = perf_counter()
        run()
        return perf_counter() - start

    return [[seconds(run) for run in runs] for _ in range(rounds)]


def main(transom: str, folder: Path, rounds: int, jobs: list[str], scratch: Path) -> None:
    def ours(source: str, arguments: list[str]) -> Callable[[], object]:
        command = [transom, *arguments, source, "-t", "time", "-q", "-o", str(scratch / "transom.csv")]
        return partial(subprocess.run, command, check=True)

    for source in (folder / "events.csv", folder / "events.parquet"):
        for name, arguments in EXPRESSIONS.items() if "expressions" in jobs else []:
            pair = [ours(str(source), ["tumble", "10s", "-k", "page", *more]) for more in (TOTALS, arguments)]
            print(f"{source.name} {name}: {median(b / a for a, b in in_turn(3 * rounds, pair)) - 1:+.0%}", flush=True)
        for job in JOBS.keys() & jobs:
            outputs = [str(scratch / f"{name}.csv") for name in ("transom", "duckdb", "polars")]
            peers = [
                partial(run_duckdb, job, str(source), outputs[1]),
                partial(run_polars, job, str(source), outputs[2]),
            ]
            times = in_turn(rounds, [ours(str(source), JOBS[job] + TOTALS), *peers])
            if any(digest(output) != digest(outputs[0]) for output in outputs[1:]):
                sys.exit(f"the results of {job} differ")
            medians = "Transom {:.2f} s, DuckDB {:.2f} s, Polars {:.2f} s".format(
                *map(median, zip(*times, strict=True))
            )
            print(f"{source.name} {job}: {medians}; {median(min(b, c) / a for a, b, c in times):.1f}x", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:] or ["expressions", *JOBS], Path(temporary))
