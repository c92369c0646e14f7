"""Trips: reading, cleaning, splitting, comparing and simulating them."""
