"""A stream gives what one call gives, as soon as it is due, and across saves."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from random import Random
from typing import Any

import pyarrow as pa
import pytest

import transom
from transom import DataError, QueryError, StateError, Stream

TIME = pa.timestamp("ms", "Europe/Berlin")


def at(*millis: int | None, **columns: object) -> pa.Table:
    return pa.table({"time": pa.array(millis, TIME), **columns})


def counts(result: transom.Result) -> object:
    return result.to_arrow()["count"].to_pylist()


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("kind", "size", "options"),
    [
        ("session", "50ms", {"max_delay": "100ms", "aggregate": ["count", "first(n)", "list(n)"]}),
        ("session", "50ms", {"max_delay": "100ms", "emit": "rows"}),
        ("session", "50ms", {"max_delay": "50ms", "allowed_lateness": "50ms", "emit": "changelog"}),
        ("session", "50ms", {"memory": "1MB"}),
        ("tumble", "100ms", {"max_delay": "50ms", "top": 2}),
        ("slide", "200ms", {"every": "50ms", "max_delay": 0, "fill_empty": "300ms", "where": "n % 3 > 0"}),
        ("rolling", "100ms", {"max_delay": "100ms"}),
        ("count", 7, {}),
    ],
    ids=str,
)
def test_batches_and_saves_change_nothing(kind: Any, size: Any, options: dict[str, Any], workers: int) -> None:  # noqa: ANN401
    rng, rows = Random(workers), 600
    users = pa.array(rng.choices("abcde", k=rows)).dictionary_encode()
    table = at(*(10 * n - rng.randrange(200) for n in range(rows)), user=users, n=range(rows))
    whole = getattr(transom, kind)(table, size, key="user", late=True, **options)

    stream, results, start = Stream(kind, size, key="user", workers=workers, **options), [], 0
    while start < rows:
        results.append(stream.push(table.slice(start, length := rng.choice([0, 1, 30, 90]))))
        start += length
        if rng.random() < 0.4:
            restored = Stream(kind, size, key="user", workers=3 - workers, state=stream.save(), **options)
            stream = rng.choice([stream, restored])
    results.append(stream.finish())
    assert pa.concat_tables(it.to_arrow() for it in results).equals(whole.to_arrow())
    assert pa.concat_tables(it.late.to_arrow() for it in results).equals(whole.late.to_arrow())
    assert results[-1].counts == whole.counts


@pytest.mark.parametrize("options", [{}, {"top": 1}, {"emit": "rows"}, {"workers": 3}], ids=str)
def test_each_push_returns_what_its_rows_have_closed(options: dict[str, Any]) -> None:
    stream = Stream("tumble", "10ms", key="k", max_delay=0, **options)
    fired = [len(stream.push(at(10 * n, k=[n % 3]))) for n in range(100)]
    assert fired == [0] + [1] * 99


def test_late_and_bad_rows_come_back_and_stop_nothing() -> None:
    stream = Stream("tumble", "10ms", max_delay=0)
    assert counts(stream.push(at(1, 2, 25))) == [2]
    with pytest.warns(transom.RowsWarning, match="bad rows were set aside: 1") as caught:
        result = stream.push(at(3, None, 31))
    assert caught[0].filename == __file__
    assert (counts(result), result.late.to_arrow(), result.bad_rows.to_arrow()) == ([1], at(3), at(None))
    assert (result.counts.read, result.counts.late, result.counts.bad) == (6, 1, 1)
    assert len(Stream("tumble", "10ms", bad_rows=True).push(at(None)).bad_rows) == 1


def test_a_table_that_does_not_fit_changes_nothing() -> None:
    stream = Stream("tumble", "10ms", aggregate=["count", "sum(n)"])
    with pytest.raises(QueryError, match='no column "n"'):
        stream.push(at(1, m=[1]))
    with pytest.raises(DataError, match="holds lists"):
        stream.push(at(1, n=[[1]]))
    stream.push(at(1, n=[1]))
    with pytest.raises(DataError, match='column "n" has the type Utf8, and in the first rows it had Int64'):
        stream.push(at(1, n=["1"]))
    for other in [at(1, m=[1]), at(1)]:
        with pytest.raises(DataError, match='those of the first rows were "time", "n"'):
            stream.push(other)
    with pytest.raises(TypeError, match="`data` must be a DataFrame"):
        stream.push("a.csv")  # type: ignore[arg-type]
    stream.push(at(2, n=[None]))
    stream.push(at(3, n=[5]).select(["n", "time"]))
    assert stream.finish().to_arrow().select(["count", "sum_n"]).to_pylist() == [{"count": 3, "sum_n": 6}]


def test_only_the_same_job_and_whole_bytes_are_restored() -> None:
    stream = Stream("session", "10ms", key="k", max_delay=0)
    stream.push(at(1, 2, k=[1, 1]))
    state = stream.save()
    with pytest.raises(StateError, match="another job: `aggregate`"):
        Stream("session", "10ms", key="k", aggregate="duration", max_delay=0, state=state)
    flipped = state[:-9] + bytes([state[-9] ^ 1]) + state[-8:]
    for damaged in [b"", b"something else entirely", state[:10], state[:-1], flipped]:
        with pytest.raises(StateError, match="cannot restore the saved state"):
            Stream("session", "10ms", key="k", max_delay=0, state=damaged)
    assert counts(Stream("session", "10ms", key="k", max_delay="1s", state=state).finish()) == [2]
    assert counts(pickle.loads(pickle.dumps(stream)).finish()) == [2]


def test_a_stream_without_rows_is_saved_and_finished() -> None:
    stream = Stream("tumble", "1d", key="k", state=Stream("tumble", "1d", key="k").save())
    assert stream.poll().columns == stream.finish().columns == ["k", "window_start", "window_end", "count"]


def test_a_stream_that_has_ended_says_so() -> None:
    finished, failed = Stream("count", 2), Stream("count", 2, aggregate="sum(n)")
    finished.finish()
    failed.push(at(0, n=[2**63 - 1]))
    with pytest.raises(DataError, match="cannot hold"):
        failed.push(at(1, n=[2**63 - 1]))
    for stream, message in [(finished, "has finished"), (failed, "has stopped at an error")]:
        for call in [stream.poll, stream.finish, stream.save]:
            with pytest.raises(StateError, match=message):
                call()
        with pytest.raises(StateError, match=message):
            stream.push(at(1, n=[1]))


def test_what_the_clock_has_fired_is_polled_and_survives_a_save() -> None:
    job: dict[str, Any] = {"max_delay": 0, "advance_when_quiet": "100ms"}
    stream, deadline = Stream("tumble", "50ms", **job), time.monotonic() + 30
    fired = stream.push(at(1, 2))
    while not len(fired) and time.monotonic() < deadline:
        time.sleep(0.3)
        fired = Stream("tumble", "50ms", state=stream.save(), **job).poll()
    assert counts(fired) == [2]


def test_threads_take_turns() -> None:
    stream = Stream("count", 1)
    with ThreadPoolExecutor(4) as pool:
        starts = pool.map(lambda n: stream.push(at(n)).to_arrow()["window_start"].cast("int64").to_pylist(), range(40))
        assert list(starts) == [[n] for n in range(40)]


def test_a_dropped_stream_leaves_no_files(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    stream = Stream("tumble", "1d")
    stream.push(pa.table({"time": [datetime(2026, 3, 2)]}))
    stream.save()
    assert len(list(tmp_path.iterdir())) == 1
    del stream
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [("hop", {}, "`kind`: it must be one of 'tumble'"), ("slide", {}, "`every`: slide needs a step")],
)
def test_a_mistake_is_named(kind: Any, options: dict[str, Any], message: str) -> None:  # noqa: ANN401
    with pytest.raises(QueryError, match=message):
        Stream(kind, "1m", **options)
