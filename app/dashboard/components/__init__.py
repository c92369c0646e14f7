"""Maps, charts, tables and controls shared by the pages."""
