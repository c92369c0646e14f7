"""One module or subpackage for each page."""
