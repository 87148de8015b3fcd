"""Mistakes and bad input are exceptions that name keywords."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal, get_type_hints

import pandas as pd
import pyarrow as pa
import pytest

import transom
from transom import DataError, QueryError
from transom._options import CountOptions, GridOptions, StreamOptions

TABLE = pa.table({"time": [datetime(2026, 3, 2, 9, minute) for minute in [0, 10, 11, 1]], "n": ["1", "x", "3", "4"]})


@pytest.mark.parametrize(
    ("options", "exception", "message"),
    [
        ({"size": "1x"}, QueryError, "`size`: write a number and its unit"),
        ({"size": 30}, QueryError, "`size`: write a number and its unit"),
        ({"size": 1.5}, TypeError, "`size` must be a str such as '30m', or a timedelta, not float"),
        ({"size": None}, TypeError, "`size` must be"),
        ({"size": timedelta(0)}, QueryError, "size"),
        ({"size": timedelta.max - timedelta(microseconds=999)}, QueryError, "`size`"),
        ({"size": timedelta(microseconds=1500)}, QueryError, "`size`: time is counted in whole milliseconds"),
        ({"size": pd.Timedelta(1_000_001, "ns")}, QueryError, "`size`: time is counted in whole milliseconds"),
        ({"max_delay": "-1s"}, QueryError, "`max_delay`: it must not be negative"),
        ({"early_every": "1s"}, QueryError, "`early_every` needs `max_delay`"),
        ({"fill_empty": True, "max_delay": 0}, QueryError, "as in fill_empty='1h'"),
        ({"keys": "n"}, TypeError, "tumble() got an unexpected keyword argument 'keys'. Did you mean 'key'?"),
        ({"agg": "count"}, TypeError, "Did you mean 'aggregate'?"),
        ({"max_length": "1h"}, TypeError, "unexpected keyword argument 'max_length'"),
        ({"key": 3}, TypeError, "`key` must be a str or a sequence of str, not int"),
        ({"key": "\ud800"}, QueryError, "`key`"),
        ({"key": "m"}, QueryError, '`key`: the table: there is no column "m"'),
        ({"time": "tme"}, QueryError, '`time`: the table: there is no column "tme" (did you mean "time"?)'),
        ({"time": ["a", "b", "c"]}, QueryError, "`time`: name one column"),
        ({"aggregate": "sum(m)", "emit": "rows"}, QueryError, 'the columns are "time", "n"$'),
        ({"aggregate": "total(n)"}, QueryError, "`aggregate`: "),
        ({"aggregate": []}, QueryError, "`aggregate`: name at least one"),
        ({"aggregate": "n=count", "emit": "rows"}, QueryError, "as in aggregate='n=count'"),
        ({"aggregate": "sum(n)"}, DataError, "(`bad_rows` sets such rows aside)"),
        ({"aggregate": "sum(n)", "emit": "rows"}, DataError, "the table: row 2 "),
        ({"where": "n > 1 and nn"}, QueryError, "\n  n > 1 and nn\n            ^"),
        ({"where": "(" * 5000}, QueryError, "`where`: "),
        ({"by": "n"}, QueryError, "to group rows, give `key`"),
        ({"top": 1}, QueryError, "so it needs a `key`"),
        ({"top": 0, "key": "n"}, QueryError, "`top`: it must be from 1 to"),
        ({"workers": True}, TypeError, "`workers` must be an int, not bool"),
        ({"workers": 10**30}, QueryError, "`workers`: it must be from 1 to 256"),
        ({"emit": "all"}, QueryError, "`emit`: it must be one of 'final', 'updates', 'changelog', 'rows'"),
        ({"tz": "Berlin"}, QueryError, "`tz`: give a name from the IANA database"),
        ({"time_unit": "s", "time_format": "%s"}, QueryError, "`time_format` does not go with `time_unit`"),
        ({"separator": ";"}, QueryError, "`separator`: it says how a file is written"),
        ({"backend": "heap", "memory": "1GB"}, QueryError, "`memory`: it cannot bound"),
        ({"plot": "a.png"}, QueryError, "`plot`: pictures are drawn as SVG"),
        ({"data": {"time": [1]}}, TypeError, "`data` must be a path, a sequence of paths, or a DataFrame"),
        ({"data": []}, QueryError, "`data`: name at least one file"),
        ({"data": "a.csv", "late": True}, QueryError, "`late`: the rows of a file are set aside in a file"),
        ({"data": "missing.csv"}, FileNotFoundError, "No such file or directory: 'missing.csv'"),
        ({"data": pa.table({"n": [1]})}, DataError, "name the time column with `time`"),
        ({"data": pa.table({"time": pa.array([0], pa.timestamp("s", "Mars"))})}, QueryError, '"Mars", is not known'),
        ({"data": pa.chunked_array([[1]])}, ValueError, "Schema"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_mistake_is_named(options: dict[str, Any], exception: type[Exception], message: str) -> None:
    pattern = re.escape(message).replace(r"\$", "$")
    with pytest.raises(exception, match=pattern) as caught:
        transom.tumble(**{"data": TABLE, "size": "1m", **options})
    assert "--" not in str(caught.value)


def test_every_keyword_of_the_types_is_taken_and_documented() -> None:
    def unset(options: type) -> dict[str, Any]:
        return dict.fromkeys(get_type_hints(options))

    assert len(transom.tumble(TABLE, "1h", **unset(GridOptions))) == 1
    assert len(transom.session(TABLE, "1h", **unset(transom.Options))) == 1
    assert len(transom.count(TABLE, 4, **unset(CountOptions))) == 1
    stream = {name: None for name in unset(StreamOptions) if name != "max_length"}
    assert transom.Stream("slide", "1h", **{**stream, "every": "1h"}).push(TABLE).counts.read == 4  # type: ignore[arg-type]
    for name in unset(transom.Options):
        assert re.search(rf"\b{name}[:,]", transom.Options.__doc__ or ""), name


def test_late_rows_cause_a_warning_at_the_callers_line() -> None:
    with pytest.warns(transom.RowsWarning, match="left out: 1. max_delay='10m' would have kept all") as caught:
        result = transom.tumble(TABLE, "1m", max_delay=0)
    assert caught[0].filename == __file__
    assert result.late.to_arrow().equals(TABLE.slice(3))


@pytest.mark.parametrize("emit", ["final", "rows"])
def test_rows_are_set_aside_in_files_and_in_the_result(emit: Literal["final", "rows"], tmp_path: Path) -> None:
    late, bad = tmp_path / "late.csv", tmp_path / "bad.csv"
    result = transom.tumble(TABLE, "1m", aggregate="sum(n)", max_delay=0, late=late, bad_rows=bad, emit=emit)
    assert result.to_arrow()["sum_n"].to_pylist() == [1, 3]
    assert late.read_text() == "time,n\n2026-03-02T09:01:00.000,4\n"
    assert bad.read_text() == "time,n\n2026-03-02T09:10:00.000,x\n"
    assert result.bad_rows.to_arrow().equals(TABLE.slice(1, 1))
    assert len(result.reasons) == 1 and '"x"' in result.reasons[0]
    assert (result.counts.late, result.counts.bad) == (1, 1)


@pytest.mark.parametrize("batches", [1, 5000])
def test_the_failure_of_a_reader_is_passed_on(batches: int) -> None:
    def read() -> Iterator[pa.RecordBatch]:
        yield from pa.concat_tables([TABLE] * batches).combine_chunks().to_batches()
        raise RuntimeError("the source broke")

    with pytest.raises(DataError, match="the source broke"):
        transom.tumble(pa.RecordBatchReader.from_batches(TABLE.schema, read()), "1m")
