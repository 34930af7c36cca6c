"""Trials that a server left running must survive. Each raises if it does not; the tests run short ones."""
