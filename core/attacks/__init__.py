"""Attacks that reconstruct trips from their embeddings."""
