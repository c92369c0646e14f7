"""Training configuration, the training loop and shared network layers."""
