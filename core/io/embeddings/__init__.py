"""Reading embeddings. `core.vectors` is the interface to this package."""
