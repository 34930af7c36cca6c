"""Local features: keypoints with binary codes, by which a thing is found in another picture of it."""
