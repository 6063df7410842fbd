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
