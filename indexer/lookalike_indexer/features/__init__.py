"""Pixels to vectors: pure functions, one file per technique."""
