"""Auditing trips and their embeddings, for what a recipient would get back."""
