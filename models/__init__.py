"""The embedding models under attack, one module each."""
