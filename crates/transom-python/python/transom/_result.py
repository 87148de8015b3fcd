"""What a job returns."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

from transom._errors import RowsWarning

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

    from transom._native import Batches, Output


@dataclass(frozen=True)
class Counts:
    """Where the rows went: `read` is the sum of `windowed`, `filtered`, `late`, `bad` and `between_windows`."""

    read: int
    """The rows of the input."""
    windowed: int
    """Those that are in a window."""
    filtered: int
    """Those that `where` has dropped."""
    late: int
    """Those that came after their window had closed."""
    bad: int
    """Those that could not be read."""
    between_windows: int
    """Those that fell between windows whose step is longer than their size."""
    written: int
    """The results."""
    repeated_times: int
    """The local times that daylight saving repeats, which took the earlier offset."""
    skipped_times: int
    """The local times that daylight saving skips, which moved forward."""

    def __str__(self) -> str:
        return (
            f"{self.read} rows read = {self.windowed} windowed + {self.filtered} filtered + {self.late} late"
            f" + {self.bad} bad + {self.between_windows} between windows; {self.written} rows written"
        )


class Table:
    """Rows in Arrow's memory. `polars.DataFrame`, `pyarrow.table` and DuckDB's queries take it as it is."""

    def __init__(self, batches: Batches) -> None:
        self._batches = batches

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return self._batches.columns()

    def to_pandas(self) -> pandas.DataFrame:
        """The rows for pandas, which needs pyarrow to read them."""
        frame: pandas.DataFrame = self.to_arrow().to_pandas()
        return frame

    def to_polars(self) -> polars.DataFrame:
        """The rows for Polars."""
        import polars

        return polars.DataFrame(self)

    def to_arrow(self) -> pyarrow.Table:
        """The rows for pyarrow."""
        import pyarrow

        return pyarrow.table(self)

    def __arrow_c_schema__(self) -> object:
        """The schema, by Arrow's PyCapsule interface."""
        return self._batches.schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """A new stream of the rows. As the interface allows, they keep their types whatever is requested."""
        return self._batches.stream()

    def __len__(self) -> int:
        return self._batches.rows()

    def __repr__(self) -> str:
        return f"<transom.{type(self).__name__}: {len(self)} rows of {', '.join(self.columns) or 'no columns'}>"


class Result(Table):
    """A job's results, with the account of its rows.

    The columns are the keys, `window_start`, `window_end` and the aggregates. The rows are in the order of
    `window_end`, and then of the keys. With `emit="rows"`, the input's columns come first, in the input's order.
    """

    counts: Counts
    """Where the rows went. For a `Stream`, that is all rows so far."""
    late: Table
    """The late rows, if the input is a table."""
    bad_rows: Table
    """The rows that could not be read, if the input is a table."""
    reasons: list[str]
    """What is wrong with each of the `bad_rows`."""

    def __init__(self, output: Output) -> None:
        super().__init__(output["results"])
        self.counts = Counts(**output["counts"])
        self.late = Table(output["late"])
        self.bad_rows = Table(output["bad_rows"])
        self.reasons = output["reasons"]
        for notice in output["notices"]:
            # The frames above are the public function, and then its caller.
            warnings.warn(notice, RowsWarning, stacklevel=3)

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.counts}"
