"""The mistakes a user can make. Each message names the cause and, where there is one, the cure."""


class PlainBayesError(ValueError):
    """The base of every error that plainbayes raises on purpose."""


class DataError(PlainBayesError):
    """Rows, labels or weights that cannot be used."""


class CellError(DataError):
    """One value that cannot be used. `row` counts from 0; a file's reader may renumber it."""

    def __init__(self, column: object, row: int, problem: str) -> None:
        super().__init__(column, row, problem)
        self.column, self.row, self.problem = column, int(row), problem

    def __str__(self) -> str:
        return f"Column {self.column!r}, row {self.row}: {self.problem}"


class CellTypeError(CellError, TypeError):
    """A value of a type that no column can hold, such as a dict."""


class UnreadableCell(CellError):
    """A string that is no number or date. `flags` says which flags of a command would help."""

    def __init__(self, column: object, row: int, problem: str, flags: str = "") -> None:
        super().__init__(column, row, problem)
        self.flags = flags


class AmbiguousCell(UnreadableCell):
    """A string that can be read two ways. Later rows of a file may yet settle it."""


class SettingError(PlainBayesError):
    """A setting, a family or a loss matrix that makes no sense."""


class ForgetError(PlainBayesError):
    """Rows that the model cannot forget."""


class MergeError(PlainBayesError):
    """Models that cannot be added together."""


class ModelFileError(PlainBayesError):
    """A saved file that is damaged, of another kind, or from a newer release."""


class ExportError(PlainBayesError):
    """A model that a database cannot score exactly as `predict` does."""


class DataWarning(UserWarning):
    """Rows that were answered, but are unlike those that the model learned."""
