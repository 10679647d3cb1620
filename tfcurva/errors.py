"""The errors that a user can put right. The command line prints them without a traceback."""


class InputError(ValueError):
    """An argument or an input file is wrong. The message names the cause and the way out."""


class StoreError(InputError):
    """A directory is not a store, is damaged, or was written by a newer release."""
