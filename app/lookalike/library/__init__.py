"""The one facade that the API, the command line and Python users all call."""

from lookalike.library.library import Library

__all__ = ["Library"]
