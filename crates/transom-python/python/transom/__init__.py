"""Sessions and windows on any DataFrame, in one line.

    visits = transom.session(df, "30m", key="client", aggregate=["count", "duration"])
    visits.to_pandas()

`tumble`, `slide`, `cumulate`, `rolling`, `session` and `count` take a path, or a table of pandas, Polars, pyarrow or
DuckDB. `Stream` runs the same jobs on batches as they come. `help(transom.Options)` lists the keywords.
"""

from transom._errors import DataError, Error, QueryError, RowsWarning, StateError
from transom._native import __version__
from transom._options import Options
from transom._result import Counts, Result, Table
from transom._stream import Stream
from transom._windows import count, cumulate, rolling, session, slide, tumble

__all__ = [
    "Counts",
    "DataError",
    "Error",
    "Options",
    "QueryError",
    "Result",
    "RowsWarning",
    "StateError",
    "Stream",
    "Table",
    "__version__",
    "count",
    "cumulate",
    "rolling",
    "session",
    "slide",
    "tumble",
]
