"""Questions in, ranked answers out."""
