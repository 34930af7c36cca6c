"""Moved to `lookalike_types.errors`."""

from lookalike_types.errors import *  # noqa: F403
