"""One module for each family of table formats. `loader.open_table` selects among them."""
