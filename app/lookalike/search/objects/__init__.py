"""Find a thing, or a picture, within other pictures of it."""
