"""Results keep the input's types and zones, and share its memory where they can."""

import gc
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import transom

BERLIN = ZoneInfo("Europe/Berlin")
TIMES = [datetime(2026, 3, 28, 22, 30), datetime(2026, 3, 28, 23, 30), datetime(2026, 3, 29, 12)]


@pytest.mark.parametrize(
    ("column", "tz", "bounds", "start"),
    [
        (pa.timestamp("us"), None, pa.timestamp("us"), datetime(2026, 3, 28)),
        (pa.timestamp("s"), None, pa.timestamp("ms"), datetime(2026, 3, 28)),
        (pa.timestamp("ns", "Europe/Berlin"), None, None, datetime(2026, 3, 28, tzinfo=BERLIN)),
        (pa.timestamp("ms", "+05:30"), None, None, datetime(2026, 3, 29, tzinfo=timezone(timedelta(minutes=330)))),
        (pa.timestamp("us", "Europe/Berlin"), "UTC", pa.timestamp("us", "UTC"), datetime(2026, 3, 28, tzinfo=UTC)),
        (
            pa.timestamp("us"),
            "Europe/Berlin",
            pa.timestamp("us", "Europe/Berlin"),
            datetime(2026, 3, 28, tzinfo=BERLIN),
        ),
    ],
    ids=str,
)
def test_days_follow_the_zone_and_bounds_have_the_type_of_the_time_column(
    column: pa.DataType, tz: str | None, bounds: pa.DataType | None, start: datetime
) -> None:
    table = pa.table({"time": pa.array(TIMES, column)})
    days = transom.tumble(table, "1d", tz=tz, aggregate="max(time)").to_arrow()
    assert days.schema.types == [bounds or column, bounds or column, column]
    assert days["window_start"][0].as_py() == start
    assert transom.tumble(table.slice(0, 0), "1d", tz=tz, aggregate="max(time)").to_arrow().schema == days.schema


def test_bounds_that_nanoseconds_cannot_hold_are_milliseconds() -> None:
    table = pa.table({"time": pa.array([datetime(2262, 4, 1)], pa.timestamp("ns"))})
    assert transom.tumble(table, "1y").to_arrow()["window_end"].to_pylist() == [datetime(2263, 1, 1)]


@pytest.mark.parametrize(
    "values",
    [
        pa.array([1, None, -3], pa.int8()),
        pa.array([1, None, 2**64 - 1], pa.uint64()),
        pa.array([0.5, None, 0.1], pa.float32()),
        pa.array([True, None, False]),
        pa.array([Decimal("1.50"), None, Decimal("-2.25")], pa.decimal128(9, 2)),
        pa.array([date(2026, 1, 1), None, date(1969, 1, 1)]),
        pa.array([1, None, 10**18 + 1], pa.timestamp("ns", "Asia/Tokyo")),
        pa.array([1, None, -5], pa.duration("us")),
        pa.array(["a", None, "é"], pa.string()),
        pa.array(["a", None, "é"], pa.large_string()),
        pa.array(["a", None, "é" * 20], pa.string_view()),
        pa.DictionaryArray.from_arrays(pa.array([2, None, 0], pa.int8()), ["low", "unused", "high"], ordered=True),
    ],
    ids=lambda values: str(values.type),
)
def test_keys_and_picked_values_keep_their_type(values: pa.Array) -> None:
    table = pa.table({"time": TIMES, "x": values})
    result = transom.tumble(table, "1m", time="time", key=["x", "y=x"], aggregate=["first(x)", "z=last(x)"]).to_arrow()
    for name in ["x", "y", "first_x", "z"]:
        assert result[name].combine_chunks().equals(values), name


def test_a_dictionary_grows_by_the_values_of_later_batches() -> None:
    batches = [pa.table({"time": TIMES[:1], "k": pa.array([key]).dictionary_encode()}) for key in "ba"]
    keys = transom.tumble(pa.concat_tables(batches), "1d", key="k").to_arrow()["k"]
    assert (keys.type, keys.to_pylist()) == (batches[0]["k"].type, ["a", "b"])


