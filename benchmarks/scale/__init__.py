"""Search, indexing and the server from a thousand images to a million."""
