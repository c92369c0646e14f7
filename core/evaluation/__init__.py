"""Scores for reconstructions and for encoders."""
