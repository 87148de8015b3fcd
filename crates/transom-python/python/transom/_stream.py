"""A job that takes tables as they come."""

from collections.abc import Callable
from functools import partial
from threading import RLock
from typing import Literal, Unpack

from transom import _native
from transom._options import ArrowStream, Length, StreamOptions
from transom._result import Result


class Stream:
    """A job for a service: it takes batches, returns what has fired and what was late, and can be saved.

        stream = transom.Stream("session", "30m", key="client", max_delay="10s")
        fired = stream.push(batch)
        state = stream.save()

    Together, its results are those of one call on all rows. Threads may share a stream, and take turns.

    Args:
        kind: The name of a window function.
        size: That function's second argument.
        state: What `save` has returned. The other arguments must be as they were, except that `max_delay` may differ.
        advance_when_quiet: Once no row has come for this long, time moves on with the clock. See `poll`.
        bad_rows: Rows that cannot be read are always set aside. Unless this is True, they also cause a warning.
        **options: The function's keywords, except `max_ahead` and those about files. Without `max_delay`, windows
            of time fire only at `finish`. The default of `workers` is 1.
    """

    def __init__(
        self,
        kind: Literal["tumble", "slide", "cumulate", "rolling", "session", "count"],
        size: Length | int,
        *,
        state: bytes | None = None,
        **options: Unpack[StreamOptions],
    ) -> None:
        self._stream = _native.Stream(kind, size, {"state": state, **options})
        self._restore = partial(type(self), kind, size, **options)
        # A signal's handler that calls back into a busy stream gets an error, where a plain lock would hang.
        self._lock = RLock()

    def push(self, data: ArrowStream) -> Result:
        """Adds the rows of a table. Returns what they have fired, and those of them that were late or bad.

        The first rows fix the columns and their types. A table with others is refused, and changes nothing.
        After Ctrl-C, rows that were handed over still count, and the next call returns what they have fired.
        """
        with self._lock:
            return Result(self._stream.push(data))

    def poll(self) -> Result:
        """Returns what has fired since the last call, which is by the clock with `advance_when_quiet`."""
        with self._lock:
            return Result(self._stream.poll())

    def finish(self) -> Result:
        """Ends the stream, and returns the windows that were still open."""
        with self._lock:
            return Result(self._stream.finish())

    def save(self) -> bytes:
        """The state after the rows so far, for the argument `state`. The stream goes on.

        It holds the open windows, the watermark, the counts, and any results that no call has returned.
        """
        with self._lock:
            return self._stream.save()

    def __reduce__(self) -> tuple[Callable[[], "Stream"], tuple[()]]:
        return partial(self._restore, state=self.save()), ()
