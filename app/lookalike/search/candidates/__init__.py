"""Phase one of every method: the n nearest among the images allowed."""
