"""Errors that users can act on. The command line prints them without a traceback."""


class JaxpumpError(Exception):
    """A failure whose message names the cause and the fix."""


class InputError(JaxpumpError, ValueError):
    """A file, option or array cannot be used as given."""


class TrainingError(JaxpumpError, RuntimeError):
    """Training diverged or its features collapsed."""
