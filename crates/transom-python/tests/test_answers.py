"""Each function and each kind of input gives the command's answers."""

import shlex
from collections.abc import Callable
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Any
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import transom

Command = Callable[..., pa.Table]


def read_with_duckdb(path: Path) -> object:
    """A relation gives its times in the connection's zone, which is by default the machine's."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": "false"})
    connection.execute("SET TimeZone = 'UTC'")
    return connection.read_csv(str(path))


INPUTS: dict[str, Callable[[Path], Any]] = {
    "path": lambda path: path,
    "pandas": lambda path: pd.read_csv(path, parse_dates=["time"]),
    "pandas with text times": pd.read_csv,
    "polars": lambda path: pl.read_csv(path, try_parse_dates=True),
    "pyarrow": pyarrow.csv.read_csv,
    "duckdb": read_with_duckdb,
}

JOBS: dict[str, Callable[[Any], transom.Result]] = {
    "session 30m -k client -a count -a duration --where 'status < 400'": lambda data: transom.session(
        data, "30m", key="client", aggregate=["count", "duration"], where="status < 400"
    ),
    "session 10m --max-length 15m -k client -a 'min(time)' -a 'list(path)' --having 'count(*) > 2'": lambda data: (
        transom.session(
            data,
            timedelta(minutes=10),
            max_length="15m",
            key="client",
            aggregate=["min(time)", "list(path)"],
            having="count(*) > 2",
        )
    ),
    "tumble 1h -k path -a count -a 'b=sum(bytes)' --top 2 --by b --offset=-15m": lambda data: transom.tumble(
        data, "1h", key="path", aggregate=["count", "b=sum(bytes)"], top=2, by="b", offset=timedelta(minutes=-15)
    ),
    "tumble 1d --tz America/Denver --where 'bytes > 9' --where \"time > '2026-03-02 05:00'\"": lambda data: (
        transom.tumble(
            data, timedelta(days=1), tz=ZoneInfo("America/Denver"), where=["bytes > 9", "time > '2026-03-02 05:00'"]
        )
    ),
    "tumble 20m -k path -a 'max(bytes)' --fill-empty=all --fill previous": lambda data: transom.tumble(
        data, "20m", key="path", aggregate="max(bytes)", fill_empty="all", fill="previous"
    ),
    "tumble 1h --max-delay 1h --early-count 7 --early-every 25m --allowed-lateness 1m --emit changelog": lambda data: (
        transom.tumble(
            data, "1h", max_delay="1h", early_count=7, early_every="25m", allowed_lateness="1m", emit="changelog"
        )
    ),
    "slide 2h --every 30m -k client -k 'ok=status<400' --fill-empty": lambda data: transom.slide(
        data, "2h", "30m", key=["client", "ok=status<400"], fill_empty=True, workers=2, memory="1MB"
    ),
    "cumulate 1d --every 2h -a 'avg(bytes)'": lambda data: transom.cumulate(data, "1d", "2h", aggregate="avg(bytes)"),
    "rolling 5m -k client -a 'p90(bytes)'": lambda data: transom.rolling(
        data, "5m", key="client", aggregate="p90(bytes)"
    ),
    "count 50 -k path -a 'last(client)'": lambda data: transom.count(data, 50, key="path", aggregate="last(client)"),
}


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("job", JOBS)
def test_a_job_gives_the_commands_rows(job: str, kind: str, access: Path, command: Command) -> None:
    expected = command(*shlex.split(job), access)
    result = JOBS[job](INPUTS[kind](access))
    assert result.to_arrow().to_pylist() == expected.to_pylist()
    assert result.counts.written == len(result) == len(expected) > 0


def events(rows: int, seed: int) -> pa.Table:
    """Rows out of order, with equal times and null keys, in batches of uneven sizes."""
    rng = Random(seed)
    table = pa.table(
        {
            "time": pa.array([10 * (n - rng.randrange(60)) for n in range(rows)], pa.timestamp("ms", "UTC")),
            "user": [
                rng.choice([None, "ada", "bob", "a name of more than 16 bytes", str(n // 50)]) for n in range(rows)
            ],
            "amount": [rng.choice([None, *range(20)]) for _ in range(rows)],
        }
    )
    cuts = [0, *sorted(rng.sample(range(rows), 6)), rows]
    return pa.concat_tables(table.slice(start, end - start) for start, end in pairwise(cuts))


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("kind", ["session", "tumble", "rolling"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"key": "user", "where": "amount > 3", "having": "count(*) > 1"},
        {"key": "user,half=amount / 2"},
        {"key": "user", "max_delay": "200ms"},
    ],
    ids=str,
)
def test_labelled_rows_are_the_commands(
    kind: str, options: dict[str, str], workers: int, command: Command, tmp_path: Path
) -> None:
    table, path = events(3000, workers), tmp_path / "events.parquet"
    pyarrow.parquet.write_table(table, path)
    options = options | ({"max_length": "400ms"} if kind == "session" and workers == 3 else {})
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    late = tmp_path / "late.csv"
    expected = command(kind, "120ms", path, "--emit=rows", "-acount", "-asum(amount)", f"--late={late}", *flags)

    function = getattr(transom, kind)
    result = function(
        table, "120ms", emit="rows", aggregate=["count", "sum(amount)"], workers=workers, late=True, **options
    )
    assert result.to_arrow().to_pylist() == expected.to_pylist()
    assert result.counts.written == len(expected) > 100
    assert len(result.late) == result.counts.late == len(late.read_text().splitlines()[1:])
    assert (len(result.late) > 0) == ("max_delay" in options)


def test_a_large_table_is_read_in_many_chunks_and_its_late_rows_are_found() -> None:
    rows, late = 300_000, [70_000, 131_072, 299_999]
    time = pl.when(pl.col("n").is_in(late)).then(0).otherwise("n").cast(pl.Datetime("ms"))
    frame = pl.select(n=pl.int_range(rows)).with_columns(time=time)
    kept = frame.filter(~pl.col("n").is_in(late))
    totals = transom.tumble(frame, "1s", max_delay=0, late=True)
    assert totals.to_polars()["count"].sum() == len(kept)
    assert totals.late.to_polars()["n"].to_list() == late

    labelled = transom.tumble(frame, "1s", max_delay=0, late=True, emit="rows", workers=2).to_polars()
    start = pl.col("time").dt.truncate("1s")
    expected = kept.with_columns(window_start=start, count=pl.len().over(start).cast(pl.Int64))
    assert labelled.drop("window_end").equals(expected)


def test_the_keywords_for_files_are_the_commands(command: Command, tmp_path: Path) -> None:
    paths = [tmp_path / "a.txt", tmp_path / "b.txt"]
    for day, path in enumerate(paths, 1):
        path.write_bytes(f'day:at:who:x\n0{day}/02/2026:0900:"Zoë:1,5\n0{day}/02/2026:0910:Al:NA\n'.encode("cp1252"))
    flags = "-t day -t at --time-format '%d/%m/%Y %H%M' --format csv --separator : --no-quotes --encoding cp1252"
    expected = command(
        "tumble", "1d", *paths, *shlex.split(flags), "--decimal-mark=,", "--null=NA", "-kwho", "-asum(x)"
    )
    result = transom.tumble(
        paths,
        "1d",
        time=("day", "at"),
        time_format="%d/%m/%Y %H%M",
        format="csv",
        separator=":",
        quotes=False,
        encoding="cp1252",
        decimal_mark=",",
        null="NA",
        key="who",
        aggregate="sum(x)",
        plot=tmp_path / "plot.svg",
    )
    assert result.to_arrow().equals(expected)
    assert result.to_arrow()["sum_x"].to_pylist() == [1.5, None, 1.5, None]
    assert "<svg" in (tmp_path / "plot.svg").read_text(encoding="utf-8")


def test_lines_of_a_log_are_read_by_a_pattern_or_a_format_string(tmp_path: Path) -> None:
    path = tmp_path / "log"
    path.write_text("5 ada\n65 bob\n")
    by_regex = transom.tumble(str(path), "1m", regex=r"(?<t>\d+) (?<user>\w+)", time="t", time_unit="s", key="user")
    assert by_regex.to_arrow()["user"].to_pylist() == ["ada", "bob"]
    path.write_text("2026-03-02T09:00:00+00:00 200\n")
    by_format = transom.tumble(path, "1m", log_format="$time_iso8601 $status", key="status")
    assert by_format.to_arrow()["status"].to_pylist() == ["200"]
    path.write_text("Mar  2 09:00:00 host sshd[1]: hello\n")
    assert transom.tumble(path, "1y", year=2024).to_arrow()["window_start"][0].as_py().year == 2024
