"""Prove that one picture is an edit of another, pixel by pixel.

`search` takes placements from the stored local features or from `guesses`, `alignment` refines them,
and `verdict` compares the aligned pictures' `tiles`.
"""
