"""File formats and archives shared by trips, roads and embeddings."""
