"""The baseline attacks."""
