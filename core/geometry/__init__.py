"""Polylines, projections, grids and distances."""
