"""Summaries, comparisons and findings computed from a study's results."""
