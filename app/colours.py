"""Colours shared by the dashboard and the audit report."""

TEXT_COLOUR = "#1b2430"
DEFENCE_COLOURS = {
    "none": TEXT_COLOUR,
    "noise": "#332288",
    "quantise": "#999933",
    "project": "#44aa99",
    "blur": "#aa4499",
    "trim": "#ee7733",
}
