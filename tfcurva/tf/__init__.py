"""Galileo's import path, for `import tfcurva.tf as gt`. It has the same names as `tfcurva`."""

from tfcurva import __all__, __dir__, __getattr__  # noqa: F401
