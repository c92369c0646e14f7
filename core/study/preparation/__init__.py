"""Input data of a study: downloads, splits and auxiliary datasets."""
