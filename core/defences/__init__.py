"""Defences against attacks on embeddings and trips, and their cost in utility."""