def test_categories_of_pandas_and_polars_are_kept() -> None:
    frame = pd.DataFrame({"time": TIMES, "k": pd.Categorical(["lo", "hi", "lo"], ["lo", "hi"], ordered=True)})
    assert transom.session(frame, "1m", key="k").to_pandas()["k"].equals(frame["k"])
    for kind in [pl.Enum(["lo", "hi"]), pl.Categorical()]:
        keys = pl.Series("k", ["hi", "lo", "hi"], kind)
        result = transom.session(pl.DataFrame({"time": TIMES, "k": keys}), "1m", key="k").to_polars()["k"]
        assert (result.dtype, result.to_list()) == (kind, keys.to_list())


def test_nan_is_null_in_pandas_and_elsewhere_only_if_it_is_named() -> None:
    columns = {"time": TIMES, "x": [1.0, float("nan"), 3.0]}
    expected = [{"avg_x": 2.0, "count_x": 2}]

    def totals(result: transom.Result) -> object:
        return result.to_arrow().drop_columns(["window_start", "window_end"]).to_pylist()

    assert totals(transom.tumble(pd.DataFrame(columns), "1y", aggregate="avg(x),count(x)")) == expected
    assert totals(transom.tumble(pl.DataFrame(columns), "1y", aggregate="avg(x),count(x)", null="NaN")) == expected
    with pytest.raises(transom.DataError, match="row 2 .*NaN.*`null`"):
        transom.tumble(pl.DataFrame(columns), "1y", aggregate="avg(x)")


def test_labelled_rows_share_the_inputs_buffers_and_outlive_it() -> None:
    table = pa.table({"time": TIMES, "text": ["", None, "a"], "list": [[1], [], None], "struct": [{"a": 1}] * 3})
    result = transom.session(table, "2h", key="struct.a", emit="rows")
    labelled, rows = result.to_arrow(), table.to_pylist()
    assert labelled.select(table.column_names).equals(table)
    assert labelled["count"].to_pylist() == [2, 2, 1]
    for name in ["time", "text", "list"]:
        assert labelled[name].chunk(0).buffers()[-1].address == table[name].chunk(0).buffers()[-1].address
    del table, labelled
    gc.collect()
    assert result.to_arrow().select(list(rows[0])).to_pylist() == rows


def test_labelled_rows_keep_the_index_and_the_dtypes_of_pandas() -> None:
    frame = pd.DataFrame({"n": pd.array([1, None, 3], "Int16"), "wait": pd.to_timedelta([1, 2, 3], "s")})
    frame.index = pd.DatetimeIndex(TIMES, tz="UTC", name="at").tz_convert(BERLIN)
    labelled = transom.rolling(frame, "2h", aggregate="sum(wait)", emit="rows").to_pandas()
    pd.testing.assert_frame_equal(labelled[["n", "wait"]], frame)
    assert labelled["sum_wait"].to_list() == [timedelta(seconds=it) for it in [1, 3, 3]]


def test_a_result_can_be_read_many_times_and_says_what_it_holds() -> None:
    result = transom.slide(pl.DataFrame({"time": TIMES, "n": [0, 1, 1]}), "1h", every="12h", where="n > 0")
    relation = duckdb.sql("SELECT count FROM result")
    assert relation is not None and relation.fetchall() == [(1,)]
    assert pl.DataFrame(result)["count"].to_list() == result.to_pandas()["count"].to_list() == [1]
    assert pa.schema(result).names == result.columns
    assert repr(result) == (
        "<transom.Result: 1 rows of window_start, window_end, count>\n"
        "3 rows read = 1 windowed + 1 filtered + 0 late + 0 bad + 1 between windows; 1 rows written"
    )


@pytest.mark.parametrize("where", [None, "n > 9"])
def test_labelling_no_rows_gives_the_columns(where: str | None) -> None:
    frame = pl.DataFrame({"time": TIMES, "n": [1, 2, 3]})
    expected = transom.session(frame, "1h", key="n", emit="rows").to_polars().clear()
    labelled = transom.session(frame if where else frame.clear(), "1h", key="n", emit="rows", where=where).to_polars()
    assert (labelled.schema, len(labelled)) == (expected.schema, 0)
