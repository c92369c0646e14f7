"""The exceptions for invalid input. Each message names what was wrong, and how to correct it."""


class TrajleakError(ValueError):
    """The base class of errors in the caller's input, as opposed to bugs in trajleak."""


class InputError(TrajleakError):
    """A file or an argument is invalid."""


class StudyError(TrajleakError):
    """A study is missing, corrupt, incomplete or built from other inputs."""


class NotBuiltError(StudyError):
    """A study does not hold the requested result."""


class QueryBudgetError(TrajleakError):
    """An attack requested more embeddings from the encoder than its query budget allows."""


class NoTripsError(InputError):
    """A file is valid in its format, but holds no trips."""
