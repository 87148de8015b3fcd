#!/usr/bin/env python3
"""Times the command beside DuckDB on jobs drawn at random. Needs: pip install duckdb polars numpy.

drawn.py TRANSOM DIR plain|wide FIRST_SEED COUNT ROWS ROUNDS

Each seed draws a format, an order of rows, keys, a window and aggregates. A wide job may also have expressions, a
cumulating or rolling window, a top, a watermark and updates. DIR keeps the inputs. Both sides write the same sorted
CSV, in turn, and the results are compared. DuckDB's time is that of its query alone, without starting Python.
"""

# mypy: disable-error-code="import-not-found"
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import geometric_mean, median
from time import perf_counter

import duckdb

START, HOUR = 1_767_225_600_000, 3_600_000
# How far out of order the rows of each kind of input are, in milliseconds.
DISORDER = {"sorted": 0, "nearly": 30_000, "shuffled": 1000 * HOUR}
COLUMNS = {
    "time": "TIMESTAMP",
    "region": "VARCHAR",
    "page": "VARCHAR",
    "device": "BIGINT",
    "visitor": "VARCHAR",
    "bytes": "BIGINT",
    "price": "DECIMAL(18,2)",
}
KEYS = [[], ["region"], ["page"], ["device"], ["visitor"], ["region", "page"], ["device", "region"]]
FILTERS = ["bytes >= 10000", "page NOT LIKE '%7'", "price > 20 AND region <> 'region-3'", "device % 4 IN (0, 1, 2)"]

# Our aggregates and DuckDB's. It can put the simple ones together from slices.
SIMPLE = {name: name for name in ["sum(bytes)", "sum(price)", "min(price)", "max(bytes)"]} | {"count": "count(*)"}
OTHER = {
    "avg(price)": "avg(price)",
    "stddev(bytes)": "stddev(bytes)",
    "first(page)": "arg_min(page, time)",
    "last(region)": "arg_max(region, time)",
    "distinct(device)": "count(DISTINCT device)",
    "distinct(page)": "count(DISTINCT page)",
    "quantile(bytes,0.95)": "quantile_disc(bytes, 0.95)",
}
WIDE_SIMPLE = {name: name for name in ["sum(price * bytes)", "max(bytes // 1000)", "count_if(bytes > 90000)"]}
WIDE_OTHER = {
    "duration": "(epoch_ms(max(time)) - epoch_ms(min(time))) / 1000",
    "sum(price * bytes) / sum(bytes)": "sum(price * bytes) / nullif(sum(bytes), 0)",
    "avg(bytes) FILTER (WHERE price < 250)": "avg(bytes) FILTER (WHERE price < 250)",
}


@dataclass
class Job:
    source: str
    options: list[str]
    query: str


