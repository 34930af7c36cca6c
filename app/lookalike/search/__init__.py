"""Search: the methods, their indexes, and the engine that ranks a collection for a query."""
