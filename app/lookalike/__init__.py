"""Reverse image search for your own pictures."""
