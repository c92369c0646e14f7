"""The `few-shot` attack and its surrogate models."""
