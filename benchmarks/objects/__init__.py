"""How well things are found from photos of them, beside a SIFT baseline: python -m benchmarks.objects"""
