"""The black-box encoder interface."""
