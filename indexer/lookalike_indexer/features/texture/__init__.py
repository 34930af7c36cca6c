"""Colour texture. `treatments` turn pixels into planes; `gabor`, `wavelets` and `haralick` describe a plane.

Any treatment feeds any extractor. All of them take one picture or a stack: leading axes are kept.
`surface` is the descriptor of the `texture` search method.
"""
