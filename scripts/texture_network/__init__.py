"""Remakes the network that the `texture` method ships: `python -m scripts.texture_network`.

It learns, with no labels and nothing from VisTex, which statistics stay the same between shots of one
surface and differ between surfaces.
"""
