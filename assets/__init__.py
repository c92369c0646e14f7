"""The demo study and the README's pictures."""
