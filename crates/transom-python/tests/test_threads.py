"""A job lets other threads run, and Ctrl-C stops it."""

import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import polars as pl
import pyarrow as pa
import pytest

import transom


def events(rows: int) -> pl.DataFrame:
    return pl.select(time=pl.int_range(rows).cast(pl.Datetime("ms")))


def test_the_gil_is_released(tmp_path: Path) -> None:
    """The job cannot end before this thread has written its input."""
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        job = pool.submit(transom.tumble, pipe, "1h")
        pipe.write_text("time\n2026-03-02 09:00\n")
        assert len(job.result()) == 1


@pytest.mark.parametrize("emit", ["final", "rows"])
def test_ctrl_c_stops_a_job_whose_input_never_ends(emit: Literal["final", "rows"]) -> None:
    batch, is_dropped = events(10_000).to_arrow().to_batches()[0], threading.Event()

    def forever() -> Iterator[pa.RecordBatch]:
        try:
            yield from [batch] * 5
            os.kill(os.getpid(), signal.SIGINT)
            while not is_dropped.wait(0.001):
                yield batch
        finally:
            is_dropped.set()

    with pytest.raises(KeyboardInterrupt):
        transom.tumble(pa.RecordBatchReader.from_batches(batch.schema, forever()), "1s", emit=emit)
    assert is_dropped.wait(30)


def test_ctrl_c_stops_a_job_that_writes_without_end() -> None:
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        transom.tumble(events(1), "1ms", fill_empty="1000d")


def test_ctrl_c_ends_the_wait_for_a_silent_pipe(tmp_path: Path) -> None:
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        transom.tumble(pipe, "1h")
    pipe.write_text("")


def test_a_push_that_ctrl_c_interrupts_loses_nothing() -> None:
    stream = transom.Stream("tumble", "1ms", fill_empty="5m", max_delay=0)
    stream.push(events(1))
    batch = pl.DataFrame({"time": [700_000]}).cast(pl.Datetime("ms")).to_arrow().to_batches()[0]

    def then_interrupt() -> Iterator[pa.RecordBatch]:
        yield batch
        threading.Timer(0.01, os.kill, [os.getpid(), signal.SIGINT]).start()

    with pytest.raises(KeyboardInterrupt):
        stream.push(pa.RecordBatchReader.from_batches(batch.schema, then_interrupt()))
    rest = stream.poll()
    assert (rest.counts.read, len(rest)) == (2, 300_000)
