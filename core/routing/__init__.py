"""A packet-level simulator that measures the cost of an exposure cap in geographic routing."""
