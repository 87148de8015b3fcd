"""One function for each kind of window."""

from typing import Unpack

from transom import _native
from transom._options import CountOptions, Data, GridOptions, Length, Options
from transom._result import Result


def tumble(data: Data, size: Length, **options: Unpack[GridOptions]) -> Result:
    """Windows of one size, back to back.

        transom.tumble(df, "1h", key="status", aggregate=["count", "max(bytes)"])

    Args:
        data: A table of pandas, Polars, pyarrow or DuckDB, or one or more paths.
        size: The length of a window, such as "10s" or "1h30m", or on the calendar "1d", "1w", "1mo" or "1y".
        offset: Shifts the windows later, or earlier if it is negative.
        fill_empty: Also gives a key's empty windows. True fills those between its first and its last, a length those
            for so long after each row, and "all" those from the input's first to its last.
        fill: With "previous", an empty window repeats its key's last results, and its counts are 0.
        top: Keeps so many keys of each window: those with the largest `by`, by default the first aggregate.
        **options: `key`, `aggregate`, `where`, `having`, `time`, `tz`, `emit` and the rest of `transom.Options`.
    """
    return Result(_native.run("tumble", data, size, options))


def slide(data: Data, size: Length, every: Length, **options: Unpack[GridOptions]) -> Result:
    """Windows that overlap, one starting at every step.

        transom.slide(df, "6h", every="1h", key="status", aggregate="avg(bytes)")

    Args:
        data: A table of pandas, Polars, pyarrow or DuckDB, or one or more paths.
        size: The length of a window.
        every: The time from one window's start to the next one's.
        **options: As for `tumble`.
    """
    return Result(_native.run("slide", data, size, {"every": every, **options}))


def cumulate(data: Data, size: Length, every: Length, **options: Unpack[GridOptions]) -> Result:
    """Running totals: windows that share a start and grow by a step.

        transom.cumulate(df, "1d", every="1h", aggregate="sum(bytes)")

    Args:
        data: A table of pandas, Polars, pyarrow or DuckDB, or one or more paths.
        size: The length of the longest window, after which they start again.
        every: The time from one window's end to the next one's.
        **options: As for `tumble`.
    """
    return Result(_native.run("cumulate", data, size, {"every": every, **options}))


def rolling(data: Data, size: Length, **options: Unpack[Options]) -> Result:
    """One result for each row, over the rows of its key in (time - size, time].

        transom.rolling(df, "5m", key="client", aggregate="avg(bytes)", emit="rows")

    Args:
        data: A table of pandas, Polars, pyarrow or DuckDB, or one or more paths.
        size: How far a window reaches back.
        **options: `key`, `aggregate`, `where`, `having`, `time`, `tz`, `emit` and the rest of `transom.Options`.
    """
    return Result(_native.run("rolling", data, size, options))


def session(data: Data, gap: Length, *, max_length: Length | None = None, **options: Unpack[Options]) -> Result:
    """Bursts of activity, ended by silence.

        transom.session(df, "30m", key="client", aggregate=["count", "duration"], where="status < 400")

    Args:
        data: A table of pandas, Polars, pyarrow or DuckDB, or one or more paths.
        gap: The silence that ends a session. `window_end` is this long after its last row.
        max_length: A session ends at most this long after its first row.
        **options: `key`, `aggregate`, `where`, `having`, `time`, `tz` and the rest of `transom.Options`. With
            `emit="rows"`, each row is labelled with its session, which its key and `window_start` identify.
    """
    return Result(_native.run("session", data, gap, {"max_length": max_length, **options}))


def count(data: Data, rows: int, **options: Unpack[CountOptions]) -> Result:
    """Every so many rows of a key, in the order of the input.

        transom.count(df, 100, key="status", aggregate="avg(bytes)")

    Args:
        data: A table of pandas, Polars, pyarrow or DuckDB, or one or more paths.
        rows: The rows in a window. The remainder comes at the end.
        **options: `key`, `aggregate`, `where`, `having`, `time`, `tz` and the rest of `transom.Options`.
    """
    return Result(_native.run("count", data, rows, options))
