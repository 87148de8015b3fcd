"""The package's exceptions. A value of the wrong type is a `TypeError`, and a file that fails an `OSError`."""


class Error(Exception):
    """A job cannot go on."""

    __module__ = "transom"


class QueryError(Error, ValueError):
    """The arguments make no job, or none for these columns."""

    __module__ = "transom"


class DataError(Error, ValueError):
    """A row or a whole input cannot be read, or a result cannot be computed."""

    __module__ = "transom"


class StateError(Error):
    """A `Stream` has ended, or cannot go on from the state that it was given."""

    __module__ = "transom"


class RowsWarning(UserWarning):
    """Rows were left out or look wrong, and the job went on."""

    __module__ = "transom"
