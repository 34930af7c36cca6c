"""Every feature through every interface, each beside its floor from the same run."""
