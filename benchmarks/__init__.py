"""Measurements of speed, memory and accuracy. Run each as `python -m benchmarks.NAME`."""

import os

# Benchmarks make indexes of their own, and must never write to the user's database.
os.environ.pop("LOOKALIKE_DATABASE_URL", None)
