"""The types of the arguments."""

from collections.abc import Sequence
from datetime import timedelta, tzinfo
from os import PathLike
from typing import Literal, Protocol, TypeAlias, TypedDict


class ArrowStream(Protocol):
    """A table with Arrow's PyCapsule stream interface."""

    def __arrow_c_stream__(self) -> object: ...


Path: TypeAlias = str | PathLike[str]
Data: TypeAlias = ArrowStream | Path | Sequence[Path]
Length: TypeAlias = str | timedelta | Literal[0]
Texts: TypeAlias = str | Sequence[str]


class _Query(TypedDict, total=False):
    key: Texts | None
    aggregate: Texts | None
    where: Texts | None
    having: str | None
    time: Texts | None
    tz: str | tzinfo | None
    time_format: str | None
    time_unit: Literal["s", "ms", "us", "ns"] | None
    decimal_mark: Literal["point", "comma", ".", ","] | None
    null: Texts | None
    max_delay: Length | None
    workers: int | None
    backend: Literal["heap", "disk"] | None
    memory: str | None


class _Firings(TypedDict, total=False):
    emit: Literal["final", "updates", "changelog", "rows"] | None
    allowed_lateness: Length | None
    early_every: Length | None
    early_count: int | None


class _Grid(TypedDict, total=False):
    offset: Length | None
    fill_empty: bool | Length | None
    fill: Literal["previous"] | None
    top: int | None
    by: str | None


class CountOptions(_Query, total=False):
    """The keywords of `count`."""

    late: bool | Path | None
    bad_rows: bool | Path | None
    max_ahead: Length | None
    plot: Path | None
    raw: bool | None
    format: str | None
    regex: str | None
    log_format: str | None
    separator: str | None
    quotes: bool | None
    encoding: str | None
    year: int | None


class Options(CountOptions, _Firings, total=False):
    """The keywords that the window functions share. They are the command's options, and `None` is the default.

    A length is text such as "500ms", "1h30m", "1d" or "1mo", or a `timedelta`.

    Columns:
        key: Columns or "[NAME=]EXPRESSION"s in SQL, whose values each get their own windows.
        aggregate: What to compute for each window, such as "count" (the default), "duration", "sum(bytes)" or
            "vwap=sum(px * qty) / sum(qty)". There are also count_if, min, max, avg, stddev, first, last, distinct,
            approx_distinct, quantile, median, p99, list, funnel, time_avg and increase.
        where: Conditions in SQL that a row must meet.
        having: A condition that a result must meet.
        emit: "rows" gives each row of the input, followed by the bounds and the aggregates of its window. "final",
            "updates" and "changelog" say which firings are results. `count` does not take it.

    Time:
        time: The column with each row's time, or a pair for a date and a time of day. By default, the only one.
        tz: The zone of the windows, and of times without one. By default that of a table's time column, or else UTC.
        time_format: The strftime pattern of times that are text.
        time_unit: What times that are numbers count.

    Rows out of order:
        max_delay: A window closes this long after its end, by the newest row, and rows for it are then late. By
            default rows may come in any order, and none is late.
        allowed_lateness: A window stays open this much longer, and each row then fires it again.
        early_every, early_count: A window also fires at each multiple of this length, or after so many rows.
        max_ahead: A row that is more than this ahead of those around it is a bad row.
        late: A file for the late rows, or True to expect them in `Result.late`. Otherwise they cause a warning.
        bad_rows: A file for the rows that cannot be read, or True to get them in `Result.bad_rows`. Otherwise the
            first is an error.

    Text:
        null: Texts that stand for a missing value, such as "NA" or "NaN".
        decimal_mark: What marks fractions, where numbers such as 1,234 leave it open.

    Files, whose format is by default found from their content:
        format: "csv", "tsv", "jsonl", "parquet", "arrow", "access-log", "logfmt", "syslog" or "w3c".
        regex: A pattern whose named groups are the columns of each line.
        log_format: The format string of nginx or Apache.
        separator: What separates the cells of CSV.
        quotes: False reads quotes as plain text. True reads a quoted cell as one, even if its lines look like rows.
        encoding: The encoding of text that is not Unicode.
        year: The year of the first row, for times that have none.

    Running:
        workers: The number of threads. By default, one for each core.
        backend: Where open windows live. By default on the heap, and on disk once memory runs short.
        memory: Keeps them on disk, with this much memory, such as "128MB".
        plot: A file for an SVG chart of the first aggregate.
        raw: Puts no apostrophe before formulas in the files for late and bad rows.
    """


class GridOptions(Options, _Grid, total=False):
    """The keywords of `tumble`, `slide` and `cumulate`."""


class StreamOptions(_Query, _Firings, _Grid, total=False):
    """The keywords of `Stream`."""

    every: Length | None
    max_length: Length | None
    advance_when_quiet: Length | None
    bad_rows: bool | None
