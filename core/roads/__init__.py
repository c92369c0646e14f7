"""Road networks, routes on them, and map matching."""