def make(path: Path, rows: int) -> None:
    """Six hours of events at different milliseconds. Pages and devices are skewed; most visitors come a few times."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(rows)
    millis = np.sort(rng.choice(6 * HOUR, rows, replace=rows > 6 * HOUR))
    events = pl.DataFrame(
        {
            "time": START + millis,
            "region": rng.integers(0, 12, rows),
            "page": (2000 * rng.random(rows) ** 3).astype(np.int64),
            "device": (50_000 * rng.random(rows) ** 3).astype(np.int64),
            "visitor": millis // 20 + rng.integers(0, 5000, rows),
            "bytes": rng.integers(0, 100_000, rows),
            "price": rng.integers(1, 50_000, rows),
        }
    )
    events = events.with_columns(
        pl.col("time").cast(pl.Datetime("ms")),
        region=pl.format("region-{}", "region"),
        page=pl.format("/shop/item/{}", "page"),
        visitor=pl.col("visitor").hash(1).cast(pl.String),
        price=(pl.col("price").cast(pl.Decimal(18, 2)) / 100).cast(pl.Decimal(18, 2)),
    )
    events = events[np.argsort(millis + rng.random(rows) * DISORDER[path.stem], kind="stable")]
    if path.suffix == ".parquet":
        events.write_parquet(path)
        return
    text = events.with_columns(pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"))
    if path.suffix == ".csv":
        text.write_csv(path)
    else:
        text.with_columns(pl.col("price").cast(pl.Float64)).write_ndjson(path)


def draw_window(rng: Random, kind: str, keys: list[str], aggregates: list[str]) -> tuple[list[str], str]:
    """The command's window, and a query of `kept` for the keys, the bounds `s` and `e`, and `a0`, `a1` and so on."""
    listed = "".join(f"{key}, " for key in keys)
    results = ", ".join(f"{sql} a{at}" for at, sql in enumerate(aggregates))
    by_key = f"PARTITION BY {', '.join(keys or ['0'])} ORDER BY time"
    if kind == "tumble":
        size = rng.choice([10, 60, 600, 3600])
        bounds = f"time_bucket(INTERVAL {size} SECOND, time) s, s + INTERVAL {size} SECOND e"
        return [f"{size}s"], f"SELECT {listed} {bounds}, {results} FROM kept GROUP BY ALL"
    if kind == "rolling":
        size = rng.choice([10, 600])
        results = ", ".join(f"{sql} OVER w a{at}" for at, sql in enumerate(aggregates))
        query = f"""SELECT {listed} time - INTERVAL {size} SECOND s, time e, {results} FROM kept
                    WINDOW w AS ({by_key} RANGE INTERVAL {size * 1000 - 1} MILLISECOND PRECEDING)"""
        return [f"{size}s"], query
    if kind == "session":
        gap = rng.choice([5, 60, 1800])
        opens = f"coalesce(time - lag(time) OVER ({by_key}) > INTERVAL {gap} SECOND, true)"
        query = f"""SELECT {listed} min(time) s, max(time) + INTERVAL {gap} SECOND e, {results}
                    FROM (SELECT *, sum(opens::INT) OVER ({by_key}) visit FROM (SELECT *, {opens} opens FROM kept))
                    GROUP BY {listed} visit"""
        return [f"{gap}s"], query
    step, steps = rng.choice([60, 600]), rng.choice([3, 6, 15])
    length = f"INTERVAL {step * steps} SECOND"
    bounds = f"slice - to_seconds({step} * n) s, s + {length} e"
    if kind == "cumulate":
        bounds = f"time_bucket({length}, slice, TIMESTAMP 'epoch') s, s + to_seconds({step} * (n + 1)) e"
    merged = ", ".join(f"{sql[:3].replace('cou', 'sum')}(a{at}) a{at}" for at, sql in enumerate(aggregates))
    slices = f"SELECT {listed} time_bucket(INTERVAL {step} SECOND, time) slice, {results} FROM kept GROUP BY ALL"
    reaches = "WHERE e > slice" if kind == "cumulate" else ""
    query = f"SELECT {listed} {bounds}, {merged} FROM ({slices}), range({steps}) r(n) {reaches} GROUP BY ALL"
    return [f"{step * steps}s", "--every", f"{step}s"], query


def draw(seed: int, is_wide: bool, has_ties: bool) -> Job:
    """If the input `has_ties`, DuckDB's first and last rows are arbitrary, and so are not asked for."""
    rng = Random(seed)
    order, suffix = rng.choice(list(DISORDER)), rng.choice(["csv", "parquet", "parquet", "jsonl"])
    kind = rng.choice(["tumble", "tumble", "slide", "session"] + ["cumulate", "rolling"] * is_wide)
    keys = rng.choice({"tumble": KEYS, "session": KEYS[2:]}.get(kind, KEYS[:4]))
    choices = SIMPLE | (WIDE_SIMPLE if is_wide else {})
    if kind in ("tumble", "session"):
        choices |= OTHER | (WIDE_OTHER if is_wide else {})
    choices = {name: sql for name, sql in choices.items() if not (has_ties and sql.startswith("arg_"))}
    names = rng.sample(sorted(choices), rng.randint(1, 4))
    window, query = draw_window(rng, kind, keys, [choices[name] for name in names])
    options = [kind, *window, *(f"-k{key}" for key in keys), *(f"-aa{at}={name}" for at, name in enumerate(names))]

    where, rank = "true", keys
    if is_wide and rng.random() < 0.4:
        where = rng.choice(FILTERS)
        options.append(f"--where={where}")
    if is_wide and kind == "tumble" and keys and names[0] in SIMPLE and rng.random() < 0.5:
        options += ["--top=3", "--by=a0"]
        rank = ["a0 DESC", *keys]
        query = f"FROM ({query}) QUALIFY row_number() OVER (PARTITION BY e ORDER BY {', '.join(rank)}) <= 3"
    elif is_wide and order != "shuffled" and rng.random() < 0.6:
        options += ["--max-delay=31s", *rng.choice([[], ["--emit=updates"] * (kind != "rolling")])]
    query = f"WITH kept AS (FROM events WHERE {where}) {query} ORDER BY {', '.join(['e', *rank])}"
    return Job(f"{order}.{suffix}", options, query)


