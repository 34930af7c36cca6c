"""Precision and recall, and the papers' experiments."""
