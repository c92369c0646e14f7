"""The description of each kind of input, for the commands' help and the Your data page."""

TRIPS_HELP = (
    "Trips: CSV, Excel, Parquet, Feather, JSON records, GeoJSON, GeoPackage, Shapefile, GPX, KML, "
    "PLT or LibCity .dyna, or a directory or zip of them."
)
ROADS_HELP = (
    "Streets: GraphML, OpenStreetMap (.osm, .osm.pbf), GMNS links, or lines in GeoJSON, "
    "GeoPackage, Shapefile, Parquet or CSV."
)
EMBEDDINGS_HELP = (
    "Embeddings: Parquet, Feather, CSV, JSON Lines, a pgvector dump, .npy, .npz, .safetensors or "
    ".pt. Rows without ids are in the order of the trips."
)
