"""The on-disk format of a study."""
