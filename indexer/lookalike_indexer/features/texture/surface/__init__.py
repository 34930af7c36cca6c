"""The `texture` method's vector: what a surface is like, however it is turned, lit or framed.

`tones`, `rings` and `shapes` measure it in ways that ignore turning and the light's strength and colour.
`network` weighs those statistics, and `descriptor` chooses the views that are described.
"""
