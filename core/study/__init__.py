"""Studies: directories that hold one city's trips, encoders and attack results."""
