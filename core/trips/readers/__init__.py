"""The steps from a trip file to trips: a reader for each format, then one way onward."""
