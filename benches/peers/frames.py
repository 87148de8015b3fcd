#!/usr/bin/env python3
"""Times the Python package beside Polars and DuckDB, on a table in memory. Usage: frames.py [ROWS [ROUNDS [JOB...]]]

Needs: pip install ./crates/transom-python duckdb polars pyarrow numpy. Transom and Polars read a Polars DataFrame, and
DuckDB a table of its own. All three give a DataFrame, with the same rows. Polars counts with its faster engine.
"""

# mypy: disable-error-code="import-not-found"
import sys
from collections.abc import Callable
from functools import partial
from statistics import median

import duckdb
import files
import per_row
import polars as pl

import transom

TOTALS = ["count", "sum(bytes)"]
OURS: dict[str, Callable[[pl.DataFrame], transom.Result]] = {
    "tumble": lambda df: transom.tumble(df, "10s", key="page", aggregate=TOTALS),
    "session": lambda df: transom.session(df, "2s", key="user", aggregate=TOTALS),
    "labels": lambda df: transom.session(df, "2s", key="user", aggregate=TOTALS, emit="rows"),
}
QUERIES = files.QUERIES | per_row.QUERIES


def run_transom(job: str, events: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(OURS[job](events))


def run_polars(job: str, events: pl.DataFrame, engine: str) -> pl.DataFrame:
    plan = per_row.plan_polars if job == "labels" else files.plan_polars
    return plan(job, events.lazy()).collect(engine=engine)


def run_duckdb(job: str, database: duckdb.DuckDBPyConnection) -> pl.DataFrame:
    return database.sql(QUERIES[job]).pl()


def digest(job: str, result: pl.DataFrame) -> object:
    """The number of rows, and a checksum that does not depend on their order."""
    numbers = pl.col("window_start", "window_end").dt.epoch("ms"), pl.col("count", "sum_bytes").cast(pl.Int64)
    rows = result.select(pl.col("page" if job == "tumble" else "user").cast(pl.String), *numbers)
    return len(rows), rows.hash_rows().sum()


def main(rows: int, rounds: int, jobs: list[str]) -> None:
    events = files.events(rows, seed=0).with_columns(pl.col("time").dt.replace_time_zone(None))
    database = duckdb.connect()
    database.sql("SET enable_progress_bar = false")
    database.from_arrow(events.to_arrow()).create("events")
    print("| Job | Transom | Polars | DuckDB | × the faster |\n|---|--:|--:|--:|--:|")
    for job in jobs:
        in_polars = [partial(run_polars, job, events, engine) for engine in ("in-memory", "streaming")]
        runs = [partial(run_transom, job, events), *in_polars, partial(run_duckdb, job, database)]
        if len({digest(job, run()) for run in runs}) > 1:
            sys.exit(f"the results of {job} differ")
        times = [(ours, min(polars), duck) for ours, *polars, duck in per_row.in_turn(rounds, [*runs])]
        seconds = " | ".join(f"{median(column):.2f} s" for column in zip(*times, strict=True))
        print(f"| `{job}` | {seconds} | {median(min(b, c) / a for a, b, c in times):.1f} |", flush=True)
    small = per_row.in_turn(200, [partial(run_transom, job, events[:1000]) for job in jobs])
    for job, column in zip(jobs, zip(*small, strict=True), strict=True):
        print(f"{job} on 1,000 rows: {median(column) * 1000:.2f} ms")


if __name__ == "__main__":
    arguments = sys.argv[1:]
    main(int(arguments[0]) if arguments else 10**7, int(arguments[1]) if arguments[1:] else 3, arguments[2:] or [*OURS])
