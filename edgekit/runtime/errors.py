"""The errors that edgekit raises on purpose. Each message names the cause and the remedy."""

BLANK = "the image is blank: no ink stands out from the paper"


class EdgekitError(Exception):
    """Something that the user can put right. The command line prints it as one line."""


class ImageError(EdgekitError):
    """An image can't be read, or holds nothing to classify."""


class BundleError(EdgekitError):
    """A bundle is missing, damaged or too new."""


class EngineError(EdgekitError):
    """An engine is not installed, or refuses a model file."""


class DataError(EdgekitError):
    """A data set is missing, or can't be used as it is."""


class MissingDataError(DataError):
    """A data set that only the user can supply is not there."""


def briefly(error: Exception) -> str:
    """Another library's message, as part of one of ours."""
    return " ".join(str(error).split())[:200]


def last_line(stderr: str, most: int = 200) -> str:
    """What another program ended with, as part of one of our messages."""
    return stderr.strip().rpartition("\n")[2][:most] or "it gave no reason"
