"""Bring the catalog in line with folders: walk, compare, describe in parallel, commit in batches."""
