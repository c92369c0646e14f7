"""General-purpose helpers with no knowledge of trips or roads."""
