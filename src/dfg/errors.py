"""What dfg raises. Every error is a ``ValueError`` whose message names the cause and the fix."""


class DfgError(ValueError):
    """The base of every error raised by dfg."""


class InvalidInputError(DfgError):
    """An argument has the wrong shape, type or values."""


class UnreachableGoalError(DfgError):
    """No sequence of allowed actions reaches the goal within the horizon."""


class ImpossibleObservationError(DfgError):
    """The observation has probability zero under the model and the current belief."""


class MissingExtraError(DfgError, ImportError):
    """An optional dependency is not installed. The message gives the command."""


class ClusterError(DfgError):
    """A Dask cluster cannot be reached, or cannot finish a job."""


class GraphError(InvalidInputError):
    """A graph breaks a rule. `code` names it; docs/graphs.md lists them."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return f"{self.args[-1]} [{self.code}]"


class ZeroEvidenceError(GraphError, ImpossibleObservationError):
    """A graph's factors and evidence leave nothing with positive weight."""

    def __init__(self, message: str) -> None:
        super().__init__("zero_evidence", message)
        self.args = (message,)


class TooLargeError(InvalidInputError):
    """The input passes one of the limits in docs/limits.md. Nothing has been allocated for it."""


class FileFormatError(InvalidInputError):
    """A file cannot be read. The message names it, and the line."""
