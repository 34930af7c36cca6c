"""The `texture` method's vector: what a surface is like, however it is turned, lit or framed.

`tones`, `rings` and `shapes` measure it in ways that ignore turning and the light's strength and colour.
`descriptor` joins them, and weighs them by a projection that favours what stays the same between photos.
"""
