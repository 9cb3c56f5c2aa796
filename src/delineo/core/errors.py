"""The one error and the one warning that Delineo raises."""

import warnings


class InputError(ValueError):
    """Bad input. The message names the argument, the cause and the remedy."""


class DelineoWarning(UserWarning):
    """The work went on, but the user should know how."""


def warn(message: str) -> None:
    warnings.warn(message, DelineoWarning, stacklevel=3)
