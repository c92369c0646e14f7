"""The `route-search` attack and its segment scorer."""
