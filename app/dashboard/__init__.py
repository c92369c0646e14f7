"""The Streamlit dashboard. Pages read widgets, call the library and draw."""
