"""Remakes the projection that the `texture` method ships: `python -m benchmarks.texture_projection`.

It learns, with no labels and nothing from VisTex, which statistics stay the same between shots of one
surface and differ between surfaces.
"""