def run_duckdb(job: Job, source: Path, target: Path) -> float:
    scan = {
        ".csv": f"read_csv('{source}', header=true, columns={COLUMNS})",
        ".jsonl": f"read_ndjson('{source}', columns={COLUMNS})",
        ".parquet": f"'{source}'",
    }
    with duckdb.connect() as database:
        database.sql(f"SET enable_progress_bar = false; CREATE VIEW events AS FROM {scan[source.suffix]}")
        start = perf_counter()
        database.sql(f"COPY ({job.query}) TO '{target}'")
        return perf_counter() - start


def run_transom(program: str, job: Job, source: Path, target: Path) -> float:
    start = perf_counter()
    subprocess.run([program, *job.options, source, "-t", "time", "-q", "-o", target], check=True)
    return perf_counter() - start


def count_differences(job: Job, ours: Path, theirs: Path) -> int:
    """The rows that only one side has, or whose values differ. A quantile may be 0.5% off."""
    same_window = [f"o.{option[2:]} = t.{option[2:]}" for option in job.options if option.startswith("-k")]
    same_window += ["o.window_start::TIMESTAMP = t.s::TIMESTAMP", "o.window_end::TIMESTAMP = t.e::TIMESTAMP"]
    same_values = []
    for name, function in (option[2:].split("=", 1) for option in job.options if option.startswith("-a")):
        error = 0.0051 if function.startswith("quantile") else 1e-9
        a, b = (f"try_cast({side}.{name} AS DOUBLE)" for side in "ot")
        is_close = f"coalesce(abs({a} - {b}) <= {error} * abs({b}), false)"
        same_values.append(f"(o.{name} IS NOT DISTINCT FROM t.{name} OR {is_close})")
    query = f"""SELECT count(*) FROM read_csv('{ours}', all_varchar=true) o
                FULL JOIN read_csv('{theirs}', all_varchar=true) t ON {" AND ".join(same_window)}
                WHERE o.window_start IS NULL OR t.s IS NULL OR NOT ({" AND ".join(same_values)})"""
    return int(duckdb.sql(query).fetchall()[0][0])


def main(program: str, folder: Path, is_wide: bool, seeds: range, rows: int, rounds: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    duckdb.sql("SET enable_progress_bar = false")
    ours, theirs, ratios, wrong = folder / "transom.out.csv", folder / "duckdb.out.csv", [], 0
    for seed in seeds:
        job = draw(seed, is_wide, has_ties=rows > 6 * HOUR)
        source = folder / job.source
        if not source.exists():
            make(source, rows)
        times = [(run_duckdb(job, source, theirs), run_transom(program, job, source, ours)) for _ in range(rounds)]
        ratios.append(median(peer / own for peer, own in times))
        differing = count_differences(job, ours, theirs)
        wrong += differing > 0
        line = f"{seed:>6} {ratios[-1]:5.2f}x {median(own for _, own in times):6.3f} s  {job.source}"
        print(line, shlex.join(job.options) + f"  {differing} ROWS DIFFER" * (differing > 0), flush=True)
    print(f"mean {geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x, {wrong} of {len(ratios)} differ")
    sys.exit(wrong > 0)


if __name__ == "__main__":
    if len(sys.argv) != 8:
        sys.exit(__doc__)
    first, count, rows, rounds = map(int, sys.argv[4:])
    main(sys.argv[1], Path(sys.argv[2]) / str(rows), sys.argv[3] == "wide", range(first, first + count), rows, rounds)
